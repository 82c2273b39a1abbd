"""Lists a repository's refs, and finds the branch that threads start from and are merged into."""

from collections.abc import Mapping
from dataclasses import dataclass

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git

HEADS = "refs/heads/"
THREAD_BRANCHES = f"{HEADS}sidekicks/"
WORKSPACE_DEFAULT = ("refs/workspace/default", "refs/workspace/other-default")
"""In a room's repository, the tips of the operator's default branch. The room's own `main` may differ from them."""

_ORIGIN = "refs/remotes/origin/"
_USUAL = (f"{HEADS}main", f"{HEADS}master")


@dataclass(frozen=True, slots=True)
class GitRef:
    """One ref, as `git for-each-ref` lists it."""

    object_id: str
    target: str
    """The ref that a symbolic one points to."""
    checked_out: bool


@dataclass(frozen=True, slots=True)
class DefaultBranch:
    """The branch that threads start from and are merged into."""

    name: str
    start: str
    """The commit that a new thread starts from."""
    tips: tuple[str, ...]
    """Origin's and the local one. A commit in either is merged."""


async def list_refs(git: Git, *patterns: str) -> dict[str, GitRef]:
    fields = "%(refname) %(objectname) %(symref) %(if)%(worktreepath)%(then)yes%(end)"
    listing = await git.text("for-each-ref", f"--format={fields}", *patterns)
    rows = (line.split(" ") for line in listing.split("\n") if line)
    return {name: GitRef(object_id, target, bool(checked_out)) for name, object_id, target, checked_out in rows}


async def default_branch(git: Git) -> DefaultBranch:
    refs = await list_refs(git, f"{_ORIGIN}HEAD", HEADS, *WORKSPACE_DEFAULT)
    if tips := tuple(refs[name].object_id for name in WORKSPACE_DEFAULT if name in refs):
        return DefaultBranch("", tips[0], tips)
    return require_commit(await choose_default_branch(git, refs))


async def choose_default_branch(git: Git, refs: Mapping[str, GitRef]) -> DefaultBranch | None:
    """Choose origin's HEAD, or the local branch of that name when it is ahead; else main, master, or the current one.

    Return None if the repository has no commit.
    """
    remote = refs.get(f"{_ORIGIN}HEAD")
    if remote and remote.target:
        name = remote.target.removeprefix(_ORIGIN)
        local = refs.get(HEADS + name, remote)
        if local.object_id == remote.object_id:
            return DefaultBranch(name, remote.object_id, (remote.object_id,))
        newest = local if await is_ancestor(git, remote.object_id, local.object_id) else remote
        return DefaultBranch(name, newest.object_id, (remote.object_id, local.object_id))
    for ref in _USUAL:
        if ref in refs:
            return DefaultBranch(ref.removeprefix(HEADS), refs[ref].object_id, (refs[ref].object_id,))
    commit = await commit_of(git, "HEAD")
    if commit is None:
        return None
    return DefaultBranch(await current_branch(git) or "main", commit, (commit,))


def require_commit(default: DefaultBranch | None) -> DefaultBranch:
    if default is None:
        raise WorkspaceError("the repository has no commit yet")
    return default


async def current_branch(git: Git) -> str | None:
    ref = await git.ask("symbolic-ref", "--quiet", "HEAD")
    return ref.removeprefix(HEADS) if ref else None


async def commit_of(git: Git, ref: str) -> str | None:
    return await git.ask("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}")


async def is_ancestor(git: Git, ancestor: str, commit: str) -> bool:
    return await git.ask("merge-base", "--is-ancestor", ancestor, commit) is not None


async def is_merged(git: Git, commit: str, default: DefaultBranch) -> bool:
    return not await git.text("rev-list", "--max-count=1", commit, "--not", *default.tips, "--")
