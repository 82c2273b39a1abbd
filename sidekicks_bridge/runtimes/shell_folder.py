"""Folders inside, through `sh` and the tools that coreutils and BusyBox share.

They are held by path. An agent that swaps one for a link gains nothing, as the shell has only the agent's own rights.
"""

import errno
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Self

from sidekicks_bridge.runtimes.exec_commands import quote
from sidekicks_bridge.runtimes.folder import Folder, not_a_folder
from sidekicks_bridge.runtimes.shell import ERRNO, PersistentShell

_SMALL = 256_000
_STAT = "stat -c '%f %i %d %h %s %Y %Z %y %z'"
_NO_SUCH = f"exit {ERRNO + errno.ENOENT}"


class ShellFolder(Folder):
    def __init__(self, shell: PersistentShell, path: Path) -> None:
        self._shell = shell
        self._path = path

    def enter(self, *names: str, make: bool = False) -> Self:
        steps = [f"[ -d {quote(self._path)} ] || {_NO_SUCH}"]
        for depth, name in enumerate(names, 1):
            step = quote(self._path.joinpath(*names[:depth]))
            missing = f"mkdir {step} || [ -d {step} ] || exit" if make else _NO_SUCH
            steps.append(f"{there(step)} || {missing}")
            steps.append(f"[ -d {step} ] && [ ! -L {step} ] || {{ printf %s {quote(name)}; exit; }}")
        if wrong := self._shell.ask("; ".join(steps)):
            raise not_a_folder(os.fsdecode(wrong))
        return type(self)(self._shell, self._path.joinpath(*names))

    def names(self) -> list[str]:
        each = f"""if {there('"$f"')}; then printf '%s/' "$f"; fi"""
        listing = self._shell.ask(f"cd {quote(self._path)} && ls >/dev/null && for f in * .[!.]* ..?*; do {each}; done")
        return sorted(os.fsdecode(listing).split("/")[:-1])

    def look(self, name: str) -> os.stat_result | None:
        line = self._shell.ask(f"if {there(self._of(name))}; then {_STAT} {self._of(name)}; fi")
        return _seen(line) if line else None

    def read(self, name: str, size: int) -> tuple[os.stat_result, bytes]:
        ask = self._shell.ask if size <= _SMALL else self._shell.ask_apart
        file = self._of(name)
        line, _, data = ask(f"{self._plain(name)}; {_STAT} {file} && head -c {size} {file}").partition(b"\n")
        seen = _seen(line)
        if len(data) < min(size, seen.st_size):
            raise OSError(errno.EIO, "It was read only in part")
        return seen, data

    def create(self, name: str, data: bytes = b"") -> None:
        file = self._of(name)
        self._shell.ask(f"if {there(file)}; then exit {ERRNO + errno.EEXIST}; fi; set -C; : >{file}")
        if data:
            whole = f"cat >{file} && [ $(wc -c <{file}) = {len(data)} ]"
            self._shell.ask_apart(f"{whole} || {{ rm -f {file}; exit 1; }}", data)

    def copy(self, name: str, to: Path) -> None:
        self.copy_into(name, type(self)(self._shell, to.parent), to.name)

    def copy_into(self, name: str, into: Self, new_name: str) -> None:
        source, target = self._of(name), into._of(new_name)
        self._shell.ask(f"{self._plain(name)}; rm -f {target} && cp {source} {target} && touch -r {source} {target}")

    def rename(self, name: str, into: Self, new_name: str) -> None:
        self._shell.ask(f"{there(self._of(name))} || {_NO_SUCH}; mv -fT {self._of(name)} {into._of(new_name)}")

    def touch(self) -> None:
        self._shell.ask(f"touch -c {quote(self._path)}")

    def unlink(self, name: str) -> None:
        self._shell.ask(f"rm -f {self._of(name)}")

    def remove_if_empty(self, name: str) -> None:
        with suppress(OSError):
            self._shell.ask(f"rmdir {self._of(name)}")

    def delete_tree(self, name: str) -> None:
        self._shell.ask_apart(f"rm -rf {self._of(name)}")

    def _of(self, name: str) -> str:
        return quote(self._path / name)

    def _plain(self, name: str) -> str:
        file = self._of(name)
        return f"{there(file)} || {_NO_SUCH}; [ -f {file} ] && [ ! -L {file} ] || exit {ERRNO + errno.EINVAL}"


def there(quoted: str) -> str:
    return f"{{ [ -e {quoted} ] || [ -L {quoted} ]; }}"


def _seen(line: bytes) -> os.stat_result:
    mode, *numbers = line.split()[:7]
    inode, device, links, size, modified, changed = map(int, numbers)
    # BusyBox gives fractions of a second only in the dates.
    more = [int(digits) for digits in re.findall(rb"\.(\d{9})", line)] or [0, 0]
    times = {"st_mtime_ns": modified * 10**9 + more[0], "st_ctime_ns": changed * 10**9 + more[1]}
    return os.stat_result((int(mode, 16), inode, device, links, 0, 0, size, 0, modified, changed), times)
