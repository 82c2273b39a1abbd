"""The agents of `catalog.toml`, and how one is recognised."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Literal

from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.config.wrapped_command import UnwrappedCommand, invocations

_PACKAGE_VERSION = re.compile(r"(?<=.)[@=<>~!\[].*")
_RELEASE = re.compile(r"([-_](v?\d|linux|darwin|macos|x86_64|aarch64)[\w.-]*|\.exe)$")
_WRAPPER = re.compile(r"acp|\.sh$")
_INSTALLED_PACKAGE = re.compile(r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/]+)")


@dataclass(frozen=True, slots=True)
class KnownAgent:
    """An entry of `catalog.toml`, which explains the keys."""

    id: str
    title: str
    badge: str
    colour: str
    icon: str = "🤖"
    install: str = ""
    launch: Sequence[str] = ()
    launch_env: Mapping[str, str] = field(default_factory=dict)
    adapter: str = ""
    requires: Sequence[str] = ()
    programs: Sequence[str] = ()
    packages: Sequence[str] = ()
    names: Sequence[str] = ()
    variables: Sequence[str] = ()
    keys: Sequence[str] = ()
    capabilities: Sequence[str] = ()
    priority: int = 0
    tried: bool = False
    versions: Sequence[str] = ()
    asks: Literal["yes", "never", "unknown"] = "unknown"
    ask_env: Mapping[str, str] = field(default_factory=dict)
    ask_variables: Sequence[str] = ()
    ask_mode: str | None = None
    safe_modes: Sequence[str] = ()
    quiet_env: Mapping[str, str] = field(default_factory=dict)
    telemetry_hosts: Sequence[str] = ()
    housekeeping_hosts: Sequence[str] = ()
    bypass: Sequence[str] = ()
    mode_options: Sequence[str] = ()
    passes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    folder_option: str = ""
    compact: str = ""
    ignores_cwd: bool = False
    one_session: bool = False
    downloads: Mapping[str, str] = field(default_factory=dict)
    lists_files: str = ""
    lists_endpoints: str = ""
    quirks: str = ""

    @property
    def never_asks(self) -> bool:
        return self.asks == "never"

    def asks_in(self, mode: str) -> bool:
        return mode in (self.ask_mode, *self.safe_modes)

    def is_untried(self, version: str) -> bool:
        """Say whether versions of the agent have been tried, but none with this one's major number."""
        majors = {tried.partition(".")[0] for tried in self.versions}
        return bool(majors) and version.removeprefix("v").partition(".")[0] not in majors


@cache
def known_agents() -> list[KnownAgent]:
    """Return the catalog, best first: by priority, then as listed."""
    tables = tomllib.loads(files(__package__).joinpath("catalog.toml").read_text("utf-8"))
    agents = [KnownAgent(name, **table) for name, table in tables.items()]
    return sorted(agents, key=lambda known: (not known.priority, known.priority))


def quirks_class(known: KnownAgent | None) -> type[AgentQuirks]:
    """Return the class that an entry names in `quirks`, or else the one that does nothing special."""
    if not known or not known.quirks:
        return AgentQuirks
    named: type[AgentQuirks] = resolve_name(f"{__package__}.quirks.{known.quirks}")
    return named


def by_id(agent_id: str) -> KnownAgent:
    """Return the entry with this id, or raise LookupError with a message for people."""
    for known in known_agents():
        if known.id == agent_id:
            return known
    raise LookupError(f"{agent_id!r} is not a known agent. `sidekicks-bridge agents` lists them")


def by_name(name: str) -> KnownAgent | None:
    """Return the agent that calls itself this at `initialize`."""
    return next((known for known in known_agents() if name.lower() in map(str.lower, known.names)), None)


def by_command(command: str, args: Sequence[str]) -> KnownAgent | None:
    return recognise(command, args)[0]


def recognise(command: str, args: Sequence[str]) -> tuple[KnownAgent | None, UnwrappedCommand]:
    """Return the agent that a command line starts, if it is known, and the call that starts it.

    In a script the last command counts, or else an earlier one that looks like an agent's launch line.
    """
    found = invocations([command, *args]) or [UnwrappedCommand(command, args)]
    for call in reversed(found):
        known = _started_by(call)
        if not known:
            continue
        looks_like_launch = known.launch and set(known.launch[1:2]) <= set(call.args)
        if call is found[-1] or looks_like_launch:
            return known, call
    return None, found[-1]


def _started_by(call: UnwrappedCommand) -> KnownAgent | None:
    """Return the agent that a call starts. A program's name outranks its package, which may hold several."""
    written = _PACKAGE_VERSION.sub("", call.program.removeprefix("npm:"))
    name = "" if written.startswith("@") else _PACKAGE_VERSION.sub("", PurePath(call.program).name)
    inside = _INSTALLED_PACKAGE.match(call.program)
    # A name such as `claude-4.sh` or `codex-5-acp` is somebody's wrapper, which tells its own name when it starts.
    candidates = [known for known in known_agents() if known.launch or not _WRAPPER.search(name)]
    clues = [
        ("programs", name),
        ("packages", written),
        ("programs", _RELEASE.sub("", name)),
        ("packages", inside[1] if inside else ""),
    ]
    return next((known for key, clue in clues for known in candidates if clue in getattr(known, key)), None)
