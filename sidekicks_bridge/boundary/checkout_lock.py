"""Keeps turns out of a checkout while the bridge commits there, or while a person has its thread in a terminal."""

import fcntl
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import Enum, auto
from functools import cache
from hashlib import sha256
from pathlib import Path

import anyio

_POLL = 0.05


class LockHolder(Enum):
    """Who holds a checkout's lock. Turns share it, since the supervisor orders them; any other holder has it alone."""

    TURN = auto()
    BRIDGE = auto()
    TERMINAL = auto()


_holders: dict[tuple[Path, int], list[LockHolder]] = {}
"""Those in this process, which the kernel counts as one."""


class CheckoutLock:
    """A lock that holds between processes, and ends with the one that has it.

    Each name has two bytes of one file: every holder locks the first, and a terminal the second too. So any number of
    waiting turns need one descriptor.
    """

    def __init__(self, state_dir: Path, name: str) -> None:
        self._path = state_dir / "checkouts.lock"
        self._offset = 2 * int(sha256(name.encode()).hexdigest()[:14], 16)
        self._key = (self._path, self._offset)

    @asynccontextmanager
    async def held_by(self, holder: LockHolder, on_wait: Callable[[bool], None] | None = None) -> AsyncIterator[None]:
        """Wait for the lock. `on_wait` is told whether a terminal has it, whenever that changes during the wait."""
        told = None
        while not self._take(holder):
            in_terminal = self.is_in_terminal()
            if on_wait and in_terminal != told:
                told = in_terminal
                on_wait(in_terminal)
            await anyio.sleep(_POLL * 5 if in_terminal else _POLL)
        try:
            yield
        finally:
            _holders[self._key].remove(holder)
            if not _holders[self._key]:
                del _holders[self._key]
                self._lock(fcntl.LOCK_UN, 0, 2)

    def is_held(self) -> bool:
        return self._key in _holders or self.is_in_terminal()

    def is_in_terminal(self) -> bool:
        """Return whether another process has it for a terminal."""
        if self._key in _holders:
            return False
        return not (self._lock(fcntl.LOCK_SH, 1, 1) and self._lock(fcntl.LOCK_UN, 1, 1))

    def _take(self, holder: LockHolder) -> bool:
        if others := _holders.get(self._key):
            is_free = holder is LockHolder.TURN and others[0] is LockHolder.TURN
        else:
            is_free = self._lock(fcntl.LOCK_EX, 0, 2 if holder is LockHolder.TERMINAL else 1)
        if is_free:
            _holders.setdefault(self._key, []).append(holder)
        return is_free

    def _lock(self, operation: int, start: int, length: int) -> bool:
        descriptor = _descriptor(self._path)
        try:
            flags = operation if operation == fcntl.LOCK_UN else operation | fcntl.LOCK_NB
            fcntl.lockf(descriptor, flags, length, self._offset + start)
        except (BlockingIOError, PermissionError):
            return False
        return True


@cache
def _descriptor(path: Path) -> int:
    """It is never closed, since closing any descriptor of the file would drop all of this process's locks."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
