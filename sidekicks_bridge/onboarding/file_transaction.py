"""Changes to files that are made together, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sidekicks_bridge.config.paths import is_folder, real
from sidekicks_bridge.store.atomic_write import new_file

DEFAULT_WORKSPACE = "sidekicks-work"


class FileTransaction:
    """Creates and replaces files, and records how to undo each change."""

    def __init__(self, undo: ExitStack) -> None:
        self._undo = undo

    def make_folder(self, path: Path, mode: int = 0o777) -> None:
        if not is_folder(path):
            self.make_folder(path.parent)
            path.mkdir(mode)
            self._undo.callback(_remove_if_empty, path)

    def create(self, path: Path, text: str, mode: int = 0o666) -> None:
        """Create a file. Fail rather than replace an existing file or follow a link."""
        self.make_folder(path.parent)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            self._undo.callback(path.unlink)
            file.write(text.encode())

    def replace(self, path: Path, content: bytes) -> None:
        before = path.read_bytes()
        _replace_atomically(real(path), content)
        self._undo.callback(_replace_atomically, real(path), before)


@contextmanager
def file_transaction() -> Iterator[FileTransaction]:
    """Yield a transaction whose changes are undone on any exception, Ctrl-C included."""
    with ExitStack() as undo:
        yield FileTransaction(undo)
        undo.pop_all()


def _replace_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a reader or a kill finds the old or the new. Keep its mode and owner."""
    with new_file(path, replace=True) as draft:
        draft.write_bytes(content)
        status = path.stat()
        os.chown(draft, status.st_uid, status.st_gid)
        shutil.copymode(path, draft)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
