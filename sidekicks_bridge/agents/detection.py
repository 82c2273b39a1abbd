"""Finds the known agents that are installed. It runs none of them."""

import shutil
from dataclasses import dataclass

from sidekicks_bridge.agents.catalog import KnownAgent, known_agents


@dataclass(frozen=True, slots=True)
class InstalledAgent:
    """A known agent that was found on PATH."""

    known: KnownAgent
    command: str
    """A name on PATH. With `args`, as `sidekicks.yaml` takes it."""
    args: tuple[str, ...]
    missing: tuple[str, ...]
    """Commands that it needs, and that are not there: `known.install` says how to get them."""
    found: str
    """The path of the program that was found, which for a missing adapter is the terminal program."""

    @property
    def usable(self) -> bool:
        """Whether it can be started. `known.asks` says whether it may be."""
        return bool(self.known.launch) and not self.missing


def installed(path: str | None) -> list[InstalledAgent]:
    """Return the agents on `path`, or else on this process's PATH: the usable ones first, by priority."""
    found = (_look_for(known, path) for known in known_agents() if not known.adapter)
    return sorted(filter(None, found), key=lambda agent: not agent.usable)


def _look_for(known: KnownAgent, path: str | None) -> InstalledAgent | None:
    terminal_programs = [name for other in known_agents() if other.adapter == known.id for name in other.programs]
    for program in (*(known.launch[:1] or known.programs), *terminal_programs):
        if found := shutil.which(program, path=path):
            command, *args = known.launch or [program]
            missing = tuple(name for name in (command, *known.requires) if not shutil.which(name, path=path))
            return InstalledAgent(known, command, tuple(args), missing, found)
    return None
