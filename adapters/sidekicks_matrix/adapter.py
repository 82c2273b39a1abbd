"""The port, on Matrix."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from sidekicks_bridge.chat.events import Event, Message, MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.outgoing import Budget, Content, Features, Operation
from sidekicks_bridge.chat.port import Host, Refused
from sidekicks_bridge.chat.retry import persist
from sidekicks_matrix import outbound
from sidekicks_matrix.api import Client, Json, MatrixRefused
from sidekicks_matrix.inbound import Reader
from sidekicks_matrix.login import sign_in
from sidekicks_matrix.membership import Membership
from sidekicks_matrix.settings import MatrixSettings
from sidekicks_matrix.sync import Sync
from sidekicks_matrix.typing_notice import TypingNotice


class MatrixAdapter:
    features = Features(buttons=False, typing=True)
    _sync: Sync

    def __init__(self, settings: MatrixSettings, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._client = Client(settings.homeserver, settings.user)
        self._membership = Membership(self._client, host)
        self._typing = TypingNotice(self._client)
        # Synapse has one bucket for all of an account's messages and edits, in all rooms.
        self._budget = Budget("messages", settings.messages_per_second, burst=10)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        async with self._client.client_session:
            await persist(partial(sign_in, self._client, self._settings, self._host))
            await persist(self._membership.load)
            self._sync = Sync(self._client, self._host, self._reader, self._membership.answer)
            await self._sync.start(self._join_rooms)
            yield

    async def listen(self) -> None:
        await self._sync.run()

    async def complete(self, event: Event) -> Event:
        return event

    async def resolve(self, reference: str) -> RoomId:
        return await self._membership.resolve(reference)

    async def groups(self, user: UserId) -> frozenset[str]:
        return frozenset({"*:" + user.partition(":")[2]})

    async def is_member(self, room: RoomId, user: UserId) -> bool:
        known = self._client.rooms.get(room)
        return bool(known) and user in known.users and user not in known.invited_users

    async def history(self, thread: Thread, limit: int) -> list[Message]:
        assert thread.root
        room, call = thread.room, self._client.call
        root = await call("GET", "rooms", room, "event", thread.root)
        replies = await call(
            "GET", "rooms", room, "relations", thread.root, "m.thread", query={"limit": limit}, version="v1"
        )
        events = [root, *(event for event in reversed(replies["chunk"]) if event["sender"] != self._client.user_id)]
        return [message for event in events if (message := self._reader(room).message(event))]

    def fullness(self, room: RoomId, content: Content) -> float:
        return outbound.fullness(self._body(room, content), encrypted=room in self._client.encrypted_rooms)

    def budgets(self, room: RoomId, operation: Operation) -> list[Budget]:
        return [self._budget]

    async def send(self, thread: Thread, content: Content, key: str) -> MessageId:
        body = self._body(thread.room, content)
        if thread.root:
            try:
                return await self._put(thread.room, outbound.in_thread(body, thread.root), key)
            except MatrixRefused as error:
                if error.status != 400:  # Else the root is purged, or is an event that cannot carry a thread.
                    raise
        return await self._put(thread.room, body, key)

    async def find(self, thread: Thread, key: str) -> MessageId | None:
        """The key is the transaction id, which the server answers with the same event."""
        return None

    async def edit(self, thread: Thread, message: MessageId, content: Content, key: str) -> None:
        await self._put(thread.room, outbound.as_edit(self._body(thread.room, content), message), key)

    async def typing(self, thread: Thread, shown: bool) -> None:
        await self._typing.set(thread, shown)

    async def _put(self, room: RoomId, body: Json, key: str) -> MessageId:
        if room in self._client.encrypted_rooms:
            raise Refused("The room is encrypted, and the bridge sends no plain text there.")
        sent = await self._client.call("PUT", "rooms", room, "send", "m.room.message", key, body=body)
        return MessageId(sent["event_id"])

    async def _join_rooms(self) -> None:
        for references in self._settings.rooms.values():
            for reference in references:
                await self._membership.join_if_open(reference)

    def _reader(self, room: RoomId) -> Reader:
        return Reader(room, self._client.user_id, self._membership.is_direct(room), partial(self._name_of, room))

    def _body(self, room: RoomId, content: Content) -> Json:
        return outbound.message(content, partial(self._name_of, room))

    def _name_of(self, room: RoomId, user: UserId) -> str:
        """With the id added when two people in the room share the name."""
        known = self._client.rooms.get(room)
        return str((known and known.user_name(user)) or user)
