"""Names an agent's process."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class ProcessKey:
    """Turns with the same key share one process."""

    agent: str
    room: str = ""
    """Names the room and what the process can reach there. Empty for a process that serves all rooms."""
