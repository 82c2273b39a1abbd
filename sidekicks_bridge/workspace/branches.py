"""Lists a repository's refs, and finds the branch that threads start from and are merged into."""

from collections.abc import Mapping
from dataclasses import dataclass

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git

HEADS = "refs/heads/"
ORIGIN = "refs/remotes/origin/"
THREAD_BRANCHES = f"{HEADS}sidekicks/"
WORKSPACE_DEFAULT = ("refs/workspace/default", "refs/workspace/other-default")
"""In a room's repository, the tips of the operator's default branch. The room's own `main` may differ from them."""

_USUAL = ("main", "master")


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
    refs = await list_refs(git, ORIGIN, HEADS, *WORKSPACE_DEFAULT)
    if tips := tuple(refs[name].object_id for name in WORKSPACE_DEFAULT if name in refs):
        return DefaultBranch("", tips[0], tips)
    return require_commit(await choose_default_branch(git, refs))


async def choose_default_branch(git: Git, refs: Mapping[str, GitRef]) -> DefaultBranch | None:
    """Choose the branch that origin's HEAD names; else main, master, or the current one.

    Threads start from origin's branch of that name, or from the local one when it is ahead. Return None if the
    repository has no commit.
    """
    head = refs.get(f"{ORIGIN}HEAD")
    names = (head.target.removeprefix(ORIGIN), *_USUAL) if head else _USUAL
    name = next((name for name in names if HEADS + name in refs or ORIGIN + name in refs), None)
    name = name or await current_branch(git) or "main"
    tips = tuple(dict.fromkeys(refs[ref].object_id for ref in (ORIGIN + name, HEADS + name) if ref in refs))
    if not tips:
        commit = await commit_of(git, "HEAD")
        return DefaultBranch(name, commit, (commit,)) if commit else None
    is_local_ahead = len(tips) == 2 and await is_ancestor(git, *tips)
    return DefaultBranch(name, tips[-1] if is_local_ahead else tips[0], tips)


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
