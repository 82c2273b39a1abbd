"""Makes a worktree, whatever an earlier attempt or a person left in its place."""

import os
import re
import secrets
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.workspace.branches import commit_of, default_branch
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import Folder
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.layout import Worktree

log = structlog.get_logger()


async def make(git: Git, worktree: Worktree) -> None:
    if worktree.is_there() and not worktree.has("partial"):
        if await _reconnect(git, worktree):
            return
        _set_aside(worktree)
    await clear_remains(git, worktree)
    worktree.unmark("ready")
    worktree.mark("partial")
    if not await commit_of(git, f"refs/heads/{worktree.branch}"):
        await git.text("branch", "--no-track", worktree.branch, (await default_branch(git)).start)
    await git.text("worktree", "add", "--no-checkout", str(worktree.path), worktree.branch)
    await replace(git, top=worktree.path).text("read-tree", "--reset", "-u", "HEAD", timeout=LONG_TIMEOUT)
    worktree.unmark("partial")
    log.info("worktree made", path=str(worktree.path))


async def clear_remains(git: Git, worktree: Worktree) -> None:
    """Remove what is left of a worktree that is partial or was deleted, except its branch.

    `git worktree prune` would also forget people's own worktrees on disks that are not mounted.
    """
    common = await git.path("--git-common-dir")
    if worktree.has("partial"):
        await anyio.to_thread.run_sync(_delete, worktree.path)
        with suppress(FileNotFoundError), Folder.at(common) as base, base.enter("refs", "heads", "sidekicks") as refs:
            refs.unlink(f"{worktree.key}.lock")
    for record, head in _records(common, worktree):
        if re.fullmatch("[0-9a-f]{40,64}", head) and head.strip("0") and not worktree.has("partial"):
            # Nothing but this detached HEAD may lead to the commits made on it.
            await git.text("update-ref", f"refs/heads/{worktree.branch}-{head[:8]}", head)
        await anyio.to_thread.run_sync(_delete, record)


def _records(common: Path, worktree: Worktree) -> list[tuple[Path, str]]:
    """Git's records of this worktree, half-written ones included, each with its HEAD."""
    found = []
    with suppress(FileNotFoundError), Folder.at(common) as base, base.enter("worktrees") as records:
        for name in records.names():
            if re.fullmatch(rf"{re.escape(worktree.key)}\d*", name):
                with records.enter(name) as record:
                    pointer, head = record.line("gitdir"), record.line("HEAD")
                path = common / "worktrees" / name
                if not pointer or Path(os.path.realpath(path / pointer)) == worktree.path / ".git":
                    found.append((path, head))
    return found


async def _reconnect(git: Git, worktree: Worktree) -> bool:
    """Git links a worktree by absolute paths, which break when the checkout is moved."""
    if not worktree.git_dir():
        with suppress(WorkspaceError):
            await git.text("worktree", "repair", str(worktree.path))
    return worktree.git_dir() is not None


def _set_aside(worktree: Worktree) -> None:
    """A folder that git does not know may still hold work."""
    name = f"{worktree.key}.kept-{secrets.token_hex(4)}"
    with Folder.at(worktree.path.parent) as folder:
        folder.remove_if_empty(worktree.key)
        if folder.look(worktree.key):
            os.rename(worktree.key, name, src_dir_fd=folder.fd, dst_dir_fd=folder.fd)
            log.warning("a broken worktree was set aside", path=str(worktree.path.with_name(name)))


def _delete(path: Path) -> None:
    with suppress(FileNotFoundError), Folder.at(path.parent) as parent:
        shutil.rmtree(path.name, dir_fd=parent.fd)
