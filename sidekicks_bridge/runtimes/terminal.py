"""Lets the person at this terminal use a program that runs in a runtime.

The program gets a pseudo-terminal of its own, in its place. It never holds the person's, so that nothing which it
leaves running can read what is typed later.
"""

import inspect
import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import anyio

from sidekicks_bridge.errors import first_of
from sidekicks_bridge.runtimes import pty_relay
from sidekicks_bridge.runtimes.child import ChildProcess
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.runtime import MARKS, ProcessSpec
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime

_STDIN, _STDOUT = 0, 1
_EXIT_GRACE = 3.0


class LocalTerminalRuntime(LocalRuntime):
    """Starts each command on a pseudo-terminal, for `use_terminal`."""

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        return super().command(_on_terminal(sys.executable, argv), cwd, variables)


class ShellTerminalRuntime(ShellRuntime):
    """The same in another place, which needs `python3`."""

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        return super().command(_on_terminal("python3", argv), cwd, variables)


async def use_terminal(child: ChildProcess) -> None:
    """Connect this terminal to a child of such a runtime, until either ends. Then end all that the child started."""
    try:
        _send_size(child)
        with _raw_mode():
            await first_of(partial(_show, child), partial(_send_keys, child), partial(_follow_signals, child))
    finally:
        with anyio.CancelScope(shield=True):
            await child.end(_EXIT_GRACE)


def _on_terminal(python: str, argv: Sequence[str]) -> list[str]:
    return [python, "-I", "-S", "-c", inspect.getsource(pty_relay), *argv]


@contextmanager
def _raw_mode() -> Iterator[None]:
    before = termios.tcgetattr(_STDIN)
    tty.setraw(_STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        with suppress(termios.error):  # The window has been closed.
            # This drops unread input, such as the terminal's answers to the program, which a shell would run.
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, before)


async def _show(child: ChildProcess) -> None:
    with suppress(OSError):
        while output := await child.stdout.read(65536):
            sys.stdout.buffer.write(MARKS.sub(b"", output))
            sys.stdout.buffer.flush()


async def _send_keys(child: ChildProcess) -> None:
    with suppress(OSError):
        while True:
            await anyio.wait_readable(_STDIN)
            keys = os.read(_STDIN, 4096)
            if not keys:
                return
            _send(child, pty_relay.KEYS, keys)


async def _follow_signals(child: ChildProcess) -> None:
    with anyio.open_signal_receiver(signal.SIGWINCH, signal.SIGHUP, signal.SIGTERM) as signals:
        async for number in signals:
            if number != signal.SIGWINCH:
                return
            _send_size(child)


def _send_size(child: ChildProcess) -> None:
    columns, rows = os.get_terminal_size(_STDOUT)
    _send(child, pty_relay.SIZE, pty_relay.WINDOW.pack(rows, columns))


def _send(child: ChildProcess, kind: bytes, data: bytes) -> None:
    child.stdin.write(pty_relay.HEADER.pack(kind, len(data)) + data)
