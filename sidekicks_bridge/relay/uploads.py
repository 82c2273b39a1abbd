"""Keeps a copy of each file until it is posted."""

import errno
import mimetypes
import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.chat.outgoing import Upload
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.space import has_room_for


class UploadFolder:
    """Holds masked copies that only the bridge can read, each named after its post."""

    def __init__(self, path: Path, mask: Masker) -> None:
        self._path = path
        self._mask = mask

    def add(self, post_id: str, name: str, data: bytes) -> Upload:
        """Raise `OSError`, and keep nothing, if the file would not leave room for the state."""
        self._path.mkdir(mode=0o700, exist_ok=True)
        if not has_room_for(self._path, len(data)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        try:
            with open(self._path / post_id, "wb", opener=partial(os.open, mode=0o600)) as copy:
                copy.write(self._mask.in_file(data))
        except OSError:
            self.remove(post_id)
            raise
        mime = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return Upload(self._mask(well_formed(name)), mime, str(self._path / post_id))

    def remove(self, post_id: str) -> None:
        (self._path / post_id).unlink(missing_ok=True)

    def keep_only(self, post_ids: Collection[str]) -> None:
        for copy in self._path.glob("*"):
            if copy.name not in post_ids:
                copy.unlink()
