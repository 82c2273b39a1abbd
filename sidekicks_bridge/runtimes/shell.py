"""A shell inside, kept open because entering takes a hundred times as long as looking at a file."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from secrets import token_hex
from tempfile import TemporaryFile
from typing import IO

import anyio

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.exec_commands import preamble, quote
from sidekicks_bridge.runtimes.runtime import OPENING, RuntimeUnreachable, T, Ts, closed

ERRNO = 100
"""A script that exits with this plus an error's number fails with that error."""

_LIMIT = 15.0
_ENTRY_LIMIT = 30.0
_LONG_LIMIT = 600.0


class _ShellTimeout(Exception):
    pass


class PersistentShell:
    """Its methods block, and may be called from any thread. A script that fails raises `OSError`."""

    def __init__(self, place: AgentLocation, door: Sequence[str], env: Mapping[str, str]) -> None:
        self.place = place
        self._door = door
        self._env = env
        self._lock = threading.Lock()
        self._open: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._failure = (0.0, "")
        self._machine = ""
        self._threads = anyio.CapacityLimiter(8)

    async def in_thread(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        """A place that hangs holds up neither a stop nor the threads that other agents need."""
        return await anyio.to_thread.run_sync(job, *args, abandon_on_cancel=True, limiter=self._threads)

    def same_machine(self) -> str:
        """A test for other ways in, since a name may stand for several pods or hosts."""
        problem = f"{self.place.name} leads to more than one machine. Name a single one."
        test = f'[ "$(uname -n)" = {quote(self._machine)} ] || {{ echo {quote(problem)} >&2; false; }}'
        return f"{{ {test}; }}" if self._machine else ":"

    def ask(self, script: str) -> bytes:
        """What a quick script prints."""
        asked = time.monotonic()
        with self._lock:
            if self._failure[0] > asked:  # Else each caller in line would wait out the time limit again.
                raise RuntimeUnreachable(self.place, self._failure[1])
            try:
                if self._open:
                    with suppress(RuntimeUnreachable):  # It may have been cut since it was last used.
                        return self._ask(script)
                self._enter()
                return self._ask(script)
            except (RuntimeUnreachable, _ShellTimeout) as failure:
                hangs = isinstance(failure, _ShellTimeout)
                reason = (
                    failure.reason if isinstance(failure, RuntimeUnreachable) else f"{self._door[0]} gives no answer."
                )
                self._failure = (time.monotonic() + hangs * _LIMIT, reason)
                self._close(0)
                raise RuntimeUnreachable(self.place, reason) from None

    def ask_apart(self, script: str, data: bytes = b"") -> bytes:
        """For a script that takes long or reads `data`: in a shell of its own, which holds up no other."""
        with self._start(subprocess.PIPE) as process:
            try:
                output, complaint = process.communicate(preamble(script, self.same_machine()) + data, _LONG_LIMIT)
            except subprocess.TimeoutExpired:
                process.kill()
                raise RuntimeUnreachable(self.place, f"{self._door[0]} took more than {_LONG_LIMIT:g} s") from None
        if not (ending := closed(output.partition(OPENING)[2])):
            raise refusal(self.place, complaint)
        return _result(ending[1], ending[0], complaint)

    def close(self) -> None:
        with self._lock:
            self._close(1)

    def _enter(self) -> None:
        self._close(0)
        complaints = TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self._open = self._start(complaints), complaints
        self._exchange(preamble("export _nl; exec sh"), OPENING, _ENTRY_LIMIT)
        self._machine = os.fsdecode(self._ask("uname -n; :")).strip()

    def _ask(self, script: str) -> bytes:
        end = token_hex(16)
        report = f"printf '{end}%s %s{end}.' $? \"$_said\""
        line = f"{{ _said=$( ({script}) 2>&1 >&3 </dev/null); {report}; }} 3>&1\n"
        output, outcome, _ = self._exchange(os.fsencode(line), f"{end}.".encode()).split(end.encode())
        status, _, complaint = outcome.partition(b" ")
        return _result(int(status), output, complaint)

    def _start(self, stderr: int | IO[bytes]) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        try:
            return subprocess.Popen(
                self._door, 0, stdin=pipe, stdout=pipe, stderr=stderr, cwd="/", env=self._env, start_new_session=True
            )
        except OSError as error:
            reason = f"{self._door[0]} cannot be started on the bridge's machine: {error.strerror}. Install it."
            raise RuntimeUnreachable(self.place, reason) from error

    def _exchange(self, request: bytes, end: bytes, limit: float = _LIMIT) -> bytes:
        assert self._open
        process, complaints = self._open
        assert process.stdin and process.stdout
        answer, deadline = bytearray(), time.monotonic() + limit
        os.set_blocking(process.stdin.fileno(), False)
        with selectors.DefaultSelector() as waiting, suppress(BrokenPipeError, EOFError):
            waiting.register(process.stdout, selectors.EVENT_READ)
            waiting.register(process.stdin, selectors.EVENT_WRITE)
            while not answer.endswith(end):
                if not (ready := waiting.select(deadline - time.monotonic())):
                    raise _ShellTimeout
                if ready[0][0].fileobj is process.stdout:
                    answer += _read(process.stdout)
                elif not (request := request[process.stdin.write(request) or 0 :]):
                    waiting.unregister(process.stdin)
            return bytes(answer)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        complaints.seek(0)
        raise refusal(self.place, complaints.read() or bytes(answer if end == OPENING else b""))

    def _close(self, patience: float) -> None:
        if self._open:
            (process, complaints), self._open, self._machine = self._open, None, ""
            with complaints, suppress(subprocess.TimeoutExpired, PermissionError):
                try:
                    process.communicate(timeout=patience)
                finally:
                    process.kill()
                    process.wait(1)


def refusal(place: AgentLocation, complaint: bytes) -> RuntimeUnreachable:
    """In the tool's own last words."""
    lines = complaint.decode(errors="replace").strip().splitlines()[-5:]
    return RuntimeUnreachable(place, "\n".join(line[:300] for line in lines) or "The connection has closed.")


def _read(pipe: IO[bytes]) -> bytes:
    if not (data := pipe.read(65536)):
        raise EOFError
    return data


def _result(status: int, output: bytes, complaint: bytes) -> bytes:
    if not status:
        return output
    if ERRNO < status < 126:
        raise OSError(status - ERRNO, complaint.decode(errors="replace").strip() or os.strerror(status - ERRNO))
    reason = complaint.decode(errors="replace").strip().rpartition(": ")[2] or f"status {status}"
    raise OSError(next((n for n in range(1, 50) if os.strerror(n) == reason), 0), reason)
