"""Runs shell scripts in another place. One shell is kept open, since entering takes far longer than a script."""

import os
import selectors
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import IO

import anyio
from anyio.from_thread import start_blocking_portal

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.exec_commands import preamble, quote
from sidekicks_bridge.runtimes.process_tree import LocalProcessTree
from sidekicks_bridge.runtimes.run import CommandLimits, run_for_output
from sidekicks_bridge.runtimes.runtime import OPENING, ProcessSpec, RuntimeUnreachable, T, Ts

_ERRNO_BASE = 100
_FIRST_SHELL_STATUS = 126
_SCRIPT_LIMIT = 15.0
_ENTRY_LIMIT = 30.0
_LONG_LIMITS = CommandLimits(size=sys.maxsize, time=600.0)


def fail_with(number: int) -> str:
    """Return the shell command by which a script raises the `OSError` of this number."""
    return f"exit {_ERRNO_BASE + number}"


class _ShellTimeout(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _OpenShell:
    process: subprocess.Popen[bytes]
    stderr: IO[bytes]


class PersistentShell:
    """A shell in another place. Its methods block, and may be called from any thread.

    A script that fails raises `OSError`. A place that cannot be entered raises `RuntimeUnreachable`.
    """

    def __init__(self, place: AgentLocation, exec_command: Sequence[str], env: Mapping[str, str]) -> None:
        self.place = place
        self._exec_command = exec_command
        self._tool = exec_command[0]
        self._env = env
        self._lock = threading.Lock()
        self._open: _OpenShell | None = None
        self._failure = ""
        self._failed_until = 0.0
        self._machine = ""
        self._threads = anyio.CapacityLimiter(8)

    async def in_thread(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        """Run a job in one of this place's threads, so that a hang holds up neither a stop nor other agents."""
        return await anyio.to_thread.run_sync(job, *args, abandon_on_cancel=True, limiter=self._threads)

    def spec_for(self, script: str, setup: str = ":") -> ProcessSpec:
        """Return the process that enters the place anew, and runs `script` if `setup` succeeds."""
        line = preamble(script, f"{self._same_machine_test()} && {setup}")
        return ProcessSpec(self._exec_command, Path("/"), self._env, line)

    def run_script(self, script: str) -> bytes:
        """Run a quick script in the open shell, and return what it prints."""
        called = time.monotonic()
        with self._lock:
            if called < self._failed_until:  # Otherwise each caller in line would wait out the time limit again.
                raise RuntimeUnreachable(self.place, self._failure)
            try:
                return self._run_or_reconnect(script)
            except RuntimeUnreachable as failure:
                self._failure = failure.reason
                self._failed_until = time.monotonic()
            except _ShellTimeout:
                self._failure = f"{self._tool} gives no answer."
                self._failed_until = time.monotonic() + _SCRIPT_LIMIT
            self._close(0)
            raise RuntimeUnreachable(self.place, self._failure)

    def run_long_script(self, script: str, stdin: bytes = b"") -> bytes:
        """Run a script that takes long or reads `stdin`, in a shell of its own, and return what it prints."""
        tree_of = partial(LocalProcessTree, None)
        job = partial(run_for_output, self.place, self.spec_for(script), tree_of, _LONG_LIMITS, stdin=stdin)
        try:
            with start_blocking_portal() as portal:
                output = portal.call(job)
        except TimeoutError:
            raise RuntimeUnreachable(self.place, f"{self._tool} took more than {_LONG_LIMITS.time:g} s") from None
        except OSError as error:
            raise self._tool_missing(error) from error
        _raise_for_status(output.status, output.complaint)
        return output.data

    def close(self) -> None:
        with self._lock:
            self._close(1)

    def _same_machine_test(self) -> str:
        """Return a test that fails on another machine than the open shell's: a name may stand for several pods."""
        if not self._machine:
            return ":"
        problem = f"{self.place.name} leads to more than one machine. Name a single one."
        return f'{{ [ "$(uname -n)" = {quote(self._machine)} ] || {{ echo {quote(problem)} >&2; false; }}; }}'

    def _run_or_reconnect(self, script: str) -> bytes:
        if self._open:
            with suppress(RuntimeUnreachable):  # The connection may have been cut since it was last used.
                return self._run(script)
        self._connect()
        return self._run(script)

    def _connect(self) -> None:
        self._close(0)
        stderr = TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        try:
            process = subprocess.Popen(
                self._exec_command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd="/",
                env=self._env,
                start_new_session=True,
            )
        except OSError as error:
            stderr.close()
            raise self._tool_missing(error) from error
        self._open = _OpenShell(process, stderr)
        self._exchange(preamble("export _nl; exec sh"), OPENING, _ENTRY_LIMIT)
        self._machine = os.fsdecode(self._run("uname -n; :")).strip()

    def _tool_missing(self, error: OSError) -> RuntimeUnreachable:
        reason = f"{self._tool} cannot be started on the bridge's machine: {error.strerror}. Install it."
        return RuntimeUnreachable(self.place, reason)

    def _run(self, script: str) -> bytes:
        separator = token_hex(16)
        report = f"printf '{separator}%s %s{separator}.' $? \"$_stderr\""
        line = f"{{ _stderr=$( ({script}) 2>&1 >&3 </dev/null); {report}; }} 3>&1\n"
        answer = self._exchange(os.fsencode(line), f"{separator}.".encode(), _SCRIPT_LIMIT)
        output, outcome, _ = answer.split(separator.encode())
        status, _, stderr = outcome.partition(b" ")
        _raise_for_status(int(status), stderr.decode(errors="replace"))
        return output

    def _exchange(self, request: bytes, end: bytes, limit: float) -> bytes:
        """Write a request to the open shell while reading its answer, up to `end`."""
        assert self._open
        process = self._open.process
        assert process.stdin and process.stdout
        answer = bytearray()
        deadline = time.monotonic() + limit
        os.set_blocking(process.stdin.fileno(), False)
        with selectors.DefaultSelector() as selector, suppress(BrokenPipeError, EOFError):
            selector.register(process.stdout, selectors.EVENT_READ)
            selector.register(process.stdin, selectors.EVENT_WRITE)
            while not answer.endswith(end):
                ready = selector.select(deadline - time.monotonic())
                if not ready:
                    raise _ShellTimeout
                if ready[0][0].fileobj is process.stdout:
                    answer += _read(process.stdout)
                    continue
                written = process.stdin.write(request) or 0
                request = request[written:]
                if not request:
                    selector.unregister(process.stdin)
            return bytes(answer)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        self._open.stderr.seek(0)
        printed_on_entry = bytes(answer) if end == OPENING else b""
        raise RuntimeUnreachable.from_stderr(self.place, self._open.stderr.read() or printed_on_entry)

    def _close(self, grace: float) -> None:
        shell = self._open
        if not shell:
            return
        self._open = None
        self._machine = ""
        with shell.stderr, suppress(subprocess.TimeoutExpired, PermissionError):
            try:
                shell.process.communicate(timeout=grace)
            finally:
                shell.process.kill()
                shell.process.wait(1)


def _read(pipe: IO[bytes]) -> bytes:
    data = pipe.read(65536)
    if not data:
        raise EOFError
    return data


def _raise_for_status(status: int, stderr: str) -> None:
    if not status:
        return
    if _ERRNO_BASE < status < _FIRST_SHELL_STATUS:
        number = status - _ERRNO_BASE
        raise OSError(number, stderr.strip() or os.strerror(number))
    reason = stderr.strip().rpartition(": ")[2] or f"status {status}"
    number = next((number for number in range(1, 50) if os.strerror(number) == reason), 0)
    raise OSError(number, reason)
