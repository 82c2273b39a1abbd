"""The agents of a new configuration, however they were come by."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidekicks_bridge.agents.catalog import KnownAgent


@dataclass(slots=True)
class PlannedAgent:
    definition: dict[str, Any]
    """Its entry in the Sidekicks file."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Its entry in `bridge.yaml`."""
    variables: dict[str, str] = field(default_factory=dict)
    """Its provider's, as found in the environment."""
    workspace: Path = field(default_factory=Path)
    known: KnownAgent | None = None

    @property
    def name(self) -> str:
        return str(self.definition["name"])


@dataclass(frozen=True, slots=True)
class PlannedTeam:
    members: list[PlannedAgent]
    channel: str | None
    """The one that the room is bound to. None if an adopted file has no channels."""
    from_existing_file: bool = False
