"""Deletes what rooms no longer need: files and transcripts past `retention`, and checkouts that hold no work."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.checkout_lock import CheckoutLock
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.sharing import WorkspaceAccess, room_name
from sidekicks_bridge.boundary.workplace import RoomWorkplace
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.confinement.backends import ConfinementUnavailable
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.workspace import room_folder, worktrees
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import delete_old_files
from sidekicks_bridge.workspace.worktrees import IdleRemovalPolicy

_CHECKOUT_KEPT = 7 * 86_400.0
_LONGEST_PROCESS_LIFE = 86_400.0
"""Transcripts are deleted only between two processes, so one that never idles is replaced this often."""

log = structlog.get_logger()


class RoomCleaner:
    """Goes through every agent's rooms once an hour."""

    def __init__(
        self,
        config: LiveConfig,
        registry: WorkplaceRegistry,
        supervisor: Supervisor,
        open_threads: Callable[[], Iterable[Thread]],
    ) -> None:
        self._config = config
        self._registry = registry
        self._supervisor = supervisor
        self._open_threads = open_threads

    async def run(self) -> None:
        while True:
            retention = self._config.current.bridge.retention
            await anyio.sleep(min(60.0, retention))
            for name in list(self._config.current.agents):
                await self._clean_agent(self._supervisor.launches[name], retention)
            await anyio.sleep(min(3600.0, retention))

    async def _clean_agent(self, launch: AgentLaunch, retention: float) -> None:
        agent, runtime = launch.agent, launch.runtime
        if agent.place.kind == "sbx" and not self._supervisor.processes_of(agent.name):
            return  # Entering a sandbox starts it.
        for workspace in map(agent.inside, {agent.workspace, *agent.workspaces.values()}):
            try:
                await self._clean_workspace(launch, workspace, retention)
            except (WorkspaceError, UserFacingError, OSError) as error:
                log.warning("a workspace could not be cleared up", workspace=str(workspace), reason=str(error))
        if not self._supervisor.processes_of(agent.name):
            await runtime.do(runtime.close)

    async def _clean_workspace(self, launch: AgentLaunch, workspace: Path, retention: float) -> None:
        try:
            place = await self._registry.places.setup_for(launch)
        except ConfinementUnavailable:
            if launch.agent.place.kind != "local":
                await self._clean_unconfined(launch, workspace, retention)
            return
        info = await self._registry.describe(launch, place, workspace)
        for room in await launch.runtime.do_long(_rooms_of, launch.runtime, place, launch.agent.name):
            workplace = self._registry.in_room(launch, place, room, info, WorkspaceAccess.WORKTREE)
            try:
                await self._clean_room(workplace, room, retention)
            except (WorkspaceError, OSError) as error:
                log.warning("a room's folder could not be cleared up", room=room, reason=str(error))

    async def _clean_room(self, workplace: RoomWorkplace, room: str, retention: float) -> None:
        trusted, folder, info = workplace.launch.runtime, workplace.folder, workplace.workspace
        agent, now = workplace.launch.agent.name, time.time()
        await trusted.do_long(delete_old_files, trusted, folder.files, now - retention)
        last_start = await trusted.do(workplace.home.last_start, trusted)
        keys = [key for key in self._supervisor.running_keys() if (key.agent, key.room) == (agent, room)]
        if not keys:
            await workplace.home.clean(workplace.launch, retention)
        elif last_start < now - min(retention, _LONGEST_PROCESS_LIFE):
            workplace.home.is_cleaning_due = True
            for key in keys:
                self._supervisor.retire(key)

        def is_room_in_use() -> bool:
            has_turn = any(room_name(thread.platform, thread.room) == room for thread in self._open_threads())
            return has_turn or any(key.room == room for key in self._supervisor.running_keys())

        has_repository = await trusted.do(_has_repository, trusted, folder.checkout(info))
        if info.repository and has_repository:
            where = (await workplace.runtime(), trusted, folder, info)
            await room_folder.remove_finished(*where, self._idleness())
            if last_start < now - _CHECKOUT_KEPT:
                await room_folder.remove_checkout(*where, is_room_in_use)

    async def _clean_unconfined(self, launch: AgentLaunch, workspace: Path, retention: float) -> None:
        runtime, folders = launch.runtime, [workspace]
        if launch.agent.settings.isolation == "worktree":
            await worktrees.remove_finished(runtime, workspace, self._idleness())
            folders += await runtime.do_long(worktrees.worktrees_of, runtime, workspace)
        for folder in folders:
            await runtime.do_long(delete_old_files, runtime, folder, time.time() - retention)

    def _idleness(self) -> IdleRemovalPolicy:
        """Most untouched worktrees go sooner, through `UntouchedWorktrees`. This finds those from before a restart."""
        now = time.time()
        return IdleRemovalPolicy(
            now - _CHECKOUT_KEPT, self._is_worktree_in_use, untouched_since=now - _LONGEST_PROCESS_LIFE
        )

    def _is_worktree_in_use(self, name: str) -> bool:
        is_locked = CheckoutLock(self._config.current.state_dir, name).is_held()
        return is_locked or name in map(worktree_name, self._open_threads())


def _rooms_of(runtime: Runtime, place: ConfinementSetup, agent: str) -> list[str]:
    """Return the rooms in which the agent has had a HOME."""
    with suppress(FileNotFoundError), runtime.open(place.rooms) as rooms:
        return [name for name in rooms.names() if runtime.first_existing([place.room_folder(name).home(agent)])]
    return []


def _has_repository(runtime: Runtime, checkout: Path) -> bool:
    return runtime.first_existing([checkout / ".git"]) is not None
