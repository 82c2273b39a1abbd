"""The operator's own HOME, from which a room's is filled."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from string import Template

from sidekicks_bridge.homes.files import find, kind_at, read_link, read_whole
from sidekicks_bridge.homes.layout import HomeLayout
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime

_LARGEST_SETTINGS = 64 * 2**20


class OperatorSettingsError(OSError):
    """One of the operator's settings files cannot be used. The message names it."""


class OperatorHome:
    """Reads the operator's files. It follows links, as dotfiles often are, except those in `untrusted` folders."""

    def __init__(
        self,
        runtime: Runtime,
        layout: HomeLayout,
        path: Path,
        variables: Mapping[str, str],
        untrusted: Iterable[Path] = (),
    ) -> None:
        self.runtime = runtime
        self.path = path
        self._sources = layout.sources
        self._variables = {name: value for name, value in variables.items() if value}
        self._moved: dict[str, Path | None] = {}
        self._resolved = {Path("/"): (Path("/"), stat.S_IFDIR)}
        self._untrusted: list[Path] = []
        self._untrusted = sorted([self.resolve(folder)[0] for folder in untrusted])

    def locate(self, relative: PurePath) -> Path:
        """Return where the operator has what a room has at this path of its HOME."""
        for prefix in (relative, *relative.parents):
            if moved := self.moved_to(str(prefix)):
                return moved / relative.relative_to(prefix)
        return self.path / relative

    def expand(self, written: str, base: Path) -> Path:
        """Return the absolute form of a path as people write it."""
        for prefix in ("~/", "$HOME/", "${HOME}/"):
            if written.startswith(prefix):
                return Path(os.path.normpath(self.path / written.removeprefix(prefix)))
        return Path(os.path.normpath(base / written))

    def resolve(self, path: Path) -> tuple[Path, int]:
        """Return the path with its links followed, and its kind, which is 0 if nothing is there."""
        if path not in self._resolved:
            self._resolved[path] = (path, 0)  # Which is what a loop of links finds.
            with suppress(OSError):
                self._resolved[path] = self._resolve(path)
        return self._resolved[path]

    def is_trusted(self, path: Path) -> bool:
        """Whether no agent can have written this file. Only then is a path that it names made readable."""
        real = self.resolve(path)[0]
        return not any(real.is_relative_to(folder) for folder in self._untrusted)

    def open(self, real: Path) -> Folder:
        """Open a resolved folder. Where agents can write, one may have been swapped for a link since."""
        top = next((folder for folder in self._untrusted if real.is_relative_to(folder)), None)
        if not top:
            return self.runtime.open(real)
        with self.runtime.open(top) as folder:
            return folder.enter(*real.relative_to(top).parts)

    def read(self, path: Path) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        real, kind = self.resolve(path)
        if kind != stat.S_IFREG:
            return None
        try:
            with self.open(real.parent) as folder:
                return read_whole(folder, real.name, _LARGEST_SETTINGS)
        except OSError as error:
            raise OperatorSettingsError(f"{path} cannot be read: {error.strerror}.") from error

    def find(self, pattern: PurePath) -> Iterator[PurePath]:
        """Yield the paths that match a glob, as a room would have them. Links are followed up to the first wildcard."""
        fixed = next(parent for parent in pattern.parents if not set(str(parent)) & set("*?["))
        real, kind = self.resolve(self.locate(fixed))
        if kind == stat.S_IFDIR:
            with self.open(real) as folder:
                yield from (fixed / path for path in find(folder, pattern.relative_to(fixed)))

    def _resolve(self, path: Path) -> tuple[Path, int]:
        parent, kind = self.resolve(path.parent)
        if kind != stat.S_IFDIR:
            return parent / path.name, 0
        if path.name == "..":
            return parent.parent, kind
        path = parent / path.name
        kind = kind_at(self.runtime, path)
        if kind != stat.S_IFLNK:
            return path, kind
        if any(parent.is_relative_to(folder) for folder in self._untrusted):
            return path, 0
        return self.resolve(parent / read_link(self.runtime, path))

    def moved_to(self, prefix: str) -> Path | None:
        """Return where the layout's `sources` put this path, if anywhere."""
        if prefix in self._sources and prefix not in self._moved:
            templates = [Template(source) for source in self._sources[prefix]]
            usable = [template for template in templates if set(template.get_identifiers()) <= self._variables.keys()]
            paths = [self.expand(template.substitute(self._variables), self.path) for template in usable]
            existing = self.runtime.first_existing(paths) if len(paths) > 1 else None
            self._moved[prefix] = existing or next(iter(paths), None)
        return self._moved.get(prefix)
