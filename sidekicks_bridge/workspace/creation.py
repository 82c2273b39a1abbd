"""Makes a worktree, whatever an earlier attempt or a person left in its place."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import structlog

from sidekicks_bridge.workspace.branches import commit_of, default_branch
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import delete, folder_at
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.layout import Worktree

log = structlog.get_logger()


async def make(git: Git, worktree: Worktree) -> None:
    do = git.runtime.do
    if await do(worktree.may_hold_work):
        if await _reconnect(git, worktree):
            return
        await do(_set_aside, worktree)
    await clear_remains(git, worktree)
    await do(worktree.unmark, "ready")
    await do(worktree.mark, "partial")
    if not await commit_of(git, f"refs/heads/{worktree.branch}"):
        await git.text("branch", "--no-track", worktree.branch, (await default_branch(git)).start)
    await git.text("worktree", "add", "--no-checkout", str(worktree.path), worktree.branch)
    await do(_link_relatively, worktree)
    inside = await replace(git, top=worktree.path).for_files()
    await inside.text("read-tree", "--reset", "-u", "HEAD", timeout=LONG_TIMEOUT)
    await do(worktree.unmark, "partial")
    log.info("worktree made", path=str(worktree.path))


async def clear_remains(git: Git, worktree: Worktree) -> None:
    """Remove what is left of a worktree that is partial or was deleted, except its branch.

    `git worktree prune` would also forget people's own worktrees on disks that are not mounted.
    """
    runtime = git.runtime
    common = await runtime.do(runtime.real, await git.path("--git-common-dir"))
    if partial := await runtime.do(worktree.has, "partial"):
        await runtime.do_long(_delete_partial, common, worktree)
    for record, head in await runtime.do(_records, common, worktree):
        if re.fullmatch("[0-9a-f]{40,64}", head) and head.strip("0") and not partial:
            # Nothing but this detached HEAD may lead to the commits made on it.
            await git.text("update-ref", f"refs/heads/{worktree.branch}-{head[:8]}", head)
        await runtime.do_long(delete, runtime, record)


def _delete_partial(common: Path, worktree: Worktree) -> None:
    delete(worktree.runtime, worktree.path)
    branches = ("refs", "heads", "sidekicks")
    with suppress(FileNotFoundError), worktree.runtime.open(common) as base, base.enter(*branches) as refs:
        refs.unlink(f"{worktree.key}.lock")


def _records(common: Path, worktree: Worktree) -> list[tuple[Path, str]]:
    """Git's records of this worktree, half-written ones included, each with its HEAD."""
    found = []
    with suppress(FileNotFoundError), worktree.runtime.open(common) as base, base.enter("worktrees") as records:
        for name in records.names():
            if re.fullmatch(rf"{re.escape(worktree.key)}\d*", name):
                with records.enter(name) as record:
                    pointer, head = record.line("gitdir"), record.line("HEAD")
                path = common / "worktrees" / name
                if not pointer or Path(pointer).parts[-4:] == (worktree.path / ".git").parts[-4:]:
                    found.append((path, head))
    return found


def _link_relatively(worktree: Worktree) -> None:
    """The checkout has another path in a container that mounts it, and after it has been moved."""
    record = worktree.git_dir()
    if record and record.is_relative_to(worktree.top):
        with folder_at(worktree.runtime, worktree.path) as folder:
            folder.unlink(".git")
            folder.create(".git", os.fsencode(f"gitdir: {os.path.relpath(record, worktree.path)}\n"))


async def _reconnect(git: Git, worktree: Worktree) -> bool:
    if not await git.runtime.do(worktree.git_dir):
        with suppress(WorkspaceError):
            await git.text("worktree", "repair", str(worktree.path))
    return await git.runtime.do(worktree.git_dir) is not None


def _set_aside(worktree: Worktree) -> None:
    """A folder that git does not know may still hold work."""
    name = worktree.name_for_keeping()
    with folder_at(worktree.runtime, worktree.path.parent) as folder:
        folder.remove_if_empty(worktree.key)
        if folder.look(worktree.key):
            folder.rename(worktree.key, folder, name)
            log.warning("a broken worktree was set aside", path=str(worktree.path.with_name(name)))
