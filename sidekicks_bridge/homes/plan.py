"""Works out, from the operator's files, what a room's HOME gets and what its agent may read."""

import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from os.path import normpath
from pathlib import Path, PurePath
from typing import Any

from sidekicks_bridge.homes import formats
from sidekicks_bridge.homes.contents import Entry, FolderContents
from sidekicks_bridge.homes.filtering import filter_definition, filter_settings, leaves, matches, secrets_of
from sidekicks_bridge.homes.layout import Format, HomeLayout, SettingsRule
from sidekicks_bridge.homes.operator import OperatorHome, OperatorSettingsError

_IMPORT = re.compile(r"(?<!\S)@([\w~./-]+\.(?:md|markdown|txt))\b")
_FILE_VARIABLE = re.compile(r"\{file:([^}]+)\}")
_SKILL = "SKILL.md"
_DEEPEST = 5


class HomePlan:
    """Collects the contents of a HOME. Paths in it are relative."""

    def __init__(self, operator: OperatorHome, layout: HomeLayout, *, keeps_proxies: bool = True) -> None:
        self.keeps_proxies = keeps_proxies
        """False in a closed network, where the proxy that git, npm or pip is set to could not be reached."""
        self.settings: dict[str, formats.Settings] = {}
        """What the room's settings files hold, by their paths."""
        self._originals: dict[str, tuple[Format, bytes]] = {}
        self.operator = operator
        self.contents = FolderContents()
        self.readable: list[Path] = []
        """The operator's files that links in the HOME, or its settings, lead to."""
        self.protected: list[PurePath] = []
        self.secrets: list[str] = []
        self._layout = layout
        self._references: list[tuple[PurePath, str, str]] = []

    def add_layout(self, forced: Mapping[str, Mapping[str, Any]]) -> None:
        """Add all that the layout lists. `forced` has values for keys of settings files."""
        layout = self._layout
        for name in layout.removed:
            self.contents.put(PurePath(name), None)
        for name in layout.blank:
            empty_file = b"{}\n" if name.endswith(".json") else b""
            self.protect(PurePath(name), FolderContents(exclusive=True) if name.endswith("/") else empty_file)
        for rule in layout.settings:
            for name in rule.path:
                self._add_settings(PurePath(name), rule, {**rule.force, **forced.get(name, {})})
        for path in map(PurePath, layout.libraries):
            source, kind = self.operator.resolve(self.operator.locate(path))
            is_usable = kind == stat.S_IFDIR and self._may_read(source)
            self.protect(path, self._library(path, source, _DEEPEST) if is_usable else FolderContents(exclusive=True))
        for path in map(PurePath, layout.linked):
            self.contents.put(path, self._grant(self.operator.locate(path)))
        for path in map(PurePath, layout.instructions):
            self._add_instructions(path, self.operator.locate(path), _DEEPEST)
        for path, key, written in self._references:
            self._add_reference(path, key, written)
        for path in map(PurePath, layout.only_if_moved):
            if not self.operator.moved_to(str(path)):
                self.contents.put(path, None)
                self.protected = [other for other in self.protected if not other.is_relative_to(path)]

    def protect(self, path: PurePath, entry: Entry) -> None:
        """Add something that the agent must not change."""
        self.contents.put(path, entry)
        self.protected.append(path)

    def change_settings(self, name: str, settings: formats.Settings) -> None:
        """Give one of the files in `settings` new contents."""
        self.settings[name] = settings
        self.contents.put(PurePath(name), formats.dump(settings, *self._originals[name]))

    def drop_proxies(self) -> None:
        """Take the proxies out of the settings files."""
        for rule in self._layout.settings:
            only_proxies = SettingsRule.model_construct(path=rule.path, format=rule.format, drop=rule.proxies)
            for name in self.settings.keys() & rule.path if rule.proxies else ():
                self.change_settings(name, filter_settings(self.settings[name], only_proxies, {}))

    def add_named_file(self, written: str, named_in: PurePath) -> Path | None:
        """Let a path in a settings file lead where it does for the operator. Return its target, if it exists."""
        source = self.operator.expand(written, self.operator.locate(named_in).parent)
        target = self._grant(source)
        path = self._place_of(written, named_in)
        if target and not path:
            self.readable.append(source)
        elif target and path and self.contents.is_free(path):
            self.contents.put(path, target)
        return target

    def _add_settings(self, path: PurePath, rule: SettingsRule, forced: Mapping[str, Any]) -> None:
        source = self.operator.locate(path)
        data, is_empty = self._filtered(path, source, rule.format, rule, forced)
        if is_empty and rule.optional:
            del self.settings[str(path)]
            self.contents.put(path, None)
        elif rule.writable:
            self.contents.put(path, data)
        else:
            self.protect(path, data)

    def _filtered(
        self, path: PurePath, source: Path, kind: Format, rule: SettingsRule, forced: Mapping[str, Any]
    ) -> tuple[bytes, bool]:
        """Return the room's version of a settings file, and whether nothing is left of it."""
        original = self.operator.read(source) or b""
        try:
            settings = filter_settings(formats.parse(original, kind) if original else {}, rule, forced)
        except ValueError as error:
            raise OperatorSettingsError(f"{source} {error}. Fix it, or move it away.") from None
        self.settings[str(path)], self._originals[str(path)] = settings, (kind, original)
        self.secrets += secrets_of(settings)
        for key, value in leaves(settings):
            if isinstance(value, str) and matches(rule.references, key, value) and self.operator.is_trusted(source):
                self._references.append((path, key, value))
        return formats.dump(settings, kind, original), not settings

    def _add_reference(self, named_in: PurePath, key: str, value: str) -> None:
        """The value is a path, a glob, a command line, or holds OpenCode's `{file:path}`."""
        for written in _FILE_VARIABLE.findall(value):
            if target := self.add_named_file(written, named_in):
                content = (self.operator.read(target) or b"").decode(errors="replace")
                self.secrets += secrets_of({key: content})
        if "{file:" not in value and not self.add_named_file(re.sub(r"/[^/]*[*?].*", "", value), named_in):
            for word in re.findall(r"(?<![^\s'\"])(?:~|\$HOME|\$\{HOME\})?/[^\s'\";|)]+", value):
                if self.operator.resolve(self.operator.expand(word, self.operator.path))[1] == stat.S_IFREG:
                    self.add_named_file(word, named_in)

    def _add_instructions(self, path: PurePath, source: Path, depth: int) -> None:
        text = self.operator.read(source)
        self.contents.put(path, text)
        if not (text and depth and self.operator.is_trusted(source)):
            return
        for written in _IMPORT.findall(text.decode(errors="replace")):
            imported = self.operator.expand(written, source.parent)
            place = self._place_of(written, path)
            if not place:
                self.add_named_file(written, path)
            elif self.contents.is_free(place):
                self._add_instructions(place, imported, depth - 1)

    def _library(self, path: PurePath, source: Path, depth: int) -> FolderContents:
        """Mirror a folder of definitions, with links to all that needs no change."""
        with self.operator.open(source) as folder:
            names = [name for name in folder.names() if name not in (".git", ".system")]
        contents = FolderContents(exclusive=True)
        for name in names:
            real, kind = self.operator.resolve(source / name)
            is_link = real != source / name
            is_resource = _SKILL in names and name != _SKILL
            if not kind or (is_link and not self._may_read(real)):
                continue
            if kind == stat.S_IFDIR and depth and not is_resource:
                contents.entries[name] = self._library(path / name, real, depth - 1)
            elif kind == stat.S_IFREG and not is_resource:
                contents.entries[name] = self._definition(path / name, real)
            else:
                contents.entries[name] = real
            if isinstance(contents.entries[name], Path):
                self.readable.append(real if is_link else source)
        return contents

    def _definition(self, path: PurePath, source: Path) -> Entry:
        for rule in self._layout.settings:
            if any(fnmatchcase(str(path), pattern) for pattern in rule.also):
                return self._filtered(path, source, formats.format_of(path.name), rule, {})[0]
        if path.suffix == ".md":
            with suppress(OperatorSettingsError):  # The agent would pass over it too.
                return filter_definition(self.operator.read(source) or b"")
        return source

    def _grant(self, source: Path) -> Path | None:
        real, kind = self.operator.resolve(source)
        if not kind or not self._may_read(real):
            return None
        self.readable.append(real)
        return real

    def _may_read(self, real: Path) -> bool:
        """A folder that holds the operator's settings files also holds their logins and transcripts."""
        return not any(folder.is_relative_to(real) for folder in self._private_folders)

    @cached_property
    def _private_folders(self) -> list[Path]:
        settings = (self.operator.locate(PurePath(rule.path[0])) for rule in self._layout.settings)
        return [
            self.operator.resolve(folder)[0] for folder in {self.operator.path, *(path.parent for path in settings)}
        ]

    @staticmethod
    def _place_of(written: str, named_in: PurePath) -> PurePath | None:
        """Return where in the room's HOME the agent will look for a path. None if it will look outside."""
        from_home = re.match(r"(~|\$HOME|\$\{HOME\})/", written)
        path = PurePath(written[from_home.end() :]) if from_home else named_in.parent / written
        path = PurePath(normpath(path))
        return None if path.is_absolute() or path.parts[:1] in ((), ("..",)) else path
