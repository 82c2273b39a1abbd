"""Tells which of the files that git ignores may be someone's work, and which can be made again."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from sidekicks_bridge.workspace.folders import HOME, folder_in, is_folder
from sidekicks_bridge.workspace.git import Git

_CACHE_FOLDERS = (
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", "*.egg-info"),
    *("node_modules", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".sass-cache"),
    *(".cache", ".gradle", ".dart_tool", ".zig-cache"),
)
_CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
"""A folder with one of these files is a cache by its own account, or a Python virtual environment."""


async def ignored_paths(git: Git) -> list[str]:
    """Return what git ignores in a checkout, apart from the bridge's own folder. A folder's path ends in a slash."""
    # Unlike `ls-files`, this tells a folder that is ignored from one that holds only ignored files.
    options = ("--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--ignore-submodules=all")
    listing = await (await git.for_files()).text("status", *options)
    paths = (entry[3:] for entry in listing.split("\0") if entry.startswith("!! "))
    return [path for path in paths if HOME not in Path(path).parts]


async def ignored_work(git: Git, made_by_setup: Collection[str] = ()) -> list[Path]:
    """Return the ignored files and folders that may be the only copy of something, such as `.env` or `results/`."""
    paths = [Path(path) for path in await ignored_paths(git) if path not in made_by_setup]
    return await git.runtime.do_long(lambda: [path for path in paths if not _is_disposable(git, path)])


def _is_disposable(git: Git, path: Path) -> bool:
    """Return whether the path is an empty folder, a cache, or in a cache, as when a cache has its own `.gitignore`."""
    for depth, name in enumerate(path.parts):
        with folder_in(git.runtime, git.top, *path.parts[:depth]) as parent:
            if not is_folder(parent, name):
                return False
            if any(fnmatchcase(name, pattern) for pattern in _CACHE_FOLDERS):
                return True
            with parent.enter(name) as folder:
                if any(map(folder.look, _CACHE_MARKERS)) or not folder.names():
                    return True
    return False
