"""Opens, makes and deletes folders without following an agent's links, above all `.sidekicks`. Everything blocks."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime

HOME = ".sidekicks"
CHECKOUTS = "checkouts"

_MAX_TEXT = 64_000_000


def folder_at(runtime: Runtime, path: Path) -> Folder:
    """Open a folder. Links are followed in the operator's part of `path`, but not from `.sidekicks` on."""
    trusted = path.parts.index(HOME) if HOME in path.parts else len(path.parts)
    return folder_in(runtime, Path(*path.parts[:trusted]), *path.parts[trusted:])


def folder_in(runtime: Runtime, root: Path, *names: str, make: bool = False) -> Folder:
    """Open a folder below `root`, following no link below it."""
    with runtime.open(root) as base:
        return base.enter(*names, make=make)


def make_folders(runtime: Runtime, path: Path) -> Folder:
    """Make and open a folder whose parents no agent can write."""
    existing = runtime.first_existing([path, *path.parents]) or path
    return folder_in(runtime, existing, *path.relative_to(existing).parts, make=True)


@contextmanager
def made_in_home(runtime: Runtime, cwd: Path, *names: str) -> Iterator[Folder]:
    """Make and open a folder in `cwd/.sidekicks`, which git is told to ignore."""
    with folder_at(runtime, cwd) as base, base.enter(HOME, make=True) as home:
        _hide_from_git(home)
        with home.enter(*names, make=True) as folder:
            yield folder


def delete(runtime: Runtime, path: Path) -> None:
    with suppress(FileNotFoundError), folder_at(runtime, path.parent) as parent:
        parent.delete_tree(path.name)


def delete_entry(folder: Folder, name: str) -> None:
    """Delete a folder, a file or a link, if it is there."""
    if is_folder(folder, name):
        folder.delete_tree(name)
    else:
        folder.unlink(name)


def is_folder(folder: Folder, name: str) -> bool:
    seen = folder.look(name)
    return seen is not None and stat.S_ISDIR(seen.st_mode)


def read_text(folder: Folder, name: str) -> str:
    """Return a regular file's text, or nothing if there is no such file."""
    seen = folder.look(name)
    if seen is None or not stat.S_ISREG(seen.st_mode):
        return ""
    return os.fsdecode(folder.read(name, min(seen.st_size, _MAX_TEXT))[1])


def replace_file(folder: Folder, name: str, text: str) -> None:
    """Write a file in one step. What had the name is replaced rather than written to, since it may be a link."""
    folder.unlink(f"{name}.new")
    folder.create(f"{name}.new", os.fsencode(text))
    folder.rename(f"{name}.new", folder, name)


def name_for(path: Path) -> str:
    """Return a readable file name that stands for this path alone."""
    last = path.parent.name if path.name == ".git" else path.name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", last).strip("-")[:40] or "workspace"
    return f"{readable}-{sha256(os.fsencode(path)).hexdigest()[:12]}"


def is_room_checkout(path: Path) -> bool:
    return path.parent.name == CHECKOUTS and re.fullmatch(r".+-[0-9a-f]{12}", path.name) is not None


def _hide_from_git(home: Folder) -> None:
    seen = home.look(".gitignore")
    if seen and stat.S_ISREG(seen.st_mode) and seen.st_size:
        return
    if seen:
        home.unlink(".gitignore")
    with suppress(FileExistsError):
        home.create(".gitignore", b"*\n")
