"""Makes a worktree, whatever an earlier attempt or a person left in its place."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import structlog

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.workspace.branches import commit_of
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import delete, folder_at, folder_in
from sidekicks_bridge.workspace.git import OBJECT_ID, Git
from sidekicks_bridge.workspace.layout import Worktree
from sidekicks_bridge.workspace.source import WorktreeSource

log = structlog.get_logger()


async def make(source: WorktreeSource, git: Git, worktree: Worktree) -> None:
    """Make the worktree, on its old branch if that is still there."""
    do = git.runtime.do
    if await do(worktree.may_hold_work):
        if await _reconnect(git, worktree):
            return
        await do(_set_aside, worktree)
    await clear_remains(source, git, worktree)
    default = await source.default_branch(git)
    await do(worktree.unmark, "ready")
    await do(worktree.unmark, "setup")
    await do(worktree.mark, "partial")
    if not await commit_of(git, f"refs/heads/{worktree.branch}"):
        await source.protect(worktree.key, default.start)
        await git.text("branch", "--no-track", worktree.branch, default.start)
    await git.text("worktree", "add", "--no-checkout", str(worktree.path), worktree.branch)
    await do(_link_relatively, worktree)
    await replace(git, top=worktree.path).check_out_head()
    await do(worktree.unmark, "partial")
    log.info("worktree made", path=str(worktree.path))


async def clear_remains(source: WorktreeSource, git: Git, worktree: Worktree) -> None:
    """Remove what is left of a worktree that is partial or was deleted, except its branch.

    `git worktree prune` is not used: it would also forget people's own worktrees on disks that are not mounted.
    """
    runtime = git.runtime
    root, below = await source.common_dir(git)
    partial = await runtime.do(worktree.has, "partial")
    with await runtime.do(folder_in, runtime, root, *below.parts) as common_dir:
        if partial:
            await runtime.do_long(_delete_partial, common_dir, worktree)
        for name, head in await runtime.do(find_records, common_dir, worktree):
            is_detached = OBJECT_ID.fullmatch(head) and head.strip("0")
            if is_detached and not partial:
                # Nothing but this detached HEAD may lead to the commits made on it.
                await git.text("update-ref", f"refs/heads/{worktree.branch}-{head[:8]}", head)
            await runtime.do_long(delete_record, common_dir, name)


def find_records(common_dir: Folder, worktree: Worktree) -> list[tuple[str, str]]:
    """Return the names of git's records of this worktree, half-written ones included, each with its HEAD."""
    found = []
    with suppress(FileNotFoundError), common_dir.enter("worktrees") as records:
        for name in records.names():
            if re.fullmatch(rf"{re.escape(worktree.key)}\d*", name):
                with records.enter(name) as record:
                    pointer = record.line("gitdir")
                    if not pointer or Path(pointer).parts[-4:] == (worktree.path / ".git").parts[-4:]:
                        found.append((name, record.line("HEAD")))
    return found


def delete_record(common_dir: Folder, name: str) -> None:
    with suppress(FileNotFoundError), common_dir.enter("worktrees") as records:
        records.delete_tree(name)


def _delete_partial(common_dir: Folder, worktree: Worktree) -> None:
    delete(worktree.runtime, worktree.path)
    with suppress(FileNotFoundError, NotADirectoryError), common_dir.enter("refs", "heads", "sidekicks") as refs:
        refs.unlink(f"{worktree.key}.lock")


def _link_relatively(worktree: Worktree) -> None:
    """Make `.git` a relative pointer, since the checkout has another path in a container, or after being moved."""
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
    """Rename a folder that git no longer knows, since it may still hold work."""
    name = worktree.name_for_keeping()
    with folder_at(worktree.runtime, worktree.path.parent) as folder:
        folder.remove_if_empty(worktree.key)
        if folder.look(worktree.key):
            folder.rename(worktree.key, folder, name)
            log.warning("a broken worktree was set aside", path=str(worktree.path.with_name(name)))
