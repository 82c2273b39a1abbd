"""What the bridge says, and each platform's limits on saying it."""

from dataclasses import dataclass
from typing import Literal

from sidekicks_bridge.chat.events import UserId


@dataclass(frozen=True, slots=True)
class Author:
    """The name and icon under which an agent posts."""

    title: str
    icon: str = ""
    name: str = ""
    """The agent's, for a platform on which it has an account of its own."""


@dataclass(frozen=True, slots=True)
class Button:
    """A button under a message."""

    label: str
    value: str
    """Comes back in the `Click`."""
    style: Literal["plain", "go", "stop"] = "plain"


@dataclass(frozen=True, slots=True)
class Upload:
    """A file to post."""

    name: str
    mime: str
    path: str
    """The bridge's own copy, which stays until the send is settled."""


@dataclass(frozen=True, slots=True)
class Content:
    """One chat message. An adapter shows its Markdown as inert text: it pings, embeds and fetches nothing."""

    text: str = ""
    footer: str = ""
    """The bridge's own line under the text."""
    author: Author | None = None
    """The agent that speaks; None for the bridge itself."""
    notify: tuple[UserId, ...] = ()
    """The only people whom the message pings. The adapter names them before the footer."""
    buttons: tuple[Button, ...] = ()
    only_for: UserId | None = None
    """Shown to this person alone where the platform can, and never edited. It answers a click or a reaction."""
    file: Upload | None = None
    """A message with a file has no text, and is never edited."""


@dataclass(frozen=True, slots=True)
class Features:
    """What a platform can do beyond posting and editing."""

    buttons: bool
    typing: bool
    """Without a typing notice, a turn that has said nothing yet shows a line instead."""
    deletes: bool = False
    """A message can be removed without a trace, which an edit to no text and no footer then does."""


Operation = Literal["send", "edit", "whisper", "upload"]


@dataclass(frozen=True, slots=True)
class Budget:
    """A platform's default rate limit, as a token bucket. Calls whose budgets are equal share it."""

    name: str
    per_second: float
    burst: int
    firm: bool = False
    """Documented and the same for everyone, so never tried beyond. Else the real limit is learned."""
