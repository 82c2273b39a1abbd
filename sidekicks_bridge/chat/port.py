"""The interface between the bridge and a chat platform's adapter, and the errors that an adapter raises."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sidekicks_bridge.chat.events import Attachment, Event, Message, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.outgoing import Author, Budget, Content, Features, Operation


class ChatError(Exception):
    """A call to the platform failed. The text is for the operator."""


class Unavailable(ChatError):
    """The platform did not answer, or failed. The call may or may not have taken effect."""


class RateLimited(ChatError):
    """The call had no effect, and may be made again after `wait` seconds."""

    def __init__(self, wait: float, fix: str = "") -> None:
        super().__init__(f"Rate limited. {fix}".strip())
        self.wait = wait


class Refused(ChatError):
    """The call had no effect, and the same call would be refused again."""


class Forbidden(Refused):
    """The bot may not post in this room for now, whatever the content.

    It lacks the right, it is not in the room, or the room is archived. Raised by `send` and `edit`.
    """


class TooLarge(Refused):
    """A file is over the size limit."""


class Unauthorized(ChatError):
    """The bridge's credentials are not accepted. Only the operator can fix that."""


@dataclass(frozen=True, slots=True)
class AgentProfile:
    """An agent, for a platform on which it can have an account of its own."""

    name: str
    title: str
    icon: str


class Host(Protocol):
    """The bridge, as an adapter sees it."""

    folder: Path
    """For the adapter's own files, such as keys. Only the owner can enter it.

    Its SQLite files, `*.db`, are backed up. A restore puts them in the folder `restored`, for the adapter to remove.
    """

    def receive(self, events: Sequence[Event], state: Mapping[str, str] | None = None) -> None:
        """Commit events, and with them the state that says how far reading got. Acknowledge only afterwards."""

    def recall(self, key: str) -> str | None:
        """Return the value that `remember` or `receive` stored under this key, if any."""

    def remember(self, key: str, value: str) -> None: ...

    def threads(self, room: RoomId) -> list[MessageId]:
        """Return the roots of the threads in which an agent has a session."""

    def stamp(self) -> str:
        """Return a short text to attach, unseen, to a message or an edit. Optional, like the next three methods."""

    def check_stamps(self, stamps: Iterable[str]) -> None:
        """Check stamps that were read back from the bot's own messages. They show if a snapshot was put back.

        Call it during `connect` for all rooms, or else for `open_threads` and then before receiving missed messages.
        """

    def open_threads(self) -> list[Thread]:
        """Return the threads in which stored work waits to go on, the oldest first."""

    def write_when_there_is_room(self, write: Callable[[], None]) -> None:
        """Call `write`. While it fails because the disk is full, pause the whole bridge and call it again."""

    def hide(self, secret: str) -> None:
        """Mask this value from now on in all that is posted or logged."""

    async def admits(self, user: UserId) -> bool:
        """Return whether this person may use the bridge, and so invite it."""


class ChatAdapter(Protocol):
    """Connects the bridge to one chat platform. It never retries a send, splits a text or decides who may speak.

    A subclass needs only the abstract methods. The others do what suits a platform that lacks the feature.
    """

    features: Features = Features(buttons=False, typing=False)

    @property
    def connected(self) -> bool:
        """Whether the adapter is listening, so that a message sent now would reach it. Known without a call."""
        return True

    def connect(self) -> AbstractAsyncContextManager[None]:
        """Sign in. Every other call is made inside this context."""
        return nullcontext()

    @abstractmethod
    async def listen(self) -> None:
        """Hand each event to the host, in order, until cancelled. Outlasts outages; raises `Unauthorized`."""

    def preview(self, event: Event) -> Event:
        """Return the event as far as it can be read without a call. The bridge routes on this."""
        return event

    async def complete(self, event: Event) -> Event:
        """Return the event with what takes a call to look up, such as names. Called only for what an agent reads.

        It gets the event as the adapter gave it, or a message rebuilt from its room, id, sender, name, text and files.
        """
        return event

    async def resolve(self, reference: str) -> RoomId:
        """Return the room that an id or a name in `rooms` stands for."""
        return RoomId(reference)

    def expect(self, references: Iterable[str]) -> None:
        """Join the configured rooms that the bot can join by itself. Called at the start and after each reload."""
        return

    def expect_agents(self, agents: Sequence[AgentProfile]) -> None:
        """Note the configured agents. Called before `connect`, and after each reload."""
        return

    def place_agents(self, rooms: Mapping[RoomId, Sequence[str]]) -> None:
        """Note which agents are invited to each bound room. Called whenever that may have changed."""
        return

    def is_authenticated(self, room: RoomId) -> bool:
        """Return whether the room's messages are signed by their senders' devices. Its reactions never are."""
        return False

    def changed_identities(self) -> Sequence[UserId]:
        """Return the people whose signing identity is no longer the one that was pinned."""
        return ()

    def accept_identity(self, user: UserId) -> None:
        """Pin the new identity of one of `changed_identities`."""
        return

    def link(self, thread: Thread) -> str:
        """Return the thread's web address, or an empty string if it has none. Makes no call."""
        return ""

    async def groups(self, user: UserId) -> frozenset[str]:
        """Return the entries of `users`, besides their id, that would cover this person."""
        return frozenset()

    def possible_groups(self, user: UserId) -> frozenset[str] | None:
        """Return all that `groups` could return for this person, or None if that is not known without a call."""
        return None

    async def is_public(self, room: RoomId) -> bool:
        """Return whether the room is open to everyone on the server or in the workspace. Any doubt is False."""
        return False

    async def is_member(self, room: RoomId, user: UserId) -> bool:
        """Return whether the person is in the room. This decides which agents their direct messages reach."""
        return False

    async def may_all_read(self, direct_room: RoomId, room: RoomId) -> bool:
        """Return False if a direct message has several people, and the room is not open to each of them."""
        return True

    async def status(self, thread: Thread, author: Author, text: str) -> bool:
        """Show the text after the agent's name, or with no text end that. Return whether the platform has taken it.

        Called about once a second while a turn is open, if `features.status` is set.
        """
        return False

    async def history(self, thread: Thread, limit: int) -> list[Message]:
        """Return the thread's first message and its last `limit` ones, oldest first. Only the first may be ours."""
        return []

    async def message(self, room: RoomId, message: MessageId) -> Message | None:
        """Return the message that another replies to, or None if it cannot be read."""
        return None

    async def earlier_messages(
        self, room: RoomId, cursor: str, since: float, until: float
    ) -> tuple[list[Message], str]:
        """Return one call's worth of what others said in the room and its threads, as `Host.receive` would get it.

        Pages go back in time, from the cursor "" until that is returned. The two times are hints: a page may hold more.
        """
        return [], ""

    async def linked_message(self, room: RoomId, link: str) -> Message | None:
        """Return the message behind a link, as `Host.receive` would get it. None unless it is in this room."""
        return None

    def may_read(self, room: RoomId, user: UserId, sent_at: float) -> bool:
        """Return whether the platform shows this person what was said in the room at that time. Makes no call."""
        return True

    async def download(self, file: Attachment, limit: int) -> bytes:
        """Return the file's bytes. Stop reading, and raise `TooLarge`, past `limit` bytes."""
        raise Refused("This platform has no files.")

    @abstractmethod
    def fullness(self, room: RoomId, content: Content) -> float:
        """Return the share of one message that this content takes. Above 1 it does not fit."""

    def budgets(self, room: RoomId, operation: Operation) -> Sequence[Budget]:
        """Return every rate limit that the call counts against."""
        return ()

    @abstractmethod
    async def send(self, thread: Thread, content: Content, key: str) -> MessageId:
        """Post a message. `key` is unique to it, and is the same when a send is repeated."""

    @abstractmethod
    async def find(self, thread: Thread, key: str) -> MessageId | None:
        """Return the message that a send of unknown outcome made. None means that repeating the send is safe."""

    @abstractmethod
    async def edit(self, thread: Thread, message: MessageId, content: Content, key: str) -> None:
        """Replace the message's whole content."""

    async def typing(self, thread: Thread, shown: bool, agent: str = "") -> None:
        """Show or end the notice that an agent's reply is on its way. Called about once a second during a turn."""
        return
