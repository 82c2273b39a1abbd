"""Gets a thread's workplace and working folder ready for a turn."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import anyio

from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.upgrade import WorkspaceUpgrader
from sidekicks_bridge.boundary.workplace import RoomWorkplace, Workplace
from sidekicks_bridge.chat.events import RoomId, Thread
from sidekicks_bridge.rooms.profiles import RoomProfiler
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.events import SetupStarted
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.workspace.diff import CheckoutDiff

_SETUPS_AT_ONCE = 12
_SETUPS_IN_ROOM = 4
"""Fewer, so that one room's slow setups hold up no other room."""


class ThreadWorkplaces:
    """Finds where a thread's agent works. Every failure is a `UserFacingError`."""

    def __init__(
        self,
        registry: WorkplaceRegistry,
        rooms: RoomProfiler,
        upgrader: WorkspaceUpgrader,
        supervisor: Supervisor,
        threads: ThreadStore,
    ) -> None:
        self._registry = registry
        self._rooms = rooms
        self._upgrader = upgrader
        self._supervisor = supervisor
        self._threads = threads
        self._setups = anyio.Semaphore(_SETUPS_AT_ONCE)
        self._setups_in_room: defaultdict[RoomId, anyio.Semaphore] = defaultdict(
            lambda: anyio.Semaphore(_SETUPS_IN_ROOM)
        )

    async def find(self, thread: Thread, agent: str, channel: str, *, direct: bool) -> Workplace:
        room = await self._rooms.profile(thread, channel, direct=direct)
        workplace = await self._registry.workplace(self._supervisor.launches[agent], room)
        if isinstance(workplace, RoomWorkplace):
            with self._registry.explained():
                await self._upgrader.ensure(workplace)
        return workplace

    async def prepare_folder(self, turn: Turn, workplace: Workplace) -> Path:
        """Return the turn's working folder, made and set up if it is new."""
        launch = workplace.launch
        launch.refuse_if_unsafe()

        async def set_up(folder: Path) -> None:
            turn.emit(SetupStarted())
            async with self._setups_in_room[turn.row.thread.room], self._setups:
                await self._supervisor.set_up(launch, await workplace.runtime(), folder)

        with self._registry.explained():
            cwd = await workplace.prepare_folder(worktree_name(turn.row.thread), set_up if launch.agent.setup else None)
        await self._adopt_session(turn, workplace, cwd)
        return cwd

    async def diff(self, thread: Thread, workplace: Workplace, limit: int, stat_above: int) -> CheckoutDiff | None:
        with self._registry.explained():
            return await workplace.diff(worktree_name(thread), limit, stat_above)

    async def _adopt_session(self, turn: Turn, workplace: Workplace, cwd: Path) -> None:
        """Bring over a session that began before the room had a HOME of its own."""
        thread, agent, room = turn.key.thread, turn.key.agent, workplace.key.room
        stored = self._threads.session(thread, agent)
        if not (room and stored and stored.id) or stored.room:
            return
        if await workplace.adopt_session(stored.id, Path(stored.folder), cwd):
            stored = replace(stored, folder=str(cwd))
        self._threads.set_session(thread, agent, replace(stored, room=room))
