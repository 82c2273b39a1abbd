"""Keeps a second bridge away from a file or a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidekicks_bridge.store.errors import StateError


@contextmanager
def locked(lock: Path, what: Path) -> Iterator[None]:
    """Hold a file lock, which ends with the process however that ends. Create its folder, for the owner only."""
    lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(lock, os.O_CREAT | os.O_RDWR, 0o600)) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(f"Another bridge is using {what}. Stop it, or give this one its own stateDir.") from None
        yield
