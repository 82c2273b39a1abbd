"""The chat adapter for Matrix."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain
from urllib.parse import quote

from sidekicks_bridge.chat.events import Attachment, Edit, Event, Message, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.linked_messages import Written, with_linked_messages
from sidekicks_bridge.chat.outgoing import Budget, Content, Features, Operation
from sidekicks_bridge.chat.port import AgentProfile, ChatAdapter, Host, Refused
from sidekicks_matrix import outbound
from sidekicks_matrix.account import SignedInDevice
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.appservice.agent_accounts import AgentAccounts
from sidekicks_matrix.crypto import identity
from sidekicks_matrix.crypto.peer_identities import IdentityPins
from sidekicks_matrix.history import read_message, read_thread
from sidekicks_matrix.links import MESSAGE_LINK, target_of
from sidekicks_matrix.login import sign_in
from sidekicks_matrix.membership import RoomMembership
from sidekicks_matrix.own_accounts import OwnAccounts
from sidekicks_matrix.participant import Participant
from sidekicks_matrix.posting import MessagePoster
from sidekicks_matrix.room_history import read_link, read_page
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.settings import MatrixSettings

_SERVICE_BUDGET = Budget("service", 1000, burst=10)
"""A service has no limit unless its registration asks for one, which is then learned."""


class MatrixAdapter(ChatAdapter):
    """Implements `ChatAdapter` with the bot's account and, given the application service, one for each agent."""

    features = Features(buttons=False, typing=True)

    def __init__(self, settings: MatrixSettings, host: Host) -> None:
        self._settings = settings
        self._own = OwnAccounts(settings, host)
        self._pins = IdentityPins(host)
        self._client = MatrixClient(settings.homeserver, settings.user)
        self._rooms = RoomStateCache(host)
        self._membership = RoomMembership(self._client, host, self._rooms, settings.named_servers)
        device = SignedInDevice(self._client, partial(sign_in, settings, host), self._pins)
        self._bot = Participant(device, self._rooms, self._membership, self._own, host)
        self._agents = AgentAccounts(self._bot, settings, self._own, host)
        self._poster = MessagePoster(self._reader_of, self._agents, self._own)
        # Synapse has one bucket for all of an account's messages and edits, in all rooms.
        own_budget = Budget("messages", settings.messages_per_second, burst=10)
        self._budget = _SERVICE_BUDGET if settings.appservice else own_budget

    @property
    def connected(self) -> bool:
        return self._bot.sync.connected

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        await self._agents.check_stamps()
        async with self._bot.device.signed_in():
            self._own.bot = self._bot.id
            await self._bot.start(chain.from_iterable(self._settings.rooms.values()), self._agents.note_sync)
            async with self._agents.running():
                yield

    async def listen(self) -> None:
        await self._bot.listen()

    async def reset_identity(self, ask_password: Callable[[], str], trust: UserId | None = None) -> str:
        """Replace the bot's identity, or the pinned one of `trust`, and say what was done. Needs no `connect`."""
        if trust:
            await self._client.client_session.close()
            if trust not in self.changed_identities():
                raise Refused(f"The bridge has seen no new identity of {trust}. Have them write in an encrypted room.")
            self.accept_identity(trust)
            return f"The new identity of {trust} is accepted."
        password = self._settings.password
        async with self._bot.device.signed_in(wait=False):
            device = self._bot.device.encryption.device
            await identity.replace(self._client, device, password.get_secret_value if password else ask_password)
        return f"{device.user_id} has a new signing identity, and its device {device.device_id} is signed by it."

    def expect_agents(self, agents: Sequence[AgentProfile]) -> None:
        self._agents.configure(agents)

    def place_agents(self, rooms: Mapping[RoomId, Sequence[str]]) -> None:
        self._agents.place(rooms)

    def is_authenticated(self, room: RoomId) -> bool:
        return self._reader_of(room).rooms.encryption(room) is not None

    def changed_identities(self) -> Sequence[UserId]:
        return self._pins.changed_users()

    def accept_identity(self, user: UserId) -> None:
        self._pins.accept(user)

    def preview(self, event: Event) -> Event:
        return event

    async def complete(self, event: Event) -> Event:
        return await self._with_linked_messages(event) if isinstance(event, Message | Edit) else event

    async def _with_linked_messages(self, event: Written) -> Written:
        return await with_linked_messages(event, MESSAGE_LINK, partial(self._read_linked, event.sender, event.room))

    async def _read_linked(self, sender: UserId, into: RoomId, link: re.Match[str]) -> Message | None:
        """Return the linked message if it is in the same room or a public one, and the sender can read it there."""
        reference, message = target_of(link)
        room = await self.resolve(reference)
        reader = self._reader_of(room)
        if not (room == into or self._rooms.is_public(room)) or not reader.rooms.has_joined(room, sender):
            return None
        may_read = partial(reader.rooms.may_read, room, sender)
        return await read_message(reader.client, reader.parser(room), reader.decrypt, message, may_read)

    async def resolve(self, reference: str) -> RoomId:
        return await self._membership.resolve(reference)

    def expect(self, references: Iterable[str]) -> None:
        self._bot.sync.expect(references)

    def link(self, thread: Thread) -> str:
        """Return a matrix.to link. A room's id may name no server, so the link names the bot's."""
        path = "/".join(quote(part, safe="!$:") for part in (thread.room, thread.root) if part)
        return f"https://matrix.to/#/{path}?via={quote(self._client.user_id.partition(':')[2], safe='')}"

    async def groups(self, user: UserId) -> frozenset[str]:
        return self.possible_groups(user)

    def possible_groups(self, user: UserId) -> frozenset[str]:
        return frozenset({"*:" + user.partition(":")[2]})

    async def is_public(self, room: RoomId) -> bool:
        return self._rooms.is_public(room)

    async def is_member(self, room: RoomId, user: UserId) -> bool:
        return self._reader_of(room).rooms.has_joined(room, user)

    async def history(self, thread: Thread, limit: int) -> list[Message]:
        assert thread.root
        reader = self._reader_of(thread.room)
        parser = reader.parser(thread.room)
        messages = await read_thread(reader.client, reader.rooms, parser, reader.decrypt, thread.root, limit)
        return [await self._with_linked_messages(message) for message in messages]

    async def message(self, room: RoomId, message: MessageId) -> Message | None:
        reader = self._reader_of(room)
        return await read_message(reader.client, reader.parser(room), reader.decrypt, message)

    async def earlier_messages(
        self, room: RoomId, cursor: str, since: float, until: float
    ) -> tuple[list[Message], str]:
        reader = self._reader_of(room)
        return await read_page(reader.client, reader.rooms, reader.parser(room), reader.decrypt, cursor, since)

    async def linked_message(self, room: RoomId, link: str) -> Message | None:
        reader = self._reader_of(room)
        return await read_link(reader.client, reader.parser(room), reader.decrypt, link)

    def may_read(self, room: RoomId, user: UserId, sent_at: float) -> bool:
        return self._reader_of(room).rooms.may_read(room, user, int(sent_at * 1000))

    async def download(self, file: Attachment, limit: int) -> bytes:
        return await self._bot.media.download(file, limit)

    def fullness(self, room: RoomId, content: Content) -> float:
        name_of = partial(self._reader_of(room).rooms.name_of, room)
        return outbound.fullness(content, name_of, encrypted=self.is_authenticated(room))

    def budgets(self, room: RoomId, operation: Operation) -> list[Budget]:
        return [self._budget]

    async def send(self, thread: Thread, content: Content, key: str) -> MessageId:
        return await self._poster.send(thread, content, key)

    async def find(self, thread: Thread, key: str) -> MessageId | None:
        return await self._poster.find(thread, key)

    async def edit(self, thread: Thread, message: MessageId, content: Content, key: str) -> None:
        await self._poster.edit(thread.room, message, content, key)

    async def typing(self, thread: Thread, shown: bool, agent: str = "") -> None:
        await self._poster.typing(thread, shown, agent)

    def _reader_of(self, room: RoomId) -> Participant:
        """Return the account that follows the room: the bot, unless it is an agent's direct message."""
        if room not in self._rooms:
            for account in self._agents:
                if room in account.participant.rooms:
                    return account.participant
        return self._bot
