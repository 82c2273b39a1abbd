"""The chat adapter for Matrix."""

import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain
from urllib.parse import quote

from sidekicks_bridge.chat.events import Attachment, Edit, Event, Message, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.linked_messages import Written, with_linked_messages
from sidekicks_bridge.chat.outgoing import Budget, Content, Features, Operation
from sidekicks_bridge.chat.port import ChatAdapter, Host
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix import outbound
from sidekicks_matrix.account import BotAccount
from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused
from sidekicks_matrix.crypto import identity
from sidekicks_matrix.crypto.room_keys import DecryptFailure
from sidekicks_matrix.event_delivery import EventDelivery
from sidekicks_matrix.history import read_message, read_thread
from sidekicks_matrix.inbound import MatrixEventParser
from sidekicks_matrix.links import MESSAGE_LINK, target_of
from sidekicks_matrix.media import MediaRepository
from sidekicks_matrix.membership import RoomMembership
from sidekicks_matrix.room_history import read_link, read_page
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.sender import EventSender
from sidekicks_matrix.settings import MatrixSettings
from sidekicks_matrix.sync import SyncLoop
from sidekicks_matrix.typing_notice import TypingNotice


class MatrixAdapter(ChatAdapter):
    """Implements `ChatAdapter` with one Matrix account."""

    features = Features(buttons=False, typing=True)
    _sync: SyncLoop

    def __init__(self, settings: MatrixSettings, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._client = MatrixClient(settings.homeserver, settings.user)
        self._account = BotAccount(self._client, settings, host)
        self._rooms = RoomStateCache(host)
        self._membership = RoomMembership(self._client, host, self._rooms)
        self._media = MediaRepository(self._client)
        self._sender = EventSender(self._client, self._account, self._rooms, self._media, host)
        self._typing = TypingNotice(self._client)
        # Synapse has one bucket for all of an account's messages and edits, in all rooms.
        self._budget = Budget("messages", settings.messages_per_second, burst=10)

    @property
    def connected(self) -> bool:
        return self._sync.connected

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self._account.signed_in():
            await with_retries(self._membership.load)
            delivery = EventDelivery(self._client.user_id, self._host, self._rooms, self._parser, self._decrypt)
            self._sync = SyncLoop(self._client, self._host, self._account, self._rooms, self._membership, delivery)
            await self._sync.start(chain.from_iterable(self._settings.rooms.values()))
            yield

    async def listen(self) -> None:
        await self._account.run(self._sync.run, self._sync.retry_queue.run)

    async def reset_identity(self, ask_password: Callable[[], str]) -> str:
        """Replace the account's cross-signing identity, and return what to tell the operator. Needs no `connect`."""
        password = self._settings.password
        async with self._account.signed_in(wait=False):
            device = self._account.encryption.device
            await identity.replace(self._client, device, password.get_secret_value if password else ask_password)
        return f"{device.user_id} has a new signing identity, and its device {device.device_id} is signed by it."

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
        if not (room == into or self._rooms.is_public(room)) or not self._rooms.has_joined(room, sender):
            return None
        may_read = partial(self._rooms.may_read, room, sender)
        return await read_message(self._client, self._parser(room), self._decrypt, message, may_read)

    async def resolve(self, reference: str) -> RoomId:
        return await self._membership.resolve(reference)

    def expect(self, references: Iterable[str]) -> None:
        self._sync.expect(references)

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
        return self._rooms.has_joined(room, user)

    async def history(self, thread: Thread, limit: int) -> list[Message]:
        assert thread.root
        parser = self._parser(thread.room)
        messages = await read_thread(self._client, self._rooms, parser, self._decrypt, thread.root, limit)
        return [await self._with_linked_messages(message) for message in messages]

    async def message(self, room: RoomId, message: MessageId) -> Message | None:
        return await read_message(self._client, self._parser(room), self._decrypt, message)

    async def earlier_messages(
        self, room: RoomId, cursor: str, since: float, until: float
    ) -> tuple[list[Message], str]:
        return await read_page(self._client, self._rooms, self._parser(room), self._decrypt, cursor, since)

    async def linked_message(self, room: RoomId, link: str) -> Message | None:
        return await read_link(self._client, self._parser(room), self._decrypt, link)

    def may_read(self, room: RoomId, user: UserId, sent_at: float) -> bool:
        return self._rooms.may_read(room, user, int(sent_at * 1000))

    async def download(self, file: Attachment, limit: int) -> bytes:
        return await self._media.download(file, limit)

    def fullness(self, room: RoomId, content: Content) -> float:
        name_of = partial(self._rooms.name_of, room)
        return outbound.fullness(content, name_of, encrypted=self._rooms.encryption(room) is not None)

    def budgets(self, room: RoomId, operation: Operation) -> list[Budget]:
        return [self._budget]

    async def send(self, thread: Thread, content: Content, key: str) -> MessageId:
        file = content.file
        body = await self._sender.upload(thread.room, file) if file else self._body(thread.room, content)
        if thread.root:
            try:
                return await self._sender.put(thread.room, outbound.in_thread(body, thread.root), key)
            except MatrixRefused as error:
                if error.status != 400:  # Else the root is purged, or is an event that cannot carry a thread.
                    raise
        return await self._sender.put(thread.room, body, key)

    async def find(self, thread: Thread, key: str) -> MessageId | None:
        """Return None: the key is the transaction id, so the server answers a repeated send with the same event."""
        return None

    async def edit(self, thread: Thread, message: MessageId, content: Content, key: str) -> None:
        await self._sender.put(thread.room, outbound.as_edit(self._body(thread.room, content), message), key)

    async def typing(self, thread: Thread, shown: bool, agent: str = "") -> None:
        await self._typing.set(thread, shown)

    def _decrypt(self, room: RoomId, event: Json) -> Json | DecryptFailure:
        return self._account.encryption.room_keys.decrypt(room, event)

    def _parser(self, room: RoomId) -> MatrixEventParser:
        return MatrixEventParser(
            room, self._client.user_id, self._membership.is_direct(room), partial(self._rooms.name_of, room)
        )

    def _body(self, room: RoomId, content: Content) -> Json:
        return outbound.message(content, partial(self._rooms.name_of, room))
