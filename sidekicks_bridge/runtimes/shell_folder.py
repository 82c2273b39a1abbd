"""Folders in another place, used through `sh` and the tools that coreutils and BusyBox share."""

import errno
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Self

from sidekicks_bridge.runtimes.exec_commands import quote
from sidekicks_bridge.runtimes.folder import Folder, not_a_folder
from sidekicks_bridge.runtimes.shell import PersistentShell, fail_with

_QUICK_READ = 256_000
_QUICK_WRITE = 16_000
"""Up to these sizes in bytes, a file goes through the open shell."""
_STAT_FORMAT = "'%f %i %d %h %s %Y %Z %y %z'"
_MISSING = fail_with(errno.ENOENT)
_SOURCE, _TARGET = 4, 5
"""The descriptors that scripts hold files and folders by."""


class ShellFolder(Folder):
    """A folder that is known by its path.

    The shell has more rights than a confined agent, which could swap any part of that path for a link. So with
    `is_real`, each script first opens what it works on, and then checks that this really is what the path names.
    """

    def __init__(self, shell: PersistentShell, path: Path, *, is_real: bool = False) -> None:
        self._shell = shell
        self._path = path
        self._is_real = is_real

    def enter(self, *names: str, make: bool = False) -> Self:
        folder = self
        steps = [self._change_folder()]
        for name in names:
            entry = _entry(name)
            folder = type(self)(self._shell, folder._path / name, is_real=self._is_real)
            if_missing = f"mkdir {entry} || [ -d {entry} ] || exit" if make else _MISSING
            steps.append(f"{exists_test(entry)} || {if_missing}")
            steps.append(f"[ -d {entry} ] && [ ! -L {entry} ] || {{ printf %s {quote(name)}; exit; }}")
            steps.append(folder._change_folder())
        if wrong_name := self._shell.run_script("; ".join(steps)):
            raise not_a_folder(os.fsdecode(wrong_name))
        return folder

    def names(self) -> list[str]:
        print_name = f"""if {exists_test('"$f"')}; then printf '%s/' "$f"; fi"""
        listing = self._run(f"ls >/dev/null && for f in * .[!.]* ..?*; do {print_name}; done")
        return sorted(os.fsdecode(listing).split("/")[:-1])

    def look(self, name: str) -> os.stat_result | None:
        entry = _entry(name)
        with suppress(FileNotFoundError):
            return _parse_stat(self._run(f"{exists_test(entry)} || {_MISSING}; stat -c {_STAT_FORMAT} {entry}"))
        return None

    def read(self, name: str, size: int) -> tuple[os.stat_result, bytes]:
        run = self._shell.run_script if size <= _QUICK_READ else self._shell.run_long_script
        script = f"{self._open_file(name)}; stat -Lc {_STAT_FORMAT} {_held(_SOURCE)} && head -c {size} <&{_SOURCE}"
        line, _, data = run(script).partition(b"\n")
        status = _parse_stat(line)
        if len(data) < min(size, status.st_size):
            raise OSError(errno.EIO, "It was read only in part")
        return status, data

    def create(self, name: str, data: bytes = b"") -> None:
        is_whole = f"[ $(stat -Lc %s {_held(_TARGET)}) = {len(data)} ]"

        def script(source: str) -> str:
            write = f"{source} >&{_TARGET} && {is_whole}"
            return f"{self._open_new_file(name)}; {write} || {{ rm -f {_entry(name)}; exit 1; }}"

        if len(data) <= _QUICK_WRITE:
            escaped = "".join(f"\\{byte:03o}" for byte in data)
            self._shell.run_script(script(f"printf '{escaped}'"))
        elif self.look(name):  # Do not send the data in vain.
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        else:
            self._shell.run_long_script(script("cat"), data)

    def copy(self, name: str, to: Path) -> None:
        self.copy_into(name, type(self)(self._shell, to.parent), to.name)

    def copy_into(self, name: str, into: Self, new_name: str) -> None:
        steps = [
            self._open_file(name),
            into._change_folder(),
            f"rm -f {_entry(new_name)}",
            into._open_new_file(new_name),
            f"cat <&{_SOURCE} >&{_TARGET} && touch -r {_held(_SOURCE)} {_held(_TARGET)}",
        ]
        self._shell.run_script("; ".join(steps))

    def rename(self, name: str, into: Self, new_name: str) -> None:
        steps = [
            into._change_folder(),
            f"exec {_TARGET}<.",
            self._change_folder(),
            f"{exists_test(_entry(name))} || {_MISSING}",
            f"mv -fT {_entry(name)} {_held(_TARGET)}/{quote(new_name)}",
        ]
        self._shell.run_script("; ".join(steps))

    def touch(self) -> None:
        with suppress(FileNotFoundError):
            self._run("touch -c .")

    def unlink(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._run(f"rm -f {_entry(name)}")

    def remove_if_empty(self, name: str) -> None:
        with suppress(OSError):
            self._run(f"rmdir {_entry(name)}")

    def delete_tree(self, name: str) -> None:
        self._shell.run_long_script(f"{self._change_folder()}; rm -rf {_entry(name)}")

    def _run(self, script: str) -> bytes:
        return self._shell.run_script(f"{self._change_folder()}; {script}")

    def _change_folder(self) -> str:
        path = quote(self._path)
        return f"[ -d {path} ] || {_MISSING}; cd -P {path} || exit; {self._verify('/proc/self/cwd', self._path)}"

    def _open_file(self, name: str) -> str:
        entry = _entry(name)
        steps = [
            self._change_folder(),
            f"{exists_test(entry)} || {_MISSING}",
            f"[ -f {entry} ] && [ ! -L {entry} ] || {fail_with(errno.EINVAL)}",
            f"exec {_SOURCE}<{entry}",
            self._verify(_held(_SOURCE), self._path / name),
        ]
        return "; ".join(steps)

    def _open_new_file(self, name: str) -> str:
        entry = _entry(name)
        steps = [
            self._change_folder(),
            f"if {exists_test(entry)}; then {fail_with(errno.EEXIST)}; fi",
            f"set -C; exec {_TARGET}>{entry}",
            self._verify(_held(_TARGET), self._path / name),
        ]
        return "; ".join(steps)

    def _verify(self, held: str, path: Path) -> str:
        if not self._is_real:
            return ":"
        return f'[ "$(readlink {held}; echo .)" = {quote(path)}"$_nl." ] || {fail_with(errno.EACCES)}'


def exists_test(quoted_path: str) -> str:
    """Return a shell test for whether a path exists, even as a broken link."""
    return f"{{ [ -e {quoted_path} ] || [ -L {quoted_path} ]; }}"


def _entry(name: str) -> str:
    return quote(f"./{name}")


def _held(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


def _parse_stat(line: bytes) -> os.stat_result:
    mode, *numbers = line.split()[:7]
    inode, device, links, size, modified, changed = map(int, numbers)
    # BusyBox gives fractions of a second only in the dates.
    fractions = [int(digits) for digits in re.findall(rb"\.(\d{9})", line)] or [0, 0]
    times = {"st_mtime_ns": modified * 10**9 + fractions[0], "st_ctime_ns": changed * 10**9 + fractions[1]}
    return os.stat_result((int(mode, 16), inode, device, links, 0, 0, size, 0, modified, changed), times)
