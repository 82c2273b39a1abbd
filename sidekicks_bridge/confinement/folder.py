"""A folder that the bridge uses with its own rights, but only as far as a policy allows."""

import errno
import os
from collections.abc import Callable
from pathlib import Path
from typing import Self

from sidekicks_bridge.confinement.standalone.rules import HIDDEN, WRITE, PathRules, is_within
from sidekicks_bridge.runtimes.folder import Folder


def outside_policy(path: Path) -> PermissionError:
    return PermissionError(errno.EACCES, "It lies outside the agent's confinement", str(path))


class ConfinedFolder(Folder):
    """A folder as a confined agent sees it. One above a granted path shows only the way to that path."""

    def __init__(self, base: Folder, real: Path, rules: PathRules, open_folder: Callable[[Path], Self]) -> None:
        self.descriptors = base.descriptors
        self._base = base
        self._real = real
        self._rules = rules
        self._open_folder = open_folder

    def enter(self, *names: str, make: bool = False) -> Self:
        real = self._real
        for name in names:
            real = _child(real, name)
        if not self._rules.leads_to_grant(str(real)):
            raise outside_policy(real)
        may_make = self._rules.access(str(real)) == WRITE
        try:
            entered = self._base.enter(*names, make=make and may_make)
        except FileNotFoundError:
            if make and not may_make:
                raise _read_only(real) from None
            raise
        return type(self)(entered, real, self._rules, self._open_folder)

    def names(self) -> list[str]:
        return [name for name in self._base.names() if self._is_visible(name)]

    def look(self, name: str) -> os.stat_result | None:
        return self._base.look(name) if self._is_visible(name) else None

    def read(self, name: str, size: int) -> tuple[os.stat_result, bytes]:
        return self._base.read(self._readable(name), size)

    def create(self, name: str, data: bytes = b"") -> None:
        self._base.create(self._writable(name), data)

    def copy(self, name: str, to: Path) -> None:
        with self._open_folder(to.parent) as into:
            self.copy_into(name, into, to.name)

    def copy_into(self, name: str, into: Self, new_name: str) -> None:
        self._base.copy_into(self._readable(name), into._base, into._writable(new_name))

    def rename(self, name: str, into: Self, new_name: str) -> None:
        self._base.rename(self._writable(name), into._base, into._writable(new_name))

    def touch(self) -> None:
        if self._rules.access(str(self._real)) != WRITE:
            raise _read_only(self._real)
        self._base.touch()

    def unlink(self, name: str) -> None:
        self._base.unlink(self._writable(name))

    def remove_if_empty(self, name: str) -> None:
        if self._rules.access(str(_child(self._real, name))) == WRITE:
            self._base.remove_if_empty(name)

    def delete_tree(self, name: str) -> None:
        self._base.delete_tree(self._writable(name))

    def _is_visible(self, name: str) -> bool:
        return self._rules.leads_to_grant(str(_child(self._real, name)))

    def _readable(self, name: str) -> str:
        path = _child(self._real, name)
        if self._rules.access(str(path)) == HIDDEN:
            raise outside_policy(path)
        return name

    def _writable(self, name: str) -> str:
        """Return the name if it may be changed. A folder that holds a hidden path may not be moved or deleted."""
        path = self._real / self._readable(name)
        hidden = (rule for rule, access in self._rules.rules.items() if access == HIDDEN)
        if self._rules.access(str(path)) != WRITE or any(is_within(rule, str(path)) for rule in hidden):
            raise _read_only(path)
        return name


def _child(folder: Path, name: str) -> Path:
    if name == ".." or "/" in name:
        raise outside_policy(folder / name)
    return folder / name


def _read_only(path: Path) -> PermissionError:
    return PermissionError(errno.EACCES, "It is read-only in the agent's confinement", str(path))
