"""Who sent an event, where, and what they may do there."""

from dataclasses import dataclass

from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.rooms.access import UserAccess


@dataclass(frozen=True, slots=True)
class SenderContext:
    """The sender and the place of a message, a click or a reaction."""

    sender: UserId
    sender_name: str
    at: float
    """When it was sent, on the wall clock. Only for what is stored, or compared with stored times."""
    sent: float
    """When it was sent, by `steady_time`."""
    thread: Thread
    access: UserAccess
    channel: str | None = None
    direct: bool = False
    outside_threads: bool = False
    """It was typed in the room itself, so `thread` is the one that it would begin."""
    card: MessageId | None = None
    """The message of the bridge's own, not an agent's, that it replies or reacts to."""
