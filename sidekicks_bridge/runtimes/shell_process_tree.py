"""An agent's processes in another place, as `/proc` shows them there."""

import re
import signal
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sidekicks_bridge.runtimes.exec_commands import quote
from sidekicks_bridge.runtimes.process_tree import MARKER, ProcessTree
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.runtimes.shell import PersistentShell

_MARKED = re.compile(rb"^/proc/(\d+)/environ$", re.MULTILINE)
_STAT = re.compile(rb"^(\d+) \((.*)\) ([A-Y](?: -?\d+){22,})$", re.MULTILINE)
"""A line of /proc/PID/stat, unless it is a zombie's. A name may hold spaces and brackets."""


@dataclass(frozen=True, slots=True)
class _ProcessStat:
    name: str
    parent: int
    session: int
    start_time: int
    pages: int


class ShellProcessTree(ProcessTree):
    """A process tree in another place. Ending the `docker exec` or `ssh` that leads to it does not end it."""

    def __init__(self, shell: PersistentShell, marker: str, launcher: ProcessTree, *, own_sessions: bool) -> None:
        """With `own_sessions`, whatever has the marker is in a session that the bridge began, whoever leads it."""
        self._own_sessions = own_sessions
        self._programs: dict[int, tuple[str, bool]] = {}
        self._shell = shell
        self._marker = marker
        self._launcher = launcher
        self._sessions: set[int] = set()
        self._members: dict[int, _ProcessStat] = {}

    async def look(self) -> Collection[int]:
        marked = f"grep -lsF {quote(f'{MARKER}={self._marker}')} /proc/[0-9]*/environ"
        listing = await self._run(f"{marked}; cat /proc/[0-9]*/stat; :")
        self._update_members({int(pid) for pid in _MARKED.findall(listing)}, _processes(listing))
        return self._members.keys()

    async def memory(self) -> int:
        await self.look()
        page = int(await self._run("getconf PAGESIZE || echo 4096"))
        return page * sum(process.pages for process in self._members.values())

    async def programs(self) -> list[tuple[str, bool]]:
        """Search twice, since a process that starts between the two steps of a search seems to lack the marker."""
        await self.look()
        before = self._programs
        await self.look()
        return [program for pid, program in self._programs.items() if pid in before]

    async def end(self) -> None:
        try:
            await super().end()
        finally:
            await self._launcher.end()

    async def _signal(self, number: signal.Signals) -> None:
        await self._run(f"kill -s {number.name.removeprefix('SIG')} {' '.join(map(str, self._members))}; :")

    async def _any_alive(self) -> bool:
        files = " ".join(f"/proc/{pid}/stat" for pid in self._members)
        return bool(_processes(await self._run(f"cat {files}; :")))

    async def _run(self, script: str) -> bytes:
        try:
            return await self._shell.in_thread(self._shell.run_script, script)
        except OSError as error:  # As when the place is out of memory or processes.
            raise RuntimeUnreachable(self._shell.place, f"Its processes cannot be listed: {error.strerror}") from error

    def _update_members(self, marked: set[int], now: dict[int, _ProcessStat]) -> None:
        # A number may have gone to a new process, as when the container has restarted.
        known = {pid for pid, old in self._members.items() if pid in now and now[pid].start_time == old.start_time}
        found = known | (marked & now.keys())
        self._sessions = {pid for pid in self._sessions if pid not in now} if known else set()
        self._sessions |= {now[pid].session for pid in found if self._own_sessions or now[pid].session == pid}
        self._programs = {pid: (now[pid].name, pid in marked) for pid in _with_descendants(marked & now.keys(), now)}
        found |= {pid for pid, process in now.items() if process.session in self._sessions}
        self._members = {pid: now[pid] for pid in _with_descendants(found, now)}


def _with_descendants(pids: set[int], processes: dict[int, _ProcessStat]) -> list[int]:
    children = defaultdict(list)
    for pid, process in processes.items():
        children[process.parent].append(pid)
    family = list(pids)
    for pid in family:
        family += children.pop(pid, ())
    return family


def _processes(listing: bytes) -> dict[int, _ProcessStat]:
    processes = {}
    for pid, name, rest in _STAT.findall(listing):
        parent, session, start_time, pages = (int(rest.split()[at]) for at in (1, 3, 19, 21))
        processes[int(pid)] = _ProcessStat(name.decode(errors="replace"), parent, session, start_time, pages)
    return processes
