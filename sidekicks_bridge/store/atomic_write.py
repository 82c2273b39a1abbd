"""Writes a file that is whole or absent, also after a power cut, and that only its owner can read."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

UNFINISHED = ".unfinished-"


@contextmanager
def new_file(path: Path, *, replace: bool) -> Iterator[Path]:
    """Yield an empty temporary file to fill, then flush it and rename it to `path`."""
    with TemporaryDirectory(prefix=UNFINISHED, dir=path.parent) as folder:
        draft = Path(folder) / "file"
        draft.touch(mode=0o600)
        yield draft
        flush(draft)
        if not replace and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        draft.replace(path)
    flush(path.parent)


def flush(path: Path) -> None:
    """Write a file or a folder through to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
