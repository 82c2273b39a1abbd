"""The agents and the channel that `init` is about to write."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidekicks_bridge.agents.catalog import KnownAgent


@dataclass(slots=True)
class PlannedAgent:
    """An agent of the new configuration."""

    definition: dict[str, Any]
    """Its entry in the Sidekicks file."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Its entry in `bridge.yaml`."""
    variables: dict[str, str] = field(default_factory=dict)
    """Its provider's variables, as found in the environment."""
    workspace: Path = field(default_factory=Path)
    known: KnownAgent | None = None
    is_local: bool = True

    @property
    def name(self) -> str:
        return str(self.definition["name"])


@dataclass(frozen=True, slots=True)
class PlannedTeam:
    """The agents of the new configuration, and their channel."""

    members: list[PlannedAgent]
    channel: str | None
    """The channel that the room is bound to. None if an existing file has no channels."""
    from_existing_file: bool = False
