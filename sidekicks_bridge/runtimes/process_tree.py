"""Finds and ends all the processes that an agent started."""

import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress

import anyio
import psutil
import structlog

from sidekicks_bridge.config.location import LAUNCHERS

MARKER = "SIDEKICKS_PROCESS"
"""The variable by which a tool that left the agent's process group and lost its parent is still found."""

_DROP_VARIABLES = {*LAUNCHERS, "ssh", "kubectl", "sudo", "doas"}

log = structlog.get_logger()


class ProcessTree(ABC):
    """The processes of one command: those with its marker, in its session, or with a parent that is a member."""

    @abstractmethod
    async def look(self) -> Collection[int]:
        """Record and return the members' ids. An unmarked child can be found only while its parent lives."""

    @abstractmethod
    async def memory(self) -> int:
        """Return the resident bytes, with shared pages counted for each process."""

    @abstractmethod
    async def programs(self) -> list[tuple[str, bool]]:
        """Return the name of each program that the command has started, and whether it has the marker."""

    @abstractmethod
    async def _signal(self, number: signal.Signals) -> None: ...

    @abstractmethod
    async def _any_alive(self) -> bool: ...

    async def got_variables(self) -> bool:
        """Return False if the agent runs behind something that does not pass its variables on."""
        programs = await self.programs()
        return bool(programs) and all(marked and name not in _DROP_VARIABLES for name, marked in programs)

    async def end(self) -> None:
        """Send SIGTERM, then SIGKILL. Search again each time, for processes that were started meanwhile."""
        for attempt in range(5):
            pids = await self.look()
            if not pids:
                return
            await self._signal(signal.SIGKILL if attempt else signal.SIGTERM)
            with anyio.move_on_after(2):
                while await self._any_alive():  # noqa: ASYNC110 - they are not our children to wait for
                    await anyio.sleep(0.02)
        log.error("processes outlived their agent", pids=list(pids))


class LocalProcessTree(ProcessTree):
    """A process tree on this machine."""

    def __init__(self, marker: str | None, root: int | None = None, *, variable: str = MARKER) -> None:
        """`root` leads its own session. It is not known for a tree that an earlier bridge left behind."""
        self._marker = marker
        self._variable = variable
        self._sessions = {root} if root else set()
        self._members: set[psutil.Process] = set()

    async def look(self) -> Collection[int]:
        await anyio.to_thread.run_sync(self._find_members)
        return [process.pid for process in self._members]

    async def memory(self) -> int:
        await self.look()
        return sum(map(_resident, self._members))

    async def programs(self) -> list[tuple[str, bool]]:
        await self.look()
        seen = [(_name(process), self._is_marked(process), process) for process in self._members]
        return [(name, marked) for name, marked, process in seen if _alive(process)]

    async def _signal(self, number: signal.Signals) -> None:
        for process in self._members:
            with suppress(psutil.Error):
                process.send_signal(number)

    async def _any_alive(self) -> bool:
        return any(map(_alive, self._members))

    def _find_members(self) -> None:
        members = set(filter(_alive, self._members))
        members.update(process for process in psutil.process_iter() if self._belongs(process))
        for process in list(members):
            with suppress(psutil.Error):
                members.update(process.children(recursive=True))
        self._members = set(filter(_alive, members))

    def _belongs(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in self._sessions:
                return True
        return self._is_marked(process)

    def _is_marked(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            if self._marker and process.uids().real == os.getuid():
                return process.environ().get(self._variable) == self._marker
        return False


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _name(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return process.name()
    return ""


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0
