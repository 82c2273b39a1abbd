"""File operations on top of `Folder`, for any runtime. None follows a link below the folder that it is given."""

import errno
import os
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from secrets import token_hex

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import OPENING, Runtime, split_at_closing

_LARGEST = 2**31 - 1
_DEEPEST = 12


def kind_of(folder: Folder, name: str) -> int:
    """Return `stat.S_IFREG`, `S_IFDIR` and so on, or 0 if nothing has the name."""
    seen = folder.look(name)
    return stat.S_IFMT(seen.st_mode) if seen else 0


def remove(folder: Folder, name: str) -> None:
    kind = kind_of(folder, name)
    if kind == stat.S_IFDIR:
        folder.delete_tree(name)
    elif kind:
        folder.unlink(name)


def read_whole(folder: Folder, name: str, limit: int = _LARGEST) -> bytes:
    seen = folder.look(name)
    size = seen.st_size if seen else 0
    if size > limit:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG), name)
    return folder.read(name, size)[1]


def replace(folder: Folder, name: str, data: bytes) -> None:
    """Write a file in one step, in the place of whatever has its name."""
    draft = f".sidekicks-{token_hex(8)}"
    folder.create(draft, data)
    if kind_of(folder, name) == stat.S_IFDIR:
        folder.delete_tree(name)
    folder.rename(draft, folder, name)


def find(folder: Folder, pattern: PurePath) -> Iterator[PurePath]:
    """Yield the relative paths that match a glob."""
    first, *rest = pattern.parts
    is_literal = not set(first) & set("*?[")
    for name in [first] if is_literal else folder.names():
        kind = fnmatchcase(name, first) and kind_of(folder, name)
        if kind and not rest:
            yield PurePath(name)
        elif kind == stat.S_IFDIR:
            with folder.enter(name) as child:
                yield from (name / path for path in list(find(child, PurePath(*rest))))


def files_in(folder: Folder, name: str, depth: int = _DEEPEST) -> Iterator[tuple[PurePath, os.stat_result]]:
    """Yield a regular file, or those that a folder holds, with their paths from `folder`."""
    seen = folder.look(name)
    if seen and stat.S_ISREG(seen.st_mode):
        yield PurePath(name), seen
    elif seen and stat.S_ISDIR(seen.st_mode) and depth:
        with folder.enter(name) as child:
            for inner in child.names():
                yield from ((name / path, facts) for path, facts in files_in(child, inner, depth - 1))


def kind_at(runtime: Runtime, path: Path) -> int:
    """Like `kind_of`, for a path whose folders may be open to pass through but not to list."""
    if runtime.place.kind == "local":
        return stat.S_IFMT(path.lstat().st_mode) if os.path.lexists(path) else 0
    with runtime.open(path.parent) as folder:
        return kind_of(folder, path.name)


def read_link(runtime: Runtime, link: Path) -> Path:
    if runtime.place.kind == "local":
        return link.readlink()
    return Path(os.fsdecode(output_of(runtime, ["readlink", str(link)])).removesuffix("\n"))


def make_links(runtime: Runtime, folder: Path, targets: dict[str, Path]) -> None:
    """Create links with these new names, directly in the folder."""
    if runtime.place.kind == "local":
        for name, target in targets.items():
            (folder / name).symlink_to(target)
    elif targets:
        words = [word for name, target in targets.items() for word in (str(target), str(folder / name))]
        output_of(runtime, ["sh", "-ec", 'while [ $# != 0 ]; do ln -s "$1" "$2"; shift 2; done', "sh", *words])


def restore_access(runtime: Runtime, home: Path) -> None:
    """Undo an agent's `chmod`, which would otherwise keep its room from ever starting again."""
    with suppress(OSError):
        output_of(runtime, ["chmod", "-R", "u+rwX", str(home)])


def output_of(runtime: Runtime, argv: Sequence[str]) -> bytes:
    """Run a short program where the agent runs. Raise OSError if it fails."""
    command = runtime.command(argv, Path("/"), {})
    try:
        done = subprocess.run(
            command.argv, input=command.preamble, capture_output=True, cwd=command.cwd, env=command.env, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise OSError(errno.ETIMEDOUT, f"{argv[0]} gave no answer") from None
    output, status = done.stdout, done.returncode
    if command.preamble:
        output, status = split_at_closing(output.partition(OPENING)[2]) or (b"", 1)
    if status:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(errno.ENOENT if status == 127 else errno.EIO, f"{argv[0]} failed: {reason}")
    return output
