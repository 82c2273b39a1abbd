"""Removes a worktree, but never work."""

import os
from dataclasses import replace
from pathlib import Path

import anyio

from sidekicks_bridge.workspace.branches import commit_of, default_branch, is_merged
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FILES, OUTBOX, REFUSED
from sidekicks_bridge.workspace.folders import HOME
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.layout import Worktree
from sidekicks_bridge.workspace.making import clear_remains

_UNDER_WAY = (
    "BISECT_LOG",
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "REVERT_HEAD",
    "index.lock",
    "locked",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
)


async def reason_to_keep(git: Git, worktree: Worktree) -> str | None:
    """Files that git ignores are no reason, since `setup` and builds leave them in every worktree."""
    default = await default_branch(git)
    tip = await commit_of(git, f"refs/heads/{worktree.branch}")
    if tip and not await is_merged(git, tip, default):
        return "unmerged commits"
    if worktree.has("partial") or not worktree.is_there():
        return None
    if (record := worktree.git_dir()) is None:
        return "not a worktree"
    if any((record / name).exists() for name in _UNDER_WAY):
        return "locked, or an operation is under way"
    inside = replace(git, top=worktree.path)
    if not await is_merged(inside, "HEAD", default):
        return "unmerged commits"
    if await _has_uncommitted_work(inside):
        return "uncommitted work"
    return await anyio.to_thread.run_sync(_ignored_work, worktree.path, abandon_on_cancel=True)


async def remove(git: Git, worktree: Worktree) -> None:
    """For a worktree with no reason to be kept. The marks go last, so that a removal cut short is taken up again."""
    if worktree.has("partial") or not worktree.is_there():
        await clear_remains(git, worktree)
    else:
        await _remove_folder(git, worktree)
    if await commit_of(git, f"refs/heads/{worktree.branch}"):
        # `-d` would compare with whatever is checked out, not with the default branch.
        await git.text("branch", "-D", worktree.branch)
    worktree.unmark("ready")
    worktree.unmark("partial")


async def _remove_folder(git: Git, worktree: Worktree) -> None:
    worktree.mark("partial")
    try:
        await git.text("worktree", "remove", str(worktree.path), timeout=LONG_TIMEOUT)
    except WorkspaceError:
        worktree.unmark("partial")  # Git looks for work once more, and may have found some.
        raise


async def _has_uncommitted_work(git: Git) -> bool:
    if (await git.run("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none", limit=1)).data:
        return True
    listing = await git.text("ls-files", "-v", "-z")
    return await anyio.to_thread.run_sync(_has_unwatched_file, git.top, listing)


def _has_unwatched_file(top: Path, listing: str) -> bool:
    """`status` does not see edits to a file that is marked assume-unchanged or skip-worktree."""
    return any(os.path.lexists(top / line[2:]) for line in listing.split("\0") if line and line[0] != "H")


def _ignored_work(top: Path) -> str | None:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(top, onerror=fail):
        parts = Path(folder).relative_to(top).parts
        if parts and (".git" in folders or ".git" in files):
            return "another repository inside"
        if files and _is_outgoing(parts):
            return "undelivered files"
    return None


def _is_outgoing(parts: tuple[str, ...]) -> bool:
    return any(
        parts[at : at + 2] == (HOME, FILES) and parts[at + 3] in (OUTBOX, REFUSED) for at in range(len(parts) - 3)
    )
