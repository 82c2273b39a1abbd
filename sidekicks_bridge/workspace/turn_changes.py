"""Counts what one turn changed in a checkout, whether or not it was committed.

A snapshot is a git tree of all the files that git does not ignore. Its index and objects have their own folder in
the git dir, so the checkout's are untouched. The snapshot after one turn serves as the one before the next, so that
no git has to start before a prompt.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

import anyio
import structlog

from sidekicks_bridge.runtimes.command_shell import CommandShell
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.diff import DIFF, add_and_run, copy_index, scope_of, with_own_index
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.folders import delete_entry, folder_in, replace_file
from sidekicks_bridge.workspace.git import OBJECT_ID, Git
from sidekicks_bridge.workspace.layout import git_dirs, locate

_LAST = "last"
"""In the snapshots' folder: the last snapshot's tree, and the version of the checkout's index at that time."""
_TOO_SLOW = "too-slow"
"""Stands for the tree if it could not be taken in time. It is tried again when the checkout's index changes."""
_WRITE_AND_COMPARE = f"""
tree=$(git write-tree --missing-ok)
echo $tree
[ "${{1:-$tree}}" = $tree ] || git {" ".join(DIFF)} --numstat -z "$1" $tree -- "$2"
"""
_LONGEST_WAIT = 5.0
_MAX_FILES_DATED = 200

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class ChangeCount:
    """How many files differ, and by how many lines. A binary file has no lines."""

    files: int = 0
    added: int = 0
    removed: int = 0

    @classmethod
    def of(cls, files: Mapping[str, tuple[int, int]]) -> Self:
        counts = files.values()
        return cls(len(files), sum(added for added, _ in counts), sum(removed for _, removed in counts))


@dataclass(frozen=True, slots=True)
class Snapshots:
    """The snapshots of the part of a checkout that is an agent's. Methods that are not async block."""

    git: Git
    scope: str
    git_dir: Path
    common_dir: Path

    @property
    def path(self) -> Path:
        return self.git_dir / f"sidekicks-snapshots-{sha256(self.scope.encode(errors='replace')).hexdigest()[:8]}"

    def last(self) -> str | None:
        """Return the last snapshot, unless git has changed the checkout's index since, as in a commit or a pull."""
        with suppress(FileNotFoundError), self._open() as folder:
            tree, _, version = folder.line(_LAST).partition(" ")
            if version == self._index_version() and (OBJECT_ID.fullmatch(tree) or tree == _TOO_SLOW):
                return tree
        return None

    def note(self, tree: str) -> int:
        """Note the last snapshot, and return the time by the file system's clock."""
        with self._open(make=True) as folder:
            replace_file(folder, _LAST, f"{tree} {self._index_version()}")
            seen = folder.look(_LAST)
        return seen.st_ctime_ns if seen else 0

    def clear(self) -> None:
        with self.git.runtime.open(self.git_dir) as folder:
            delete_entry(folder, self.path.name)

    async def take(self, earlier: str = "") -> tuple[str, dict[str, tuple[int, int]]]:
        """Return a new snapshot, and the lines added to and removed from each file since an earlier one."""
        runtime = self.git.runtime
        await runtime.do_long(self._begin)
        git = with_own_index(self.git, self.path, self.common_dir / "objects")
        output = await add_and_run(git, self.scope, _WRITE_AND_COMPARE, earlier, self.scope)
        tree, _, listing = output.partition("\n")
        await runtime.do(self.note, tree)
        return tree, parse_numstat(listing)

    def _begin(self) -> None:
        """Start from the checkout's index if that has changed, since it says which ignored files are tracked."""
        is_outdated = self.last() is None
        with self._open(make=True) as folder:
            folder.unlink(_LAST)
            folder.unlink("index.lock")
            if is_outdated:
                copy_index(self.git.runtime, self.git_dir, folder)

    def _open(self, make: bool = False) -> Folder:
        return folder_in(self.git.runtime, self.git_dir, self.path.name, make=make)

    def _index_version(self) -> str:
        with self.git.runtime.open(self.git_dir) as folder:
            seen = folder.look("index")
        return f"{seen.st_ino}-{seen.st_mtime_ns}-{seen.st_size}" if seen else "none"


@dataclass(frozen=True, slots=True)
class CheckoutMark:
    """A checkout as it was before a turn."""

    snapshots: Snapshots
    tree: str
    time: int


async def mark_checkout(runtime: Runtime, cwd: Path, shell: CommandShell | None = None) -> CheckoutMark | None:
    """Mark a checkout before a turn. Return None outside git, or if the checkout cannot be read soon enough.

    Only one task at a time may mark or count in a checkout. With a `shell` of the runtime, git runs in that.
    """
    try:
        with explained("the checkout cannot be read"):
            snapshots = await runtime.do(_find, runtime, cwd, shell)
            if snapshots is None:
                return None
            tree = await runtime.do(snapshots.last) or await _take_afresh(snapshots)
            time = await runtime.do(snapshots.note, tree)
    except WorkspaceError as error:
        log.warning("a turn's changes cannot be counted", path=str(cwd), reason=str(error))
        return None
    return None if tree == _TOO_SLOW else CheckoutMark(snapshots, tree, time)


async def count_changes(mark: CheckoutMark) -> ChangeCount | None:
    """Count what has changed since the mark, or return None if git cannot tell. A mark can be used more than once."""
    files = await changed_files(mark)
    return None if files is None else ChangeCount.of(files)


async def changed_files(mark: CheckoutMark) -> dict[str, tuple[int, int]] | None:
    """Return the lines added and removed for each file that `count_changes` counts."""
    git = mark.snapshots.git
    try:
        with explained("the checkout cannot be read"):
            _, files = await mark.snapshots.take(mark.tree)
            if 0 < len(files) <= _MAX_FILES_DATED:
                return await git.runtime.do_long(_changed_since, mark, files)
            return files
    except WorkspaceError as error:
        log.warning("a turn's changes cannot be counted", path=str(git.top), reason=str(error))
        return None


def _find(runtime: Runtime, cwd: Path, shell: CommandShell | None) -> Snapshots | None:
    found = locate(runtime, cwd)
    if found is None:
        return None
    top, below = found
    git = Git(runtime, top, shell=shell)
    return Snapshots(git, scope_of(git, below), *git_dirs(runtime, top))


async def _take_afresh(snapshots: Snapshots) -> str:
    runtime = snapshots.git.runtime
    await runtime.do_long(snapshots.clear)
    with anyio.move_on_after(_LONGEST_WAIT):
        tree, _ = await snapshots.take()
        return tree
    log.warning("a turn's changes are not counted: git is too slow here", path=str(snapshots.git.top))
    await runtime.do_long(snapshots.clear)
    return _TOO_SLOW


def parse_numstat(listing: str) -> dict[str, tuple[int, int]]:
    """Return the lines added and removed for each path. A renamed file has its new one."""
    files = {}
    fields = iter(listing.split("\0")[:-1])
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        files[path] = (0, 0) if added == "-" else (int(added), int(removed))
    return files


def _changed_since(mark: CheckoutMark, files: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
    """Leave out the files that a person changed between the last snapshot and the mark."""
    git = mark.snapshots.git
    return {path: lines for path, lines in files.items() if _time_of_change(git, Path(path)) >= mark.time}


def _time_of_change(git: Git, path: Path) -> float:
    """Return when a file was changed or, if it is gone, when the nearest folder that held it was."""
    for step in (path, *path.parents[:-1]):
        with suppress(OSError), folder_in(git.runtime, git.top, *step.parent.parts) as folder:
            if seen := folder.look(step.name):
                return seen.st_ctime_ns
    return float("inf")
