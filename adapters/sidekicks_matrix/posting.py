"""Posts and edits, each as the right account."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_bridge.chat.port import Forbidden, Refused
from sidekicks_matrix import outbound
from sidekicks_matrix.api import Json, MatrixRefused
from sidekicks_matrix.appservice.agent_accounts import AgentAccounts
from sidekicks_matrix.own_accounts import OwnAccounts
from sidekicks_matrix.participant import Participant
from sidekicks_matrix.sent_messages import SentMessages


class MessagePoster:
    """An agent speaks from its own account where it can. Elsewhere the room's reader does, under the agent's name."""

    def __init__(self, reader_of: Callable[[RoomId], Participant], agents: AgentAccounts, own: OwnAccounts) -> None:
        self._reader_of = reader_of
        self._agents = agents
        self._own = own
        self._sent = SentMessages(own)

    async def send(self, thread: Thread, content: Content, key: str) -> MessageId:
        reader = self._reader_of(thread.room)
        account = await self._agents.entered(content.author.name, thread.room) if content.author else None
        if account is None:
            return await self._send(reader, reader, thread, content, key)
        try:
            return await self._send(account.participant, reader, thread, content, key)
        except Forbidden as error:
            message = await self._send(reader, reader, thread, content, key)
            account.note_refusal(thread.room, error)
            return message

    async def find(self, thread: Thread, key: str) -> MessageId | None:
        return await self._sent.find(self._reader_of(thread.room).client, thread, key)

    async def edit(self, room: RoomId, message: MessageId, content: Content, key: str) -> None:
        """Edit as the message's sender. If only that account cannot, refuse, so that the rest goes in a new message."""
        reader = self._reader_of(room)
        sender = await self._sent.sender_of(reader.client, room, message)
        if sender == reader.id:
            await self._edit(reader, reader, room, message, content, key)
            return
        account = await self._agents.entered(self._own.agents.get(sender, ""), room)
        if account and account.participant.id == sender:
            with suppress(Forbidden):
                await self._edit(account.participant, reader, room, message, content, key)
                return
        if not await reader.sender(reader).may_post(room):
            raise Forbidden("The bot may not post in the room.")
        raise Refused(f"{sender} can no longer edit its message.")

    async def typing(self, thread: Thread, shown: bool, agent: str) -> None:
        reader, account = self._reader_of(thread.room), self._agents.get(agent)
        if account:
            account.note_activity(thread.room)
        own = account.participant if account and account.is_in(thread.room) else reader
        await own.typing.set(thread, shown)
        if own is not reader:  # It may have stood in until the account had joined.
            await reader.typing.set(thread, False)

    async def _send(
        self, speaker: Participant, reader: Participant, thread: Thread, content: Content, key: str
    ) -> MessageId:
        sender, room = speaker.sender(reader), thread.room
        body = await sender.upload(room, content.file) if content.file else self._body(speaker, reader, room, content)
        try:
            message = await sender.put(room, outbound.in_thread(body, thread.root) if thread.root else body, key)
        except MatrixRefused as error:
            if not thread.root or error.status != 400:
                raise
            message = await sender.put(room, body, key)  # The root is purged, or cannot carry a thread.
        self._sent.note(message, speaker.id)
        return message

    async def _edit(
        self, speaker: Participant, reader: Participant, room: RoomId, message: MessageId, content: Content, key: str
    ) -> None:
        body = self._body(speaker, reader, room, content)
        await speaker.sender(reader).put(room, outbound.as_edit(body, message), key)

    def _body(self, speaker: Participant, reader: Participant, room: RoomId, content: Content) -> Json:
        name_of = partial(reader.rooms.name_of, room)
        if content.author and self._own.agents.get(speaker.id) == content.author.name:
            return outbound.as_agents_own(outbound.message(replace(content, author=None), name_of))
        return outbound.message(content, name_of)
