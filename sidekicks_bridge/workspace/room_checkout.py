"""The files at the top of a room's repository, where its agents work when they have no isolation."""

from collections.abc import Sequence
from dataclasses import replace

import anyio

from sidekicks_bridge.workspace.borrowed import BORROWED, own_tips
from sidekicks_bridge.workspace.branches import (
    HEADS,
    DefaultBranch,
    commit_of,
    current_branch,
    is_ancestor,
    is_merged,
)
from sidekicks_bridge.workspace.clone import NO_FILES, UNBORN_BRANCH
from sidekicks_bridge.workspace.folders import HOME, folder_at
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.ignored import ignored_work
from sidekicks_bridge.workspace.layout import WORKTREES
from sidekicks_bridge.workspace.mirror import read_record
from sidekicks_bridge.workspace.removal import reason_to_keep_files
from sidekicks_bridge.workspace.room_repository import RoomRepository

CHECKED_OUT = "sidekicks-checked-out"
"""In the git dir: the fingerprint of the operator's refs when the files were last found up to date."""

_KEY = "checkout"


async def update_checkout(git: Git, repository: RoomRepository) -> None:
    """Check out the operator's default branch as it is now, unless that would lose or disturb the room's work."""
    do = git.runtime.do
    fingerprint = await do(repository.operator.fingerprint)
    default = await repository.sync(git)
    branch = await current_branch(git)
    has_no_files = await do(repository.read_note, NO_FILES) is not None
    if default is None:
        if branch == UNBORN_BRANCH:
            await git.text("symbolic-ref", "HEAD", HEADS + (await current_branch(repository.operator.git) or "main"))
        await do(repository.write_note, NO_FILES, None)
    elif has_no_files or branch == UNBORN_BRANCH:
        await _check_out_first(git, repository, default, has_no_files)
    elif branch != default.name or not await _advance(git, repository, default):
        return
    await do(repository.write_note, CHECKED_OUT, fingerprint)


async def restart_checkout(git: Git, repository: RoomRepository, merged: Sequence[str]) -> bool:
    """Go back to the operator's default branch, unless there is work beyond it and the `merged` commits."""
    default = await repository.default_branch(git)
    safe = replace(default, tips=(*default.tips, *merged))
    for ref in ("HEAD", HEADS + default.name):
        if not await is_merged(git, ref, safe):
            return False
    if await reason_to_keep_files(git, git.top / ".git"):
        return False
    return await _switch(await git.for_files(), repository, default)


async def reason_to_keep_checkout(git: Git, repository: RoomRepository) -> str | None:
    """Return what work the room's repository holds, if any."""
    do = git.runtime.do
    if await do(_has_worktrees, git):
        return "worktrees, or files kept from them"
    await repository.sync(git)
    # Agents can move the copies of the operator's refs, so the operator's own are asked.
    known = {ref.object_id for ref in (await repository.operator.read_refs()).refs.values()}
    revisions = [*await own_tips(git), *(f"^{commit}" for commit in known)]
    if await git.feed(revisions, "rev-list", "--max-count=1", "--stdin"):
        return "unmerged commits"
    if await do(repository.read_note, NO_FILES) is not None:
        return None
    if reason := await reason_to_keep_files(git, git.top / ".git"):
        return reason
    return "ignored files" if await ignored_work(git) else None


async def _check_out_first(git: Git, repository: RoomRepository, default: DefaultBranch, overwrite: bool) -> None:
    """Check out the room's copy of the default branch, on which one of its threads may have committed."""
    await repository.protect(_KEY, default.start)
    await git.runtime.do(repository.write_note, "index.lock", None)
    if not await commit_of(git, HEADS + default.name):
        await git.text("update-ref", HEADS + default.name, default.start)
    await git.text("symbolic-ref", "HEAD", HEADS + default.name)
    if overwrite:
        await git.check_out_head()
    else:
        await git.text("read-tree", "HEAD")
    await git.runtime.do(repository.write_note, NO_FILES, None)


async def _advance(git: Git, repository: RoomRepository, default: DefaultBranch) -> bool:
    """Move the checked-out default branch to the operator's commit. Return whether it is there now."""
    head = await commit_of(git, "HEAD")
    if head == default.start:
        return True
    is_behind = head is None or await is_ancestor(git, head, default.start)
    _, copied = await git.runtime.do(read_record, git)
    was_rewritten = not is_behind and (HEADS + default.name, head) in copied
    if not is_behind and not was_rewritten:
        return False
    files = await git.for_files()
    changed = await files.run("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty", limit=1)
    if changed.data:
        return False
    if head and was_rewritten:  # The room's other branches may start from the old commit.
        await repository.protect(BORROWED + head, head)
    return await _switch(files, repository, default)


async def _switch(files: Git, repository: RoomRepository, default: DefaultBranch) -> bool:
    await repository.protect(_KEY, default.start)
    # Cut short, it would leave a mix of both commits that looks like the room's work. Status 1: a file is in the way.
    with anyio.CancelScope(shield=True):
        switch = ("checkout", "--quiet", "--no-overwrite-ignore", "-B", default.name, default.start, "--")
        output = await files.run(*switch, accept=(0, 1), timeout=LONG_TIMEOUT)
    return output.status == 0


def _has_worktrees(git: Git) -> bool:
    with folder_at(git.runtime, git.top / HOME / WORKTREES) as folder:
        return bool(folder.names())
