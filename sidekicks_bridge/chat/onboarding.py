"""The interfaces through which a platform takes part in `init` and `doctor`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from sidekicks_bridge.chat.outgoing import Budget
from sidekicks_bridge.chat.port import Host

T = TypeVar("T")

Topic = Literal["server", "appservice", "bot", "admin", "users", "room"]
"""Each is a flag of `init`, which answers the question in advance."""


class InitPrompter(Protocol):
    """Asks the person who runs `init`. If `accept` raises `ValueError` or `ChatError`, it asks again."""

    def say(self, text: str) -> None: ...

    def given(self, topic: Topic) -> str | None:
        """Return the value of the topic's flag, without asking."""

    def ask(self, topic: Topic, question: str, accept: Callable[[str], T], default: str | None = None) -> T: ...

    def has_secret(self, variable: str) -> bool: ...

    def secret(self, variable: str, question: str, accept: Callable[[str], T]) -> T:
        """Read a secret from the variable, or ask for it without echo.

        `accept` checks it. The configuration refers to it as `${variable}`.
        """

    def new_secret(self, variable: str) -> None:
        """Take a secret from the variable, or else make one up. The configuration refers to it as `${variable}`."""

    def wait(self, call: Callable[[], Awaitable[T]]) -> T:
        """Make a request to the platform, with a time limit."""


@dataclass(frozen=True, slots=True)
class PlatformSection:
    """The platform's part of a new `bridge.yaml`, without `rooms`."""

    values: Mapping[str, object]
    comments: Mapping[str, str]
    """By key."""
    room: str
    invitation: str
    """What the person still has to do so that the bot is in the room."""


class DoctorReport(Protocol):
    """What `doctor` prints. Only a failure changes its exit status."""

    def ok(self, text: str) -> None: ...

    def note(self, text: str, fix: str = "") -> None: ...

    def warn(self, text: str, fix: str) -> None: ...

    def fail(self, text: str, fix: str) -> None: ...

    async def step(self, what: str, call: Callable[[], Awaitable[T]], fix: str) -> T | None:
        """Run one check with a time limit. If it fails, report that and return None. `fix` is shown for a refusal."""


class DoctorHost(Host, Protocol):
    """The state as `doctor` sees it, perhaps beside a running bridge: what `remember` is told is not stored."""

    def agent_names(self) -> list[str]: ...

    def keep(self, key: str, value: str) -> bool:
        """Store the value for the bridge and return True, unless one is running or another account owns the state."""

    def pace(self, budget: Budget) -> float:
        """Return the calls a second that the budget allows, as far as the bridge has learned."""


class PlatformCheck(Protocol):
    """A platform's checks for `doctor`.

    They take no event and no key from a running bridge, and change nothing that a first start relies on.
    """

    async def examine(self, report: DoctorReport, live: str | None) -> None:
        """Run the checks. `live` is a room in which to post, edit and delete a message."""
