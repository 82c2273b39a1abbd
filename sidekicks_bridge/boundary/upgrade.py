"""Moves the worktrees and attachments that lie in a shared workspace to their rooms' folders.

They lie there after 0.1.0, and after an agent has run where it could not be confined.
"""

from collections import defaultdict
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.sharing import WorkspaceAccess, room_name
from sidekicks_bridge.boundary.workplace import RoomWorkplace
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.confinement.backends import ConfinementUnavailable
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.store.turns import TurnStore
from sidekicks_bridge.supervisor.keys import files_name, worktree_name
from sidekicks_bridge.workspace import upgrade
from sidekicks_bridge.workspace.errors import WorkspaceError

log = structlog.get_logger()


class WorkspaceUpgrader:
    """Clears each workspace once in a run, before any agent works in it."""

    def __init__(self, config: LiveConfig, registry: WorkplaceRegistry, turns: TurnStore) -> None:
        self._config = config
        self._registry = registry
        self._turns = turns
        self._done: set[tuple[AgentLocation, Path]] = set()
        self._locks: defaultdict[tuple[AgentLocation, Path], anyio.Lock] = defaultdict(anyio.Lock)

    async def prepare_all(self, launch: AgentLaunch) -> None:
        """Try the agent's confinement, and clear its workspaces, ahead of its first turn. A failure is only logged."""
        agent = launch.agent
        try:
            place = await self._registry.places.setup_for(launch)
            for workspace in map(agent.inside, {agent.workspace, *agent.workspaces.values()}):
                info = await self._registry.describe(launch, place, workspace)
                await self.ensure(self._registry.in_room(launch, place, "", info, WorkspaceAccess.WORKTREE))
        except ConfinementUnavailable:
            pass  # The trial has logged it.
        except (WorkspaceError, UserFacingError) as error:
            log.warning("an agent's workspace cannot be used", agent=agent.name, reason=str(error))

    async def ensure(self, workplace: RoomWorkplace) -> None:
        """Raise `WorkspaceError` if something cannot be moved, since every room could still read it."""
        place, info = workplace.launch.agent.place, workplace.workspace
        if (place, info.path) in self._done:
            return
        async with self._locks[place, info.top or info.path]:
            if (place, info.path) not in self._done:
                await self._move_threads(workplace)
                self._done.add((place, info.path))

    async def _move_threads(self, workplace: RoomWorkplace) -> None:
        launch, info, trusted = workplace.launch, workplace.workspace, workplace.launch.runtime
        if not await trusted.do(upgrade.needs_upgrade, trusted, info):
            return
        present = await upgrade.old_keys(trusted, info)
        still_used: set[str] = set()
        for thread, agents in self._turns.agents_by_thread().items():
            worktree, files = worktree_name(thread), [files_name(thread, agent) for agent in agents]
            if self._works_elsewhere(agents, launch.agent.place):
                still_used |= {worktree, *files}
            elif not present.isdisjoint((worktree, *files)):
                await self._move(workplace, thread, files)
        await upgrade.set_aside_leftovers(trusted, info, workplace.place.root / "unclaimed", still_used)

    def _works_elsewhere(self, agents: list[str], place: AgentLocation) -> bool:
        """An agent in another place may have this workspace mounted, and still need the thread's worktree in it."""
        configured = self._config.current.agents
        return any(agent in configured and configured[agent].place != place for agent in agents)

    async def _move(self, workplace: RoomWorkplace, thread: Thread, files: list[str]) -> None:
        launch, info = workplace.launch, workplace.workspace
        room = room_name(thread.platform, thread.room)
        target = self._registry.in_room(launch, workplace.place, room, info, WorkspaceAccess.WORKTREE)
        await upgrade.move_thread(
            await target.runtime(), launch.runtime, target.folder, info, worktree_name(thread), files
        )
