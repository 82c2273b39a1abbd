"""A git worktree and a branch for each thread."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import structlog

from sidekicks_bridge.workspace.diff import Changes, read_changes
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.folders import Folder
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.layout import Worktree, all_worktrees, locate
from sidekicks_bridge.workspace.locks import exclusive_git, lock_for
from sidekicks_bridge.workspace.making import make
from sidekicks_bridge.workspace.removal import reason_to_keep, remove

__all__ = ["Changes", "changes", "ensure_worktree", "remove_finished", "worktree_of", "worktrees_of"]

log = structlog.get_logger()


async def ensure_worktree(
    workspace: Path, key: str, env: Mapping[str, str], setup: Callable[[Path], Awaitable[None]] | None
) -> Path:
    """The folder that stands for `workspace` in the thread's worktree. `setup` gets it, until it has finished once."""
    worktree, below = _find(workspace, key)
    async with lock_for(worktree.path):
        with explained("the worktree cannot be made"):
            if worktree.has("partial") or not worktree.git_dir():
                async with exclusive_git(worktree.top, env) as git:
                    await make(git, worktree)
            ready = worktree.has("ready")
            _check_folder(worktree, below, ready)
        if setup and not ready:
            await setup(worktree.path / below)
        with explained("the worktree cannot be made"):
            worktree.mark("ready")
    return worktree.path / below


def worktree_of(workspace: Path, key: str) -> Path:
    """What `ensure_worktree` gives, whether or not it exists."""
    worktree, below = _find(workspace, key)
    return worktree.path / below


def worktrees_of(workspace: Path) -> list[Path]:
    """That folder for every thread that has a worktree. Each holds an inbox and an outbox of its own."""
    with explained("the worktrees cannot be listed"):
        found = locate(workspace)
        return [each.path / found[1] for each in all_worktrees(found[0]) if each.is_there()] if found else []


async def changes(cwd: Path, env: Mapping[str, str], limit: int, stat_above: int = 0) -> Changes | None:
    """In a thread's worktree, all since it left the default branch; elsewhere, what is uncommitted. New files count."""
    with explained("the changes cannot be read"):
        found = locate(cwd)
        return await read_changes(Git(found[0], env), found[1], limit, stat_above) if found else None


async def remove_finished(
    workspace: Path, env: Mapping[str, str], unused_since: float, in_use: Callable[[str], bool]
) -> list[str]:
    """Remove the idle worktrees that hold no work, and give their keys. One that cannot be judged is kept."""
    with explained("the worktrees cannot be listed"):
        found = locate(workspace)
        worktrees = all_worktrees(found[0]) if found else []
    removed = []
    for worktree in worktrees:
        try:
            if await _remove_if_finished(worktree, env, unused_since, in_use):
                removed.append(worktree.key)
        except (WorkspaceError, OSError) as error:
            log.warning("worktree could not be removed", path=str(worktree.path), reason=str(error))
    return removed


async def _remove_if_finished(
    worktree: Worktree, env: Mapping[str, str], unused_since: float, in_use: Callable[[str], bool]
) -> bool:
    lock = lock_for(worktree.path)
    if lock.locked():
        return False
    async with lock:
        if in_use(worktree.key) or worktree.last_used() >= unused_since:
            return False
        async with exclusive_git(worktree.top, env) as git:
            if reason := await reason_to_keep(git, worktree):
                log.debug("worktree kept", path=str(worktree.path), reason=reason)
            if reason or in_use(worktree.key):
                return False
            await remove(git, worktree)
    log.info("worktree removed", path=str(worktree.path))
    return True


def _find(workspace: Path, key: str) -> tuple[Worktree, Path]:
    with explained("the workspace cannot be read"):
        found = locate(workspace)
    if found is None:
        raise WorkspaceError("the workspace is not in a git repository")
    return Worktree(found[0], key), found[1]


def _check_folder(worktree: Worktree, below: Path, ready: bool) -> None:
    """A folder that the thread itself deleted is made again. One that was never there is a fault."""
    try:
        with Folder.at(worktree.path) as top, top.enter(*below.parts, make=ready):
            pass
    except FileNotFoundError:
        raise WorkspaceError(f"the folder {below} is not committed on the branch that the thread starts from") from None
