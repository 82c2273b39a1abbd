"""Runs the command line in its arguments on a new pseudo-terminal, and relays that over stdin and stdout.

It is passed as text to the Python of the place where an agent runs, so it needs only the library of Python 3.9.
Stdout is the terminal's output. Stdin is a series of frames: a kind, a length and that many bytes.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios

HEADER = struct.Struct("!cH")
KEYS, SIZE = b"k", b"s"
"""A frame holds what was typed, or the window's rows and columns. The first is a size."""
WINDOW = struct.Struct("!HH")

_NOT_STARTED = 127


def main(argv: list[str]) -> int:
    master, slave = os.openpty()
    with contextlib.suppress(PermissionError):  # It leads a session already.
        os.setsid()
    fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):  # Unlike ignoring them, this is not inherited.
        signal.signal(number, lambda *_: None)
    _next_keys(master)
    try:
        child = subprocess.Popen(argv, stdin=slave, stdout=slave, stderr=slave)
    except OSError as error:
        print(f"{argv[0]} cannot be started: {error.strerror}\r")
        return _NOT_STARTED
    os.close(slave)
    os.set_blocking(master, False)
    with contextlib.suppress(OSError, EOFError):  # Nothing has the terminal open any more, or the person has gone.
        _relay(master, child)
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(1)
    return max(child.returncode or 0, 0)


def _relay(master: int, child: subprocess.Popen[bytes]) -> None:
    keys = b""
    while True:
        # Ctrl-C also reaches bubblewrap, and ends it, though the program inside may go on.
        has_ended = child.poll() not in (None, -signal.SIGINT)
        readable, writable, _ = select.select([master] if keys else [master, 0], [master] if keys else [], [], 0.1)
        if master in readable:
            output = os.read(master, 65536)
            if not output:
                return
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
        if has_ended and master not in readable:
            return
        if writable:
            keys = keys[os.write(master, keys) :]
        elif 0 in readable:
            keys = _next_keys(master)


def _next_keys(master: int) -> bytes:
    """Read a frame. Return its keys, or resize the terminal."""
    kind, length = HEADER.unpack(_read(HEADER.size))
    data = _read(length)
    if kind == KEYS:
        return data
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", *WINDOW.unpack(data), 0, 0))
    return b""


def _read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = os.read(0, size - len(data))
        if not more:
            raise EOFError
        data += more
    return data


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
