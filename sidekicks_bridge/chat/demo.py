"""What a platform brings to `sidekicks-bridge demo`: a private server, and a person's client on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from sidekicks_bridge.chat.events import MessageId


class DemoError(Exception):
    """The demo cannot run. The text says why."""


@dataclass(frozen=True, slots=True)
class DemoMessage:
    """A message as it reads now."""

    id: MessageId
    root: MessageId
    mine: bool
    text: str
    agent: str = ""
    """The agent whose own account has sent it."""


class DemoChat(Protocol):
    """The demo's room, as its one person sees it."""

    @property
    def settings(self) -> Mapping[str, object]:
        """The platform's section of `bridge.yaml`."""

    @property
    def login(self) -> str:
        """How to join with a client of one's own."""

    def lines(self) -> Sequence[DemoMessage]:
        """Return the room's messages, oldest first."""

    async def changed(self) -> None:
        """Wait until `lines` may have changed."""

    async def say(self, text: str, root: MessageId | None) -> MessageId: ...
