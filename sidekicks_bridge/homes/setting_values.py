"""Finds and changes single values in an agent's variables and in the settings files of its HOME. Pure."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from sidekicks_bridge.agents.settings_files import json_object
from sidekicks_bridge.homes.formats import Settings

_REFERENCE = re.compile(r"\{env:(\w+)\}|\$\{(\w+)\}|\$(\w+)")
"""How OpenCode, and the other agents, put a variable's value into a settings file."""


@dataclass(frozen=True, slots=True, eq=False)
class SettingEntry:
    """One entry of a table, which can be given another value."""

    table: Settings
    name: str

    @property
    def value(self) -> str:
        return str(self.table[self.name]).strip()

    def set(self, value: str) -> None:
        self.table[self.name] = value


class AgentSettingsSet:
    """A copy of all that an agent is configured by. `endpoints.toml` explains how a location is written."""

    def __init__(self, variables: Mapping[str, str], files: Mapping[str, Settings], tables: Sequence[str]) -> None:
        """`tables` are the locations whose entries count as variables."""
        self._given, self._given_files = variables, files
        self._variables: Settings = dict(variables)
        self._documents = deepcopy(dict(files))
        found = (self._find(*_split(location, "")) for location in tables)
        self._tables = [self._variables, *(table for table in found if isinstance(table, dict))]

    def all_variables(self) -> dict[str, str]:
        return {name: str(value) for table in reversed(self._tables) for name, value in table.items() if value}

    def slots(self, locations: Iterable[str], provider: str = "") -> list[SettingEntry]:
        """Return those that are set. One that only refers to a variable is replaced by that variable's."""
        found = []
        for slot in (slot for location in locations for slot in self._slots(location, provider)):
            reference = _REFERENCE.fullmatch(slot.value)
            found += self._slots("".join(reference.groups("")), "") if reference else [slot]
        return found

    def providers(self, locations: Iterable[str]) -> Iterator[str]:
        """Yield what `*` can stand for in these locations."""
        for location in locations:
            if "*" in location:
                source, path = _split(location, "*")
                yield from _entries(self._find(source, path[: path.index("*")]))

    def new_slot(self, location: str, provider: str) -> SettingEntry:
        """Return a location's slot, and make the tables on the way to it."""
        if ":" not in location:
            return SettingEntry(self._variables, location)
        source, (*parents, name) = _split(location, provider)
        table = self._document(source)
        for parent in parents:
            if not isinstance(table.get(parent), dict):
                table[parent] = {}
            table = table[parent]
        return SettingEntry(table, name)

    def changed_variables(self) -> dict[str, str]:
        changed = {name: value for name, value in self._variables.items() if value != self._given.get(name)}
        for source, document in self._documents.items():
            if source.startswith("$") and document != json_object(self._given.get(source[1:])):
                changed[source[1:]] = json.dumps(document)
        return changed

    def changed_files(self) -> dict[str, Settings]:
        return {name: self._documents[name] for name, old in self._given_files.items() if self._documents[name] != old}

    def _slots(self, location: str, provider: str) -> list[SettingEntry]:
        if ":" in location:
            source, (*parents, name) = _split(location, provider)
            tables = [self._find(source, parents)]
        else:
            tables, name = self._tables, location
        tables = [_entries(table) if isinstance(table, list) else table for table in tables]  # A list is only read.
        return [SettingEntry(table, name) for table in tables if isinstance(table, dict) and table.get(name)]

    def _find(self, source: str, path: Sequence[str]) -> Any:
        value: Any = self._document(source)
        for name in path:
            value = _entries(value).get(name)
        return value

    def _document(self, source: str) -> Settings:
        if source not in self._documents:
            self._documents[source] = json_object(self._given.get(source[1:])) if source.startswith("$") else {}
        return self._documents[source]


def _split(location: str, provider: str) -> tuple[str, list[str]]:
    source, _, dotted = location.partition(":")
    return source, [provider if name == "*" else name for name in dotted.split(".") if name]


def _entries(value: Any) -> Settings:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}
