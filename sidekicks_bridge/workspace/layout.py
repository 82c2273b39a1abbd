"""Finds checkouts and threads' worktrees, and reads and writes their marks, without running git."""

import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import HOME, folder_at, is_room_checkout, made_in_home, read_text, replace_file

WORKTREES = "worktrees"

Mark = Literal["partial", "ready", "setup"]
"""A file next to the worktree, named `KEY.MARK`.

`partial`: the folder is being made or removed, and holds no work. Only this lets a folder be deleted unchecked,
so that losing the marks, as to `git clean`, loses nothing else.
`ready`: it has been given out, last at the file's time. It holds the names of the setups that have finished.
`setup`: it holds the ignored folders that a setup made, which can be deleted with the worktree.
"""

_ENTRY = re.compile(r"([\w-]+)(?:\.partial|\.ready|\.setup)?")


@dataclass(frozen=True, slots=True)
class Worktree:
    """A thread's worktree, which may not exist. Its methods block."""

    runtime: Runtime
    top: Path
    """The top of the checkout that it was made from."""
    key: str

    @property
    def path(self) -> Path:
        return self.top / HOME / WORKTREES / self.key

    @property
    def branch(self) -> str:
        return f"sidekicks/{self.key}"

    def git_dir(self) -> Path | None:
        """Return git's record of the worktree, provided that the folder is there and still leads to it."""
        if not self.is_there():
            return None
        with folder_at(self.runtime, self.path) as folder:
            pointer = folder.line(".git")
        if not pointer.startswith("gitdir: "):
            return None
        record = Path(os.path.normpath(self.path / pointer.removeprefix("gitdir: ")))
        return record if self.runtime.first_existing([record / "HEAD"]) else None

    def is_whole(self) -> bool:
        return not self.has("partial") and self.git_dir() is not None

    def may_hold_work(self) -> bool:
        return self.is_there() and not self.has("partial")

    def is_there(self) -> bool:
        return self._time(self.key) is not None

    def has(self, mark: Mark) -> bool:
        return self._time(f"{self.key}.{mark}") is not None

    def last_used(self) -> float:
        return self._time(f"{self.key}.ready") or self._time(f"{self.key}.partial") or self._time(self.key) or 0.0

    def name_for_keeping(self) -> str:
        """Return a new name for a folder beside the worktree. Such folders are never cleaned up."""
        return f"{self.key}.kept-{secrets.token_hex(4)}"

    def finished_setups(self) -> list[str]:
        with folder_at(self.runtime, self.path.parent) as folder:
            return folder.line(f"{self.key}.ready").split()

    def made_by_setup(self) -> list[str]:
        with folder_at(self.runtime, self.path.parent) as folder:
            return [path for path in read_text(folder, f"{self.key}.setup").split("\0") if path]

    def note_made_by_setup(self, folders: list[str]) -> None:
        self.mark("setup", "\0".join([*self.made_by_setup(), *folders]))

    def mark(self, mark: Mark, note: str = "") -> None:
        with made_in_home(self.runtime, self.top, WORKTREES) as folder:
            replace_file(folder, f"{self.key}.{mark}", note)

    def unmark(self, mark: Mark) -> None:
        with folder_at(self.runtime, self.path.parent) as folder:
            folder.unlink(f"{self.key}.{mark}")

    def _time(self, name: str) -> float | None:
        with suppress(FileNotFoundError), folder_at(self.runtime, self.path.parent) as folder:
            if seen := folder.look(name):
                return seen.st_mtime
        return None


def locate(runtime: Runtime, folder: Path) -> tuple[Path, Path] | None:
    """Return the top of the checkout that holds `folder`, and the relative path from there. None outside git."""
    real = runtime.real(folder)
    found = runtime.first_existing(top / ".git" for top in (real, *real.parents))
    for top in (real, *real.parents):
        if found == top / ".git":
            return top, real.relative_to(top)
        if is_room_checkout(top):
            return None
        if as_worktree(runtime, top):
            raise WorkspaceError("the thread's worktree has lost its .git file")
    return None


def git_dirs(runtime: Runtime, top: Path) -> tuple[Path, Path]:
    """Return the real paths of a checkout's git dir and common dir."""
    with runtime.open(top) as folder:
        pointer = folder.line(".git").removeprefix("gitdir: ")
    git_dir = runtime.real(top / (pointer or ".git"))
    with runtime.open(git_dir) as folder:
        return git_dir, runtime.real(git_dir / folder.line("commondir"))


def as_worktree(runtime: Runtime, top: Path) -> Worktree | None:
    """Return the thread's worktree that lies at this path, or None if the path is no such place."""
    if top.parts[-3:-1] != (HOME, WORKTREES):
        return None
    return Worktree(runtime, top.parents[2], top.name)


def all_worktrees(runtime: Runtime, top: Path) -> list[Worktree]:
    """Return a checkout's worktrees, including those of which only a mark is left."""
    with suppress(FileNotFoundError), folder_at(runtime, top / HOME / WORKTREES) as folder:
        keys = {found[1] for found in map(_ENTRY.fullmatch, folder.names()) if found}
        return [Worktree(runtime, top, key) for key in sorted(keys)]
    return []
