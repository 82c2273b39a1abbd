"""Gives each thread a git worktree and a branch.

The functions that take a `workspace` put them in the operator's own checkout. They serve places where agents cannot be
confined; `room_folder` has their counterparts for rooms.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import structlog

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.creation import make
from sidekicks_bridge.workspace.diff import CheckoutDiff, read_changes
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.folders import folder_at
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.ignored import ignored_paths, ignored_work
from sidekicks_bridge.workspace.layout import Worktree, all_worktrees, locate
from sidekicks_bridge.workspace.locks import exclusive_git, lock_for
from sidekicks_bridge.workspace.removal import reason_to_keep, remove
from sidekicks_bridge.workspace.source import OperatorCheckout, WorktreeSource

Setup = Callable[[Path], Awaitable[None]]

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class IdleRemovalPolicy:
    """When a worktree that holds no work may be removed."""

    unused_since: float
    in_use: Callable[[str], bool]
    """Given its key."""
    untouched_since: float = 0.0
    """A later time, for one that has no ignored file to set aside either."""


async def ensure_worktree(runtime: Runtime, workspace: Path, key: str, setup: Setup | None, command: str = "") -> Path:
    """Return the folder that stands for `workspace` in the thread's worktree, which is made if need be.

    `setup` is called with it, until one with that `command` has finished there once.
    """
    worktree, below = await runtime.do(_find, runtime, workspace, key)
    return await prepare_worktree(OperatorCheckout(), worktree, below, setup, command)


async def prepare_worktree(
    source: WorktreeSource, worktree: Worktree, below: Path, setup: Setup | None, command: str
) -> Path:
    """Make the worktree if it is not whole, run `setup` if it has not finished there, and return `below` in it."""
    runtime = worktree.runtime
    name = sha256(repr((str(below), command)).encode()).hexdigest()[:12]
    async with lock_for(worktree.key):
        with explained("the worktree cannot be made"):
            if not await runtime.do(worktree.is_whole):
                async with exclusive_git(runtime, worktree.top) as git:
                    await make(source, git, worktree)
            ready = await runtime.do(worktree.has, "ready")
            await runtime.do(_check_folder, worktree, below, ready)
            finished = await runtime.do(worktree.finished_setups)
        if setup and name not in finished:
            await _run_setup(setup, worktree, below, is_new=not ready)
            finished.append(name)
        with explained("the worktree cannot be made"):
            await runtime.do(worktree.mark, "ready", " ".join(finished))
    return worktree.path / below


async def worktree_of(runtime: Runtime, workspace: Path, key: str) -> Path:
    """Return what `ensure_worktree` does, whether or not it exists."""
    worktree, below = await runtime.do(_find, runtime, workspace, key)
    return worktree.path / below


def worktrees_of(runtime: Runtime, workspace: Path) -> list[Path]:
    """Return that folder for every thread that has a worktree. Each holds an inbox and an outbox of its own."""
    with explained("the worktrees cannot be listed"):
        found = locate(runtime, workspace)
        if found is None:
            return []
        top, below = found
        return [worktree.path / below for worktree in all_worktrees(runtime, top) if worktree.is_there()]


async def changes(runtime: Runtime, cwd: Path, limit: int, stat_above: int = 0) -> CheckoutDiff | None:
    """Return the changes in a checkout, new files included, or None if `cwd` is in no repository.

    In a thread's worktree that is all since it left the default branch. Elsewhere it is what is uncommitted.
    """
    with explained("the changes cannot be read"):
        found = await runtime.do(locate, runtime, cwd)
        if found is None:
            return None
        top, below = found
        async with Git(runtime, top).in_one_shell() as git:
            return await read_changes(git, below, limit, stat_above)


async def remove_finished(runtime: Runtime, workspace: Path, idleness: IdleRemovalPolicy) -> list[str]:
    """Remove the idle worktrees that hold no work, and return their keys. One that cannot be judged is kept."""
    with explained("the worktrees cannot be listed"):
        found = await runtime.do(locate, runtime, workspace)
    if found is None:
        return []
    return await remove_finished_from(OperatorCheckout(), runtime, found[0], idleness)


async def remove_finished_from(
    source: WorktreeSource, runtime: Runtime, top: Path, idleness: IdleRemovalPolicy
) -> list[str]:
    with explained("the worktrees cannot be listed"):
        worktrees = await runtime.do(all_worktrees, runtime, top)
    removed = []
    for worktree in worktrees:
        try:
            if await remove_if_finished(source, worktree, idleness):
                removed.append(worktree.key)
        except (WorkspaceError, OSError) as error:
            log.warning("worktree could not be removed", path=str(worktree.path), reason=str(error))
    return removed


async def _run_setup(setup: Setup, worktree: Worktree, below: Path, is_new: bool) -> None:
    """Run a setup, and note which ignored folders it made. If git cannot tell, they are later kept like any other."""
    git = Git(worktree.runtime, worktree.path)
    before: list[str] | None = [] if is_new else None
    if not is_new:
        with suppress(WorkspaceError):
            before = await ignored_paths(git)
    await setup(worktree.path / below)
    if before is not None:
        with suppress(WorkspaceError, OSError):
            made = [path for path in await ignored_paths(git) if path.endswith("/") and path not in before]
            await worktree.runtime.do(worktree.note_made_by_setup, made)


async def remove_if_finished(
    source: WorktreeSource, worktree: Worktree, idleness: IdleRemovalPolicy, merged: Sequence[str] = ()
) -> bool:
    """Remove a worktree that is idle and holds no work. The `merged` commits count as part of the default branch."""
    lock, in_use, do = lock_for(worktree.key), idleness.in_use, worktree.runtime.do
    if lock.locked():
        return False
    async with lock:
        last_used = await do(worktree.last_used)
        if in_use(worktree.key) or last_used >= max(idleness.unused_since, idleness.untouched_since):
            return False
        async with exclusive_git(worktree.runtime, worktree.top) as git:
            default = await source.default_branch(git)
            reason = await reason_to_keep(git, worktree, replace(default, tips=(*default.tips, *merged)))
            if not reason and last_used >= idleness.unused_since and await do(worktree.may_hold_work):
                ignored = await ignored_work(replace(git, top=worktree.path), await do(worktree.made_by_setup))
                reason = "ignored files" if ignored else None
            if reason:
                log.debug("worktree kept", path=str(worktree.path), reason=reason)
            if reason or in_use(worktree.key):
                return False
            await remove(source, git, worktree)
    log.info("worktree removed", path=str(worktree.path))
    return True


def _find(runtime: Runtime, workspace: Path, key: str) -> tuple[Worktree, Path]:
    with explained("the workspace cannot be read"):
        found = locate(runtime, workspace)
    if found is None:
        raise WorkspaceError("the workspace is not in a git repository")
    top, below = found
    return Worktree(runtime, top, key), below


def _check_folder(worktree: Worktree, below: Path, ready: bool) -> None:
    """Make the workspace's folder again if the thread deleted it. If it was never there, that is an error."""
    try:
        with folder_at(worktree.runtime, worktree.path) as top, top.enter(*below.parts, make=ready):
            pass
    except FileNotFoundError:
        raise WorkspaceError(f"the folder {below} is not committed on the branch that the thread starts from") from None
