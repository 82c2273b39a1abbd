"""A thread's inbox and outbox. The agent controls the tree, so nothing in it is trusted."""

import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.folders import HOME, folder_at, made_in_home
from sidekicks_bridge.workspace.safe_filenames import safe_names, shown_name
from sidekicks_bridge.workspace.walk import WalkEntry, walk

MAX_FILES = 20
FILES, INBOX, OUTBOX, REFUSED = "files", "inbox", "outbox", "refused"


@dataclass(frozen=True, slots=True)
class OutboxFile:
    """A file that the agent left for the thread: its content, or the problem that keeps it from being posted."""

    name: str
    data: bytes | None
    problem: Literal["", "too large", "not a plain file", "too many"] = ""


class FileExchange:
    """The inbox and outbox of one agent in one thread. Its methods block."""

    def __init__(self, runtime: Runtime, cwd: Path, key: str) -> None:
        self.runtime = runtime
        self._cwd = cwd
        self._key = key
        self._path = cwd / HOME / FILES / key
        self.outbox = self._path / OUTBOX

    def prepare(self) -> None:
        """Make the outbox, before a turn."""
        with explained("the outbox cannot be made"), self._made(OUTBOX) as outbox:
            _mark_as_used(outbox)

    def put(self, name: str, data: bytes) -> Path:
        """Save an attachment under a safe name that nothing else has."""
        with explained("the file cannot be saved"), self._made(INBOX) as inbox:
            for candidate in safe_names(name):
                with suppress(FileExistsError):
                    inbox.create(candidate, data)
                    return self._path / INBOX / candidate
        raise WorkspaceError("the inbox has no free name for the file")

    def collect(self, limit: int) -> Iterator[OutboxFile]:
        """Yield the outbox's files, by name. Each leaves the outbox only when the next is asked for.

        A delivered file is deleted, and a refused one moves to `refused`, next to the outbox. One "too many",
        which names the first file past `MAX_FILES`, stands for all the rest.
        """
        with (
            explained("the outbox cannot be read"),
            suppress(FileNotFoundError),
            folder_at(self.runtime, self.outbox) as outbox,
            closing(walk(outbox)) as entries,
        ):
            for count, entry in enumerate(entry for entry in entries if not entry.walked):
                if count == MAX_FILES:
                    yield OutboxFile(shown_name(entry.parts), None, "too many")
                    self._refuse_all(outbox)
                    return
                if found := _read(entry, limit):
                    yield found
                    self._take_out(entry, found)

    def tidy(self) -> None:
        """Delete the empty folders, after a turn."""
        with suppress(OSError), folder_at(self.runtime, self._path.parent) as files:
            _delete_matching(files, self._key, lambda entry: entry.walked)
            files.remove_if_empty(self._key)

    def _made(self, name: str) -> AbstractContextManager[Folder]:
        return made_in_home(self.runtime, self._cwd, FILES, self._key, name)

    def _take_out(self, entry: WalkEntry, found: OutboxFile) -> None:
        if not entry.is_unchanged():
            return  # The agent wrote it anew meanwhile, and that version goes with the next turn.
        if found.problem:
            self._refuse(entry.folder, entry.name)
        else:
            entry.folder.unlink(entry.name)

    def _refuse_all(self, outbox: Folder) -> None:
        _delete_matching(outbox, ".", lambda entry: entry.walked)
        for name in outbox.names():
            self._refuse(outbox, name)

    def _refuse(self, folder: Folder, name: str) -> None:
        with self._made(REFUSED) as refused, suppress(FileNotFoundError):
            free = next(candidate for candidate in safe_names(name) if not refused.look(candidate))
            folder.rename(name, refused, free)


def delete_old_files(runtime: Runtime, cwd: Path, before: float) -> None:
    """Delete what came to any thread's folders in `cwd` before that time, and old folders that this leaves empty."""

    def is_old(entry: WalkEntry) -> bool:
        # A file that an agent moves to the outbox keeps its modification time, however old.
        moved_in = not entry.walked and entry.parts[1:2] != (INBOX,)
        return (entry.seen.st_ctime if moved_in else entry.seen.st_mtime) < before

    with (
        explained("old files cannot be deleted"),
        suppress(FileNotFoundError),
        folder_at(runtime, cwd / HOME / FILES) as files,
    ):
        _delete_matching(files, ".", is_old)


def _delete_matching(parent: Folder, name: str, should_delete: Callable[[WalkEntry], bool]) -> None:
    """Delete the matching entries, as far as possible. A folder is deleted only when it is empty."""
    with parent.enter(name) as folder, closing(walk(folder)) as entries:
        for entry in filter(should_delete, entries):
            if stat.S_ISDIR(entry.seen.st_mode):
                entry.folder.remove_if_empty(entry.name)
            else:
                with suppress(PermissionError):
                    entry.folder.unlink(entry.name)


def _mark_as_used(outbox: Folder) -> None:
    """Keep retention from deleting the empty outbox of a running turn."""
    with suppress(PermissionError):
        outbox.touch()


def _read(entry: WalkEntry, limit: int) -> OutboxFile | None:
    """Read a file of the outbox. Return None if it is changing, so that it waits for the next turn."""
    name, seen = shown_name(entry.parts), entry.seen
    if not stat.S_ISREG(seen.st_mode) or seen.st_nlink != 1:
        return OutboxFile(name, None, "not a plain file")
    if seen.st_size > limit:
        return OutboxFile(name, None, "too large")
    try:
        opened, data = entry.folder.read(entry.name, seen.st_size)
    except OSError:
        return OutboxFile(name, None, "not a plain file") if entry.is_unchanged() else None
    return OutboxFile(name, data) if entry.is_same(opened) and entry.is_unchanged() else None
