"""Where a thread's worktree lies and what is noted about it, found without running git."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import HOME, Folder, made_in_home

WORKTREES = "worktrees"

Mark = Literal["partial", "ready"]
"""An empty file next to the worktree, named `KEY.MARK`.

`partial`: the folder is being made or removed, and holds no work. Only this lets a folder be deleted unchecked,
so that losing the marks, as to `git clean`, loses nothing else.
`ready`: `setup` has finished. Its time is when the worktree was last given out.
"""

_ENTRY = re.compile(r"([\w-]+)(?:\.partial|\.ready)?")


@dataclass(frozen=True, slots=True)
class Worktree:
    top: Path
    """Of the checkout that it was made from."""
    key: str

    @property
    def path(self) -> Path:
        return self.top / HOME / WORKTREES / self.key

    @property
    def branch(self) -> str:
        return f"sidekicks/{self.key}"

    def git_dir(self) -> Path | None:
        """Git's record of the worktree, provided that the folder is there and still leads to it."""
        if not self.is_there():
            return None
        with Folder.at(self.path) as folder:
            pointer = folder.line(".git")
        record = self.path / pointer.removeprefix("gitdir: ")
        return record if pointer.startswith("gitdir: ") and (record / "HEAD").is_file() else None

    def is_there(self) -> bool:
        return self._time(self.key) is not None

    def has(self, mark: Mark) -> bool:
        return self._time(f"{self.key}.{mark}") is not None

    def last_used(self) -> float:
        return self._time(f"{self.key}.ready") or self._time(f"{self.key}.partial") or self._time(self.key) or 0.0

    def mark(self, mark: Mark) -> None:
        name = f"{self.key}.{mark}"
        with made_in_home(self.top, WORKTREES) as folder:
            # Replaced rather than touched, since the old one may be a link.
            folder.unlink(f"{name}.new")
            folder.create(f"{name}.new")
            os.rename(f"{name}.new", name, src_dir_fd=folder.fd, dst_dir_fd=folder.fd)

    def unmark(self, mark: Mark) -> None:
        with Folder.at(self.path.parent) as folder:
            folder.unlink(f"{self.key}.{mark}")

    def _time(self, name: str) -> float | None:
        with suppress(FileNotFoundError), Folder.at(self.path.parent) as folder:
            if seen := folder.look(name):
                return seen.st_mtime
        return None


def locate(folder: Path) -> tuple[Path, Path] | None:
    """The top of the checkout that holds `folder`, and the way down from there."""
    real = Path(os.path.realpath(folder, strict=True))
    for top in (real, *real.parents):
        if (top / ".git").exists():
            return top, real.relative_to(top)
        if as_worktree(top):
            raise WorkspaceError("the thread's worktree has lost its .git file")
    return None


def as_worktree(top: Path) -> Worktree | None:
    return Worktree(top.parents[2], top.name) if top.parts[-3:-1] == (HOME, WORKTREES) else None


def all_worktrees(top: Path) -> list[Worktree]:
    """Those of which only a mark is left count too."""
    with suppress(FileNotFoundError), Folder.at(top / HOME / WORKTREES) as folder:
        keys = {found[1] for name in folder.names() if (found := _ENTRY.fullmatch(name))}
        return [Worktree(top, key) for key in sorted(keys)]
    return []
