"""What people do in a room, in the same terms on every platform."""

from dataclasses import dataclass
from typing import Literal, NewType

RoomId = NewType("RoomId", str)
"""A room on the platform. Opaque and case-sensitive."""
MessageId = NewType("MessageId", str)
"""A message, unique within its room."""
UserId = NewType("UserId", str)
"""An account. Unlike a display name, it cannot be borrowed."""

Distrust = Literal["device", "identity"]
"""The sender's identity does not sign the device that wrote, or is no longer the one that the bridge first saw."""

BOT = "\ufdd0"
"""Stands in a message's text where it mentions the bridge's own account. A noncharacter, so nobody types it."""


@dataclass(frozen=True, slots=True)
class Thread:
    """Where a conversation takes place."""

    platform: str
    room: RoomId
    root: MessageId | None
    """The thread's first message; None for the running conversation of a direct message."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that came with a message."""

    name: str
    """As the sender gave it: not safe as a path."""
    mime: str
    size: int
    """As claimed, or 0 if unknown."""
    source: str
    """What the adapter needs to download it. Opaque, and possibly secret."""


@dataclass(frozen=True, slots=True)
class Message:
    """A new message from a person or another bot."""

    room: RoomId
    id: MessageId
    sender: UserId
    sender_name: str
    text: str
    """Markdown, with `BOT` for the bridge's account and names for other people."""
    root: MessageId | None = None
    files: tuple[Attachment, ...] = ()
    reply_to: MessageId | None = None
    mentions_others: bool = False
    from_bot: bool = False
    direct: bool = False
    group: bool = False
    """Its direct message has several people. As in a room, it needs a mention, and is answered in a thread."""
    agent: str = ""
    """In a direct message with an agent's own account: that agent."""
    age: float = 0
    """Seconds from its sending to its arrival, by the server's clock alone."""
    kind: Literal["message"] = "message"


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to a message's text."""

    room: RoomId
    id: MessageId
    """The message that changed."""
    sender: UserId
    revision: str
    text: str
    group: bool = False
    """As in `Message`."""
    kind: Literal["edit"] = "edit"


@dataclass(frozen=True, slots=True)
class Deletion:
    """The removal of a message."""

    room: RoomId
    id: MessageId
    kind: Literal["deletion"] = "deletion"


@dataclass(frozen=True, slots=True)
class Click:
    """A press on one of the bridge's buttons."""

    room: RoomId
    id: MessageId
    """The message that has the button."""
    root: MessageId | None
    sender: UserId
    sender_name: str
    revision: str
    """Tells one press from the next."""
    value: str
    direct: bool = False
    kind: Literal["click"] = "click"


@dataclass(frozen=True, slots=True)
class Reaction:
    """A reaction that means yes (👍, ✅) or no (👎, ❌), in any skin tone. Other reactions are not events."""

    room: RoomId
    id: MessageId
    """The message reacted to."""
    sender: UserId
    sender_name: str
    revision: str
    yes: bool
    forgeable: bool = False
    """The server could have made it up, in a room where it cannot make up a message. It approves nothing."""
    kind: Literal["reaction"] = "reaction"


@dataclass(frozen=True, slots=True)
class Unreadable:
    """An encrypted message whose key did not come, or that may not be its sender's."""

    room: RoomId
    id: MessageId
    root: MessageId | None
    sender: UserId
    direct: bool
    reason: Literal["key"] | Distrust = "key"
    claimed: Message | None = None
    """What a distrusted message says. It serves only to tell whether the sender expects an answer."""
    kind: Literal["unreadable"] = "unreadable"


@dataclass(frozen=True, slots=True)
class Moved:
    """A room has been replaced by another."""

    room: RoomId
    id: MessageId
    to: RoomId
    kind: Literal["moved"] = "moved"


Event = Message | Edit | Deletion | Click | Reaction | Unreadable | Moved
