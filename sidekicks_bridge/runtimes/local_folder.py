"""Folders held by descriptor, since an agent may swap any path for a link at any moment."""

import errno
import os
import shutil
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Self

from sidekicks_bridge.runtimes.folder import Folder, not_a_folder


class LocalFolder(Folder):
    """A folder on this machine."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self.descriptors = (fd,)

    def enter(self, *names: str, make: bool = False) -> Self:
        with ExitStack() as passed:
            folder: LocalFolder = self
            for name in names:
                folder = passed.enter_context(folder._child(name, make))
            return type(self)(os.dup(folder._fd))

    def names(self) -> list[str]:
        return sorted(os.listdir(self._fd))  # noqa: PTH208 - a descriptor, not a path

    def look(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(name, dir_fd=self._fd, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def read(self, name: str, size: int) -> tuple[os.stat_result, bytes]:
        with self._open(name) as file:
            return os.fstat(file.fileno()), file.read(size)

    def create(self, name: str, data: bytes = b"") -> None:
        file = self._open_new(name)
        try:
            with file:
                file.write(data)
        except OSError:
            self.unlink(name)
            raise

    def copy(self, name: str, to: Path) -> None:
        with type(self)(os.open(to.parent, os.O_RDONLY | os.O_DIRECTORY)) as into:
            self.copy_into(name, into, to.name)

    def copy_into(self, name: str, into: Self, new_name: str) -> None:
        with self._open(name) as file:
            into.unlink(new_name)
            with into._open_new(new_name) as target:
                shutil.copyfileobj(file, target)
                target.flush()
                source = os.fstat(file.fileno())
                os.utime(target.fileno(), ns=(source.st_atime_ns, source.st_mtime_ns))

    def rename(self, name: str, into: Self, new_name: str) -> None:
        os.rename(name, new_name, src_dir_fd=self._fd, dst_dir_fd=into._fd)

    def touch(self) -> None:
        os.utime(self._fd)

    def unlink(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._fd)

    def remove_if_empty(self, name: str) -> None:
        with suppress(OSError):
            os.rmdir(name, dir_fd=self._fd)

    def delete_tree(self, name: str) -> None:
        shutil.rmtree(name, dir_fd=self._fd)

    def _child(self, name: str, make: bool) -> Self:
        if make:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=self._fd)
        try:
            return type(self)(os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self._fd))
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR):
                raise not_a_folder(name) from error
            raise

    def _open_new(self, name: str) -> BinaryIO:
        return os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=self._fd), "wb")

    def _open(self, name: str) -> BinaryIO:
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=self._fd)
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            os.close(fd)
            raise OSError(errno.EINVAL, "Not a plain file")
        return os.fdopen(fd, "rb")
