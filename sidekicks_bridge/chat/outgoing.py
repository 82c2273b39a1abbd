"""What the bridge says, and each platform's limits on saying it."""

from dataclasses import dataclass

from sidekicks_bridge.chat.events import UserId


@dataclass(frozen=True, slots=True)
class Author:
    title: str
    icon: str = ""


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


@dataclass(frozen=True, slots=True)
class Budget:
    """A platform's default rate limit, as a token bucket. Calls whose budgets are equal share it."""

    name: str
    per_second: float
    burst: int
