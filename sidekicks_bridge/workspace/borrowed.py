"""Keeps the operator's gc from deleting commits that a room's work has come to rest on.

A thread's start is protected when it is made. Its agent may later merge one of the operator's other branches, or rebase
onto it, and that branch may then be squashed and deleted.
"""

from sidekicks_bridge.workspace.branches import list_refs
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.mirror import read_record
from sidekicks_bridge.workspace.room_repository import RoomRepository

BORROWED = "borrowed-"
"""With a commit, the key under which it is protected."""


async def protect_borrowed_commits(git: Git, repository: RoomRepository) -> None:
    """Protect the operator's commits that the room's own refs lead to, and release those that they no longer do."""
    protected = await repository.protected_commits()
    in_operators = {ref.object_id for ref in (await repository.operator.read_refs()).refs.values()}
    in_operators.update(protected.values())
    tips = await own_tips(git)
    revisions = [*tips, *(f"^{commit}" for commit in in_operators)]
    listing = (await git.feed(revisions, "rev-list", "--boundary", "--ignore-missing", "--stdin")).split()
    boundary = {line.removeprefix("-") for line in listing if line.startswith("-")}
    starts = {commit for key, commit in protected.items() if not key.startswith(BORROWED)}
    wanted = {BORROWED + commit: commit for commit in boundary.union(tips.difference(listing)) - starts}
    for key in wanted.keys() - protected.keys():
        await repository.protect(key, wanted[key])
    for key in protected.keys() - wanted.keys():
        if key.startswith(BORROWED):
            await repository.release(key)


async def own_tips(git: Git) -> set[str]:
    """Return the commits that are checked out in the room, or that a ref which the room made or moved leads to."""
    _, copied = await git.runtime.do(read_record, git)
    own = [ref.object_id for name, ref in (await list_refs(git)).items() if (name, ref.object_id) not in copied]
    worktrees = (await git.text("worktree", "list", "--porcelain")).splitlines()
    heads = [line.removeprefix("HEAD ") for line in worktrees if line.startswith("HEAD ")]
    # This peels tags, and drops what is missing, such as the zeros of a branch without commits.
    commits = await git.feed([*own, *heads], "rev-list", "--no-walk", "--ignore-missing", "--stdin")
    return set(commits.split())
