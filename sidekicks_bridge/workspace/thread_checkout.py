"""The git checkout that a thread works in, and how it is cleared once its work is merged."""

import math
from dataclasses import dataclass
from pathlib import Path

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.branches import commit_of
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.layout import Worktree, as_worktree
from sidekicks_bridge.workspace.locks import exclusive_git
from sidekicks_bridge.workspace.operator_repository import OperatorRepository
from sidekicks_bridge.workspace.room_checkout import restart_checkout
from sidekicks_bridge.workspace.room_repository import RoomRepository
from sidekicks_bridge.workspace.source import OperatorCheckout
from sidekicks_bridge.workspace.worktrees import IdleRemovalPolicy, remove_if_finished


@dataclass(frozen=True, slots=True)
class ThreadCheckout:
    """A thread's worktree, its room's checkout, or the operator's own. It may not exist yet."""

    runtime: Runtime
    """Confined, where the agent is."""
    top: Path
    operator: OperatorRepository
    """On the unconfined runtime."""
    room: RoomRepository | None = None

    @property
    def git(self) -> Git:
        return Git(self.runtime, self.top)

    @property
    def worktree(self) -> Worktree | None:
        return as_worktree(self.runtime, self.top)

    @property
    def is_operators(self) -> bool:
        return self.room is None and self.worktree is None

    async def exists(self) -> bool:
        return await self.runtime.do(self.runtime.first_existing, [self.top / ".git"]) is not None

    async def clear(self, merged: str) -> bool:
        """Remove a worktree, or put a room's checkout back on the default branch. Leave the operator's alone.

        `merged` is a commit whose work is safe elsewhere. Return False, and do nothing, if there is other work.
        """
        if self.is_operators or not await self.exists():
            return True
        safe = [merged] if await commit_of(self.git, merged) else []
        if self.worktree:
            return await self._remove(IdleRemovalPolicy(math.inf, lambda _: False), safe)
        assert self.room
        async with exclusive_git(self.runtime, self.top) as git:
            return await restart_checkout(git, self.room, safe)

    async def remove_if_untouched(self) -> bool:
        """Remove a worktree in which nothing has been made that is not on the default branch, or a cache."""
        return await self.exists() and await self._remove(
            IdleRemovalPolicy(0, lambda _: False, untouched_since=math.inf), []
        )

    async def _remove(self, idleness: IdleRemovalPolicy, merged: list[str]) -> bool:
        assert self.worktree
        return await remove_if_finished(self.room or OperatorCheckout(), self.worktree, idleness, merged)
