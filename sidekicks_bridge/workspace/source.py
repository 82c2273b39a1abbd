"""What worktrees need from the repository that they belong to."""

from pathlib import Path
from typing import Protocol

from sidekicks_bridge.workspace.branches import DefaultBranch, default_branch
from sidekicks_bridge.workspace.git import Git


class WorktreeSource(Protocol):
    """The repository that threads' worktrees are made from. `git` runs in it, and holds its lock."""

    async def common_dir(self, git: Git) -> tuple[Path, Path]:
        """Return a folder that can be trusted, and the way from there to the git dir, on which no link is followed."""

    async def default_branch(self, git: Git) -> DefaultBranch:
        """Return the operator's default branch as it is now."""

    async def protect(self, key: str, commit: str) -> None:
        """Keep the commit that a thread starts from safe from the operator's gc."""

    async def release(self, key: str) -> None:
        """Undo `protect`."""


class OperatorCheckout:
    """The operator's own checkout as the source of worktrees, for places where agents cannot be confined."""

    async def common_dir(self, git: Git) -> tuple[Path, Path]:
        return await git.runtime.do(git.runtime.real, await git.path("--git-common-dir")), Path()

    async def default_branch(self, git: Git) -> DefaultBranch:
        return await default_branch(git)

    async def protect(self, key: str, commit: str) -> None:
        """The thread's branch does that here."""

    async def release(self, key: str) -> None:
        pass
