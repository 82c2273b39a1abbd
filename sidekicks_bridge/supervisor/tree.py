"""Finds and ends all the processes that an agent started."""

import os
from contextlib import suppress

import anyio
import psutil
import structlog

MARKER = "SIDEKICKS_PROCESS"
"""The variable by which a tool that left the agent's process group and lost its parent is still found."""

log = structlog.get_logger()


class Tree:
    def __init__(self, marker: str, root: int | None = None) -> None:
        """`root` leads its own session. It is not known for a tree that an earlier bridge left behind."""
        self._marker = marker
        self._sessions = {root} if root else set()
        self._members: set[psutil.Process] = set()

    async def look(self) -> None:
        """Note who belongs now: a child that has cleared its environment is lost once its parent has gone."""
        await anyio.to_thread.run_sync(self._look)

    async def memory(self) -> int:
        await self.look()
        return sum(map(_resident, self._members))

    async def end(self) -> None:
        """Terminate, then kill. Looks again each time, for what was started meanwhile."""
        for attempt in range(5):
            await self.look()
            if not self._members:
                return
            for process in self._members:
                with suppress(psutil.Error):
                    process.kill() if attempt else process.terminate()
            with anyio.move_on_after(2):
                while any(map(_alive, self._members)):  # noqa: ASYNC110 - they are not our children to wait for
                    await anyio.sleep(0.02)
        log.error("processes outlived their agent", pids=[process.pid for process in self._members])

    def _look(self) -> None:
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
            return process.uids().real == os.getuid() and process.environ().get(MARKER) == self._marker
        return False


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
