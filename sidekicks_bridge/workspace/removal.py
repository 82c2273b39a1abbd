"""Decides whether a worktree holds work, and removes one that does not."""

from dataclasses import replace
from pathlib import Path

import structlog

from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.workspace.branches import DefaultBranch, commit_of, is_merged
from sidekicks_bridge.workspace.creation import clear_remains
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FILES, OUTBOX, REFUSED
from sidekicks_bridge.workspace.folders import HOME, folder_at, made_in_home
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.ignored import ignored_work
from sidekicks_bridge.workspace.layout import WORKTREES, Worktree
from sidekicks_bridge.workspace.source import WorktreeSource

UNDER_WAY = (
    "BISECT_LOG",
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
)
"""What a git dir holds during an operation of several steps."""

log = structlog.get_logger()


async def reason_to_keep(git: Git, worktree: Worktree, default: DefaultBranch) -> str | None:
    """Return what work the worktree or its branch holds, if any.

    Files that git ignores are no reason, since nearly every worktree has some. `remove` sets them aside.
    """
    tip = await commit_of(git, f"refs/heads/{worktree.branch}")
    if tip and not await is_merged(git, tip, default):
        return "unmerged commits"
    if not await git.runtime.do(worktree.may_hold_work):
        return None
    record = await git.runtime.do(worktree.git_dir)
    if record is None:
        return "not a worktree"
    inside = replace(git, top=worktree.path)
    if not await is_merged(inside, "HEAD", default):
        return "unmerged commits"
    return await reason_to_keep_files(inside, record)


async def reason_to_keep_files(git: Git, git_dir: Path) -> str | None:
    """Return what uncommitted work a checkout holds, if any."""
    signs = [git_dir / name for name in (*UNDER_WAY, "index.lock", "locked")]
    if await git.runtime.do(git.runtime.first_existing, signs):
        return "locked, or an operation is under way"
    if await _has_hidden_work(git):  # First, since `status` would run an inner repository's filters.
        return "another repository inside, or undelivered files"
    if await has_uncommitted_work(await git.for_files()):
        return "uncommitted work"
    return None


async def remove(source: WorktreeSource, git: Git, worktree: Worktree) -> None:
    """Remove a worktree that has no reason to be kept. The marks go last, so that a removal cut short is resumed."""
    if not await git.runtime.do(worktree.may_hold_work):
        await clear_remains(source, git, worktree)
    else:
        await _remove_folder(git, worktree)
    if await commit_of(git, f"refs/heads/{worktree.branch}"):
        # `-d` would compare with whatever is checked out, not with the default branch.
        await git.text("branch", "-D", worktree.branch)
    await source.release(worktree.key)
    await git.runtime.do(worktree.unmark, "setup")
    await git.runtime.do(worktree.unmark, "ready")
    await git.runtime.do(worktree.unmark, "partial")


async def _remove_folder(git: Git, worktree: Worktree) -> None:
    inside = replace(git, top=worktree.path)
    if ignored := await ignored_work(inside, await git.runtime.do(worktree.made_by_setup)):
        await git.runtime.do_long(_move_aside, worktree, ignored)
    inside = await inside.for_files()
    await git.runtime.do(worktree.mark, "partial")
    try:
        await git.text("worktree", "repair", str(worktree.path))  # Git may know it by the path in another runtime.
        await replace(inside, top=git.top).text("worktree", "remove", str(worktree.path), timeout=LONG_TIMEOUT)
    except WorkspaceError:
        await git.runtime.do(worktree.unmark, "partial")  # Git looks for work once more, and may have found some.
        raise


def _move_aside(worktree: Worktree, files: list[Path]) -> None:
    name = worktree.name_for_keeping()
    for file in files:
        with (
            folder_at(worktree.runtime, worktree.path / file.parent) as folder,
            made_in_home(worktree.runtime, worktree.top, WORKTREES, name, *file.parent.parts) as kept,
        ):
            folder.rename(file.name, kept, file.name)
    log.info("a worktree's ignored files were set aside", path=str(worktree.path.with_name(name)))


async def has_uncommitted_work(git: Git) -> bool:
    status = await git.run("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none", limit=1)
    if status.data:
        return True
    listing = await git.text("ls-files", "-v", "-z")
    # `status` does not see edits to a file that is marked assume-unchanged or skip-worktree.
    unwatched = (git.top / line[2:] for line in listing.split("\0") if line and line[0] != "H")
    return await git.runtime.do_long(git.runtime.first_existing, unwatched) is not None


async def _has_hidden_work(git: Git) -> bool:
    """Look for another repository, or for files in an outbox. Both may lie where git ignores them."""
    outgoing = [f"*/{HOME}/{FILES}/*/{name}/*" for name in (OUTBOX, REFUSED)]
    wanted = ["-path", "./*/.git", "-o", "!", "-type", "d", "(", "-path", outgoing[0], "-o", "-path", outgoing[1], ")"]
    argv = ["find", ".", "(", *wanted, ")", "-print"]
    found = await run(git.runtime, argv, git.top, {}, CommandLimits(0, LONG_TIMEOUT))
    if found.status:
        raise WorkspaceError(f"the worktree cannot be searched: {found.complaint.strip()[-300:]}")
    return found.cut
