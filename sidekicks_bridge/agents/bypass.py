"""Finds what, in an agent's definition, would make it act without asking. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sidekicks_bridge.agents.catalog import KnownAgent

# These mean the same to every agent that has them. The catalog's `bypass` explains the form.
_RULES = (
    *("--yolo", "--dangerously-*", "--allow-dangerously-*", "--skip-permissions*", "--no-permissions", "--full-auto"),
    *("--auto-approve", "--always-approve", "--allow-all*", "--allowed-tools", "--trust-all-tools", "--unrestricted"),
)
_MODE_OPTIONS = ("--permission-mode", "--approval-mode", "--mode", "--agent")
_FREE_MODE = re.compile(r"yolo|bypass|danger|fullaccess|acceptedits|unrestricted|^auto(approve|edit|pilot|accept|$)")
_OFF = ("false", "0", "no", "off")


@dataclass(frozen=True, slots=True)
class LaunchOption:
    """A command-line option or an environment variable that an agent is started with."""

    name: str
    value: str

    @property
    def is_variable(self) -> bool:
        return not self.name.startswith("-")

    def is_named(self, pattern: str) -> bool:
        """Compare its name with a pattern, taking `--a-b`, `--a_b` and `--aB` for the same, as parsers do."""
        is_same_kind = self.name.startswith("-") == pattern.startswith("-")
        return is_same_kind and fnmatchcase(_bare(self.name), _bare(pattern))

    def matches(self, rule: str) -> bool:
        """Compare it with a rule of the catalog's `bypass`."""
        name, _, pattern = rule.partition(" ")
        if not self.is_named(name):
            return False
        if pattern:
            return fnmatchcase(self.value.lower(), pattern)
        is_unset = self.is_variable and not self.value
        return not is_unset and self.value.lower() not in _OFF

    def __str__(self) -> str:
        """Show it without a long value, which may be a whole configuration, with keys in it."""
        return f"{self.name}={self.value}" if re.fullmatch(r'[\w="*-]{1,40}', self.value) else self.name


def read_options(words: Sequence[str], variables: Mapping[str, str]) -> Iterator[LaunchOption]:
    """Yield the variables and options. Nothing says which options take a value, so each gets the word after it."""
    yield from (LaunchOption(name, value.strip()) for name, value in variables.items())
    for word, following in zip(words, (*words[1:], ""), strict=False):
        name, joined, value = word.partition("=")
        if joined:
            yield LaunchOption(name, value)
        elif word.startswith("-"):
            yield LaunchOption(name, "" if following.startswith("-") else following)
        if re.fullmatch(r"-[A-Za-z]{2,3}", word):
            yield from (LaunchOption(f"-{letter}", "") for letter in word[1:])


def find_bypass(known: KnownAgent | None, given: Sequence[LaunchOption]) -> str | None:
    """Return the first option or variable that would stop the agent from asking, as it is shown to the operator."""
    for item in given:
        for rule in (*_RULES, *(known.bypass if known else ())):
            if item.matches(rule):
                return str(item) if " " in rule else item.name
        if any(map(item.is_named, _MODE_OPTIONS)) and acts_freely(item.value):
            return str(item)
    if known:
        return next((str(item) for item in modes_in(known, given) if not known.asks_in(item.value)), None)
    return None


def modes_in(known: KnownAgent, given: Sequence[LaunchOption]) -> list[LaunchOption]:
    """Return the options and variables that name a mode."""
    return [item for item in given if item.value and any(map(item.is_named, known.mode_options))]


def acts_freely(mode: str) -> bool:
    """Say whether a mode's name suggests that the agent acts in it without asking."""
    return bool(_FREE_MODE.search(_bare(mode.rpartition("#")[2])))


def _bare(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()
