"""A folder in the place where an agent runs."""

import errno
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Self


class Folder(ABC):
    """An open folder. Every `name` is one component. Methods follow no link, block, and fail with `OSError`."""

    descriptors: tuple[int, ...] = ()
    """The descriptors that a child process must inherit to share a lock on the folder."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)

    @abstractmethod
    def enter(self, *names: str, make: bool = False) -> Self:
        """Open a folder below this one. With `make`, create those that are missing."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the names of the entries, sorted."""

    @abstractmethod
    def look(self, name: str) -> os.stat_result | None:
        """Return an entry's status, or None if it is missing."""

    @abstractmethod
    def read(self, name: str, size: int) -> tuple[os.stat_result, bytes]:
        """Return a regular file's status and its first bytes. A FIFO is refused rather than waited for."""

    @abstractmethod
    def create(self, name: str, data: bytes = b"") -> None:
        """Write a new file. Whatever has the name already, a link included, raises FileExistsError."""

    @abstractmethod
    def copy(self, name: str, to: Path) -> None:
        """Copy a regular file, with its time of modification."""

    @abstractmethod
    def copy_into(self, name: str, into: Self, new_name: str) -> None:
        """Like `copy`, to a folder that is already open. A link there is replaced, not followed."""

    @abstractmethod
    def rename(self, name: str, into: Self, new_name: str) -> None: ...

    @abstractmethod
    def touch(self) -> None: ...

    @abstractmethod
    def unlink(self, name: str) -> None:
        """Delete a file or a link, if it exists."""

    @abstractmethod
    def remove_if_empty(self, name: str) -> None: ...

    @abstractmethod
    def delete_tree(self, name: str) -> None: ...

    def line(self, name: str) -> str:
        """Return the text of a one-line file, or nothing if it cannot be read."""
        with suppress(OSError):
            return os.fsdecode(self.read(name, 4096)[1]).strip()
        return ""


def not_a_folder(name: str) -> OSError:
    return OSError(errno.ENOTDIR, f"{name} is a link or a file where a folder should be")
