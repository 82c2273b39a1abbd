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
    usual = ("refs/heads/main", "refs/heads/master")
    listing = await git.text("for-each-ref", "--format=%(refname) %(objectname) %(symref)", f"{_ORIGIN}HEAD", *usual)
    refs = {name: (commit, target) for name, commit, target in (line.split(" ") for line in listing.splitlines())}
    remote, target = refs.get(f"{_ORIGIN}HEAD", ("", ""))
    if target:
        name = f"refs/heads/{target.removeprefix(_ORIGIN)}"
        local = refs[name][0] if name in refs else await commit_of(git, name)
        if local is None or local == remote:
            return DefaultBranch(remote, (remote,))
        ahead = await git.ask("merge-base", "--is-ancestor", remote, local) is not None
        return DefaultBranch(local if ahead else remote, (remote, local))
    if commit := next((refs[name][0] for name in usual if name in refs), None) or await commit_of(git, "HEAD"):
        return DefaultBranch(commit, (commit,))
    raise WorkspaceError("the repository has no commit yet")


async def commit_of(git: Git, ref: str) -> str | None:
    return await git.ask("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}")


async def is_merged(git: Git, commit: str, default: DefaultBranch) -> bool:
    return not await git.text("rev-list", "--max-count=1", commit, "--not", *default.tips, "--")
