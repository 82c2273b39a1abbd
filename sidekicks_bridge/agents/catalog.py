"""Recognises the agents of `catalog.toml`."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import PurePath

_LAUNCHERS = {"env", "npx", "bunx", "pnpm", "npm", "uvx", "uv", "pipx", "node", "bun"}
_VERSION = re.compile(r"(?<=.)(@[^/]*|==.*|[-_]v?\d[\w.-]*)$")


@dataclass(frozen=True, slots=True)
class KnownAgent:
    """The keys are explained in `catalog.toml`."""

    id: str
    title: str
    icon: str
    launch: Sequence[str]
    programs: Sequence[str] = ()
    packages: Sequence[str] = ()
    names: Sequence[str] = ()
    variables: Sequence[str] = ()
    ask_env: Mapping[str, str] = field(default_factory=dict)
    ask_mode: str | None = None
    safe_modes: Sequence[str] = ()
    never_asks: bool = False

    def is_named_by(self, word: str) -> bool:
        return (
            _VERSION.sub("", PurePath(word).name) in self.programs
            or _VERSION.sub("", word) in self.packages
            or any(f"node_modules/{package}/" in word for package in self.packages)
        )


@cache
def known_agents() -> list[KnownAgent]:
    tables = tomllib.loads(files(__package__).joinpath("catalog.toml").read_text("utf-8"))
    return [KnownAgent(name, **table) for name, table in tables.items()]


def by_command(command: str, args: Sequence[str]) -> KnownAgent | None:
    """Arguments count only behind a launcher such as `npx`: elsewhere they may name anything."""
    words = [command, *args] if PurePath(command).name in _LAUNCHERS else [command]
    return next((known for word in words for known in known_agents() if known.is_named_by(word)), None)


def by_name(name: str) -> KnownAgent | None:
    """The agent that calls itself this at `initialize`."""
    return next((known for known in known_agents() if name.lower() in map(str.lower, known.names)), None)
