"""The bridge's own folder in a workspace."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime

HOME = ".sidekicks"


def folder_at(runtime: Runtime, path: Path) -> Folder:
    """The operator's part of `path` may hold links. What lies in `.sidekicks`, as a worktree does, may not."""
    trusted = path.parts.index(HOME) if HOME in path.parts else len(path.parts)
    with runtime.open(Path(*path.parts[:trusted])) as base:
        return base.enter(*path.parts[trusted:])


@contextmanager
def made_in_home(runtime: Runtime, cwd: Path, *names: str) -> Iterator[Folder]:
    """Make and open a folder in `cwd/.sidekicks`, which git is told to ignore."""
    with folder_at(runtime, cwd) as base, base.enter(HOME, make=True) as home:
        _hide(home)
        with home.enter(*names, make=True) as folder:
            yield folder


def delete(runtime: Runtime, path: Path) -> None:
    with suppress(FileNotFoundError), folder_at(runtime, path.parent) as parent:
        parent.delete_tree(path.name)


def _hide(home: Folder) -> None:
    seen = home.look(".gitignore")
    if seen and stat.S_ISREG(seen.st_mode) and seen.st_size:
        return
    if seen:
        home.unlink(".gitignore")
    with suppress(FileExistsError):
        home.create(".gitignore", b"*\n")
