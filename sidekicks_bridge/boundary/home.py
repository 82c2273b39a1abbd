"""Applies `retention` to the HOME and the temporary folder that an agent has in a room."""

import time
from contextlib import suppress
from pathlib import Path

import anyio

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.homes.files import remove, restore_access
from sidekicks_bridge.homes.layout import layout_of
from sidekicks_bridge.homes.transcripts import delete_old_transcripts
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.room_folder import RoomFolder


class RoomHome:
    """One agent's HOME in one room. It is changed only under `lock`, and cleaned only between two processes."""

    def __init__(self, folder: RoomFolder, agent: str) -> None:
        self.lock = anyio.Lock()
        self.is_cleaning_due = False
        """A process was using it when it was to be cleaned, so the next start does that."""
        self._home = folder.home(agent)
        self._tmp = folder.tmp(agent)

    async def note_start(self, launch: AgentLaunch, retention: float) -> None:
        """Call it before each start of a process."""
        await launch.runtime.do(self._touch, launch.runtime)
        if self.is_cleaning_due:
            with suppress(OSError):
                await self.clean(launch, retention)

    async def clean(self, launch: AgentLaunch, retention: float) -> None:
        """Delete old transcripts. Call it only while no process uses the HOME."""
        self.is_cleaning_due = False
        async with self.lock:
            await launch.runtime.do_long(self._clean, launch, time.time() - retention)

    def last_start(self, runtime: Runtime) -> float:
        """Return when a process last started here. It blocks."""
        with runtime.open(self._home.parent.parent) as agents:
            seen = agents.look(self._home.parent.name)
        return seen.st_mtime if seen else 0.0

    def _touch(self, runtime: Runtime) -> None:
        with runtime.open(self._home.parent) as folder:
            folder.touch()

    def _clean(self, launch: AgentLaunch, before: float) -> None:
        runtime = launch.runtime
        delete_old_transcripts(runtime, launch.known, self._home, before)
        if self.last_start(runtime) < before:
            _empty(runtime, self._tmp)
            if not layout_of(launch.known).transcripts:  # Nothing tells this agent's transcripts from its other files.
                _empty(runtime, self._home)


def _empty(runtime: Runtime, path: Path) -> None:
    restore_access(runtime, path)
    with runtime.open(path) as folder:
        for name in folder.names():
            remove(folder, name)
