"""Which branch threads start from and are merged into."""

from dataclasses import dataclass

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git

_ORIGIN = "refs/remotes/origin/"


@dataclass(frozen=True, slots=True)
class DefaultBranch:
    start: str
    """The commit that a new thread starts from."""
    tips: tuple[str, ...]
    """Origin's and the local one. A commit in either is merged."""


async def default_branch(git: Git) -> DefaultBranch:
    """Origin's HEAD, or the local branch of that name when it is ahead; else main, master, or the current one."""
    target = await git.ask("symbolic-ref", "--quiet", f"{_ORIGIN}HEAD")
    if target and (remote := await commit_of(git, target)):
        local = await commit_of(git, f"refs/heads/{target.removeprefix(_ORIGIN)}")
        if local is None or local == remote:
            return DefaultBranch(remote, (remote,))
        ahead = await git.ask("merge-base", "--is-ancestor", remote, local) is not None
        return DefaultBranch(local if ahead else remote, (remote, local))
    for name in ("refs/heads/main", "refs/heads/master", "HEAD"):
        if commit := await commit_of(git, name):
            return DefaultBranch(commit, (commit,))
    raise WorkspaceError("the repository has no commit yet")


async def commit_of(git: Git, ref: str) -> str | None:
    return await git.ask("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}")


async def is_merged(git: Git, commit: str, default: DefaultBranch) -> bool:
    return not await git.text("rev-list", "--max-count=1", commit, "--not", *default.tips, "--")
