"""Folders held by descriptor, since an agent may swap any path for a link at any moment."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sidekicks_bridge.workspace.errors import WorkspaceError

HOME = ".sidekicks"


class Folder:
    """An open folder. Every `name` is one component, and no method follows a link."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    def __enter__(self) -> "Folder":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    @classmethod
    def at(cls, path: Path) -> "Folder":
        """The operator's part of `path` may hold links. What lies in `.sidekicks`, as a worktree does, may not."""
        trusted = path.parts.index(HOME) if HOME in path.parts else len(path.parts)
        with cls(os.open(Path(*path.parts[:trusted]), os.O_RDONLY | os.O_DIRECTORY)) as base:
            return base.enter(*path.parts[trusted:])

    def enter(self, *names: str, make: bool = False) -> "Folder":
        with ExitStack() as passed:
            folder = self
            for name in names:
                folder = passed.enter_context(folder._child(name, make))
            return Folder(os.dup(folder.fd))

    def _child(self, name: str, make: bool) -> "Folder":
        if make:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=self.fd)
        try:
            return Folder(os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self.fd))
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR):
                raise WorkspaceError(f"{name} is a link or a file where a folder should be") from error
            raise

    def names(self) -> list[str]:
        return sorted(os.listdir(self.fd))  # noqa: PTH208 - a descriptor, not a path

    def look(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(name, dir_fd=self.fd, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def open(self, name: str) -> BinaryIO:
        """Open a regular file to read. A FIFO is refused rather than waited for."""
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=self.fd)
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            os.close(fd)
            raise OSError(errno.EINVAL, "Not a plain file")
        return os.fdopen(fd, "rb")

    def line(self, name: str) -> str:
        """What a one-line file says, or nothing if it cannot be read."""
        with suppress(OSError), self.open(name) as file:
            return os.fsdecode(file.read(4096)).strip()
        return ""

    def create(self, name: str, data: bytes = b"") -> None:
        """Write a new file. Whatever has the name already, a link included, raises FileExistsError."""
        fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=self.fd)
        try:
            with os.fdopen(fd, "wb") as file:
                file.write(data)
        except OSError:
            self.unlink(name)
            raise

    def unlink(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self.fd)

    def remove_if_empty(self, name: str) -> None:
        with suppress(OSError):
            os.rmdir(name, dir_fd=self.fd)


@contextmanager
def made_in_home(cwd: Path, *names: str) -> Iterator[Folder]:
    """Make and open a folder in `cwd/.sidekicks`, which git is told to ignore."""
    with Folder.at(cwd) as base, base.enter(HOME, make=True) as home:
        _hide(home)
        with home.enter(*names, make=True) as folder:
            yield folder


def _hide(home: Folder) -> None:
    seen = home.look(".gitignore")
    if seen and stat.S_ISREG(seen.st_mode) and seen.st_size:
        return
    if seen:
        home.unlink(".gitignore")
    with suppress(FileExistsError):
        home.create(".gitignore", b"*\n")
