"""How the proxy asks for a host that the configuration does not allow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True, slots=True)
class HostRequest:
    """A program of an agent wants to connect to a host."""

    agent: str
    room: str
    """As `room_name` gives it."""
    host: str
    """In lower case and ASCII."""
    port: int
    folder: Path | None = None
    """The working folder of that program, which tells its thread. None if it is not known."""


class HostGate(Protocol):
    """Decides by earlier answers, or else asks the thread."""

    async def allows(self, request: HostRequest) -> bool:
        """Wait for the decision. If the wait is cancelled, the question stays open, and its answer counts later."""


class RefusingGate:
    """The `HostGate` of a command that has no thread to ask."""

    async def allows(self, request: HostRequest) -> bool:
        return False
