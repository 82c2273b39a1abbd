"""Paths as people write them.

These use `os.path` because pathlib raises on an unknown `~user`, a loop of links, or a folder that may not be entered.
"""

import os.path
from pathlib import Path


def locate(path: str | Path, folder: Path) -> Path:
    """Absolute, with `~` expanded. Links are kept: a virtual environment's Python works only through its link."""
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def in_checkout(folder: Path) -> bool:
    """`.git` is a file in a linked worktree or a submodule."""
    folder = real(folder)
    return any(exists(step / ".git") for step in (folder, *folder.parents))


def lies_inside(path: Path, folder: Path) -> bool:
    """True also when the way to `path` merely passes through a link in `folder`, as a reader there can follow it."""
    return any(real(step).is_relative_to(real(folder)) for step in (path, *path.parents))
