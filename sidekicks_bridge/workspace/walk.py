"""Walks a folder without ever leaving it, even if an agent swaps its entries for links meanwhile."""

import os
import stat
from collections.abc import Generator
from dataclasses import dataclass

from sidekicks_bridge.runtimes.folder import Folder

_MAX_DEPTH = 32


@dataclass(frozen=True, slots=True)
class WalkEntry:
    """A file or folder that the walk found, with its status at that moment."""

    folder: Folder
    """The parent, which is open until the walk moves on."""
    parts: tuple[str, ...]
    seen: os.stat_result
    walked: bool
    """True for a folder whose content has been yielded already."""

    @property
    def name(self) -> str:
        return self.parts[-1]

    def is_same(self, other: os.stat_result) -> bool:
        return _version(other) == _version(self.seen)

    def is_unchanged(self) -> bool:
        now = self.folder.look(self.name)
        return now is not None and self.is_same(now)


def walk(folder: Folder, above: tuple[str, ...] = ()) -> Generator[WalkEntry, None, None]:
    """Yield every entry by name, a folder after its content. An unreadable or too deep folder is not entered."""
    for name in folder.names():
        seen = folder.look(name)
        if seen is None:
            continue
        parts = (*above, name)
        may_enter = stat.S_ISDIR(seen.st_mode) and len(parts) < _MAX_DEPTH
        inner = _entered(folder, name) if may_enter else None
        if inner:
            with inner:
                yield from walk(inner, parts)
        yield WalkEntry(folder, parts, seen, walked=inner is not None)


def _entered(folder: Folder, name: str) -> Folder | None:
    try:
        return folder.enter(name)
    except OSError:
        return None


def _version(seen: os.stat_result) -> tuple[int, ...]:
    # The change time also moves when a hard link is made or removed.
    changed = seen.st_ctime_ns if seen.st_nlink == 1 else 0
    return seen.st_dev, seen.st_ino, seen.st_size, seen.st_mtime_ns, changed
