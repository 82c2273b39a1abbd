"""Paths as people write them.

These use `os.path` because pathlib raises on an unknown `~user`, a loop of links, or a folder that may not be entered.
"""

import os.path
from pathlib import Path


def locate(path: str | Path, folder: Path) -> Path:
    """Return an absolute path, with `~` expanded. Links are kept: a virtual environment's Python needs its link."""
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111


def real(path: Path) -> Path:
    """Return the path with every link followed."""
    return Path(os.path.realpath(path))


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def in_checkout(folder: Path) -> bool:
    """Return whether a folder is in a git checkout. `.git` is a file in a linked worktree or a submodule."""
    folder = real(folder)
    return any(exists(step / ".git") for step in (folder, *folder.parents))


def lies_inside(path: Path, folder: Path) -> bool:
    """Return whether `path` is `folder` or lies inside it.

    That includes a path that only passes through a link in `folder`, since a reader there can follow the link.
    """
    return any(real(step).is_relative_to(real(folder)) for step in (path, *path.parents))
