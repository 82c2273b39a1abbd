"""What a platform brings to `init` and `doctor`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from sidekicks_bridge.chat.outgoing import Budget
from sidekicks_bridge.chat.port import Host

T = TypeVar("T")

Topic = Literal["server", "bot", "admin", "users", "room"]
"""Each is a flag of `init`, which answers the question in advance."""


class InitPrompter(Protocol):
    """The person who runs `init`. An `accept` raises `ValueError` or `ChatError`, and the question is asked again."""

    def say(self, text: str) -> None: ...

    def given(self, topic: Topic) -> str | None:
        """The flag's value, for what is never asked."""

    def ask(self, topic: Topic, question: str, accept: Callable[[str], T], default: str | None = None) -> T: ...

    def has_secret(self, variable: str) -> bool: ...

    def secret(self, variable: str, question: str, accept: Callable[[str], T]) -> T:
        """From the variable, else asked without echo. `accept` tries it. It is kept as `${variable}`."""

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
        """With a time limit. None if it failed, which is reported; `fix` is for a refusal."""


class DoctorHost(Host, Protocol):
    """The state as `doctor` sees it, perhaps beside a running bridge: what `remember` is told is not stored."""

    def keep(self, key: str, value: str) -> bool:
        """Store it for the bridge, unless one is running or the state is another account's."""

    def pace(self, budget: Budget) -> float:
        """Calls a second, as far as the bridge has learned."""


class PlatformCheck(Protocol):
    """Takes no event and no key from a running bridge, and changes nothing that a first start relies on."""

    async def examine(self, report: DoctorReport, live: str | None) -> None:
        """`live` is a room in which to post, edit and delete a message."""
