"""Keeps turns out of a checkout while the bridge commits there, or while a person has its thread in a terminal."""

import fcntl
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from enum import Enum, auto
from pathlib import Path

import anyio

_POLL = 0.05
_TERMINAL = b"terminal"


class LockHolder(Enum):
    """Turns share a lock, since the supervisor orders them. The others have it alone."""

    TURN = auto()
    BRIDGE = auto()
    TERMINAL = auto()


class CheckoutLock:
    """A lock on a file in the state folder, so that it holds between processes and ends with the one that has it."""

    def __init__(self, state_dir: Path, name: str) -> None:
        self._path = state_dir / "locks" / name

    @asynccontextmanager
    async def held_by(self, holder: LockHolder, on_wait: Callable[[bool], None] | None = None) -> AsyncIterator[None]:
        """Wait for the lock. `on_wait` is told whether a terminal has it, whenever that changes during the wait."""
        told = None
        while (descriptor := self._try(fcntl.LOCK_SH if holder is LockHolder.TURN else fcntl.LOCK_EX)) is None:
            in_terminal = self._names_terminal()
            if on_wait and in_terminal != told:
                on_wait(told := in_terminal)
            await anyio.sleep(_POLL * 5 if in_terminal else _POLL)
        try:
            os.ftruncate(descriptor, 0)  # A terminal that was killed has left its word.
            if holder is LockHolder.TERMINAL:
                os.write(descriptor, _TERMINAL)
            yield
        finally:
            self._release(descriptor)

    def is_held(self) -> bool:
        descriptor = self._try(fcntl.LOCK_EX)
        if descriptor is not None:
            self._release(descriptor)
        return descriptor is None

    def is_in_terminal(self) -> bool:
        return self._names_terminal() and self.is_held()

    def _names_terminal(self) -> bool:
        with suppress(FileNotFoundError):
            return self._path.read_bytes() == _TERMINAL
        return False

    def _try(self, operation: int) -> int | None:
        self._path.parent.mkdir(exist_ok=True)
        while True:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            if not _lock(descriptor, operation):
                os.close(descriptor)
                return None
            if os.fstat(descriptor).st_nlink:  # Else its last holder has deleted it just now.
                return descriptor
            os.close(descriptor)

    def _release(self, descriptor: int) -> None:
        """The last holder deletes the file, so that none piles up."""
        if _lock(descriptor, fcntl.LOCK_EX) and os.fstat(descriptor).st_nlink:
            self._path.unlink(missing_ok=True)
        os.close(descriptor)


def _lock(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
