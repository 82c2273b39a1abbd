"""Handles one event: first its lookups, then all that it causes, in the transaction that marks it as handled."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar, cast

import anyio

from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.chat.events import (
    Click,
    Deletion,
    Edit,
    Event,
    Message,
    Moved,
    Reaction,
    Thread,
    Unreadable,
    UserId,
)
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.inbound.admission import TurnAdmission
from sidekicks_bridge.inbound.commands.table import CommandTable
from sidekicks_bridge.inbound.message_router import MessageRouter
from sidekicks_bridge.inbound.source import EventSource
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.access import AccessControl, UserAccess
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.restore import RestoreNotices
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import URGENT_VERBS, ChatCommand, Verb, read_button
from sidekicks_bridge.routing.route import AgentRequest
from sidekicks_bridge.store.inbox import InboxEvent
from sidekicks_bridge.store.store import Store

_NAME_TIMEOUT = 2.0
"""How long a `!stop` or an answer waits for its sender's name."""

E = TypeVar("E", bound=Event)
Sent = TypeVar("Sent", Message, Click, Reaction)


class EventHandler:
    """Acts on the events of one platform. `handle` may be called again after it has raised a `ChatError`."""

    def __init__(
        self,
        store: Store,
        adapter: ChatAdapter,
        bindings: RoomBindings,
        access: AccessControl,
        router: MessageRouter,
        admission: TurnAdmission,
        commands: CommandTable,
        approvals: PendingApprovals,
        restore: RestoreNotices,
        relay: Relay,
        say: Translator,
    ) -> None:
        self._store = store
        self._adapter = adapter
        self._bindings = bindings
        self._access = access
        self._router = router
        self._admission = admission
        self._commands = commands
        self._approvals = approvals
        self._restore = restore
        self._relay = relay
        self._say = say

    def command_in(self, event: Event) -> ChatCommand | None:
        """Return the command that a message or a click gives, without a call to the platform."""
        if isinstance(event, Click):
            return read_button(event.value)
        if isinstance(event, Message) and "!" in event.text and not event.from_bot:
            return self._router.command_in(self._preview(event))
        return None

    def thread_of(self, event: Message | Click | Reaction | Unreadable) -> Thread:
        return self._router.thread_of(event, direct=self._is_direct(event))

    def is_admin(self, user: UserId) -> bool:
        return self._access.known_role(user) is Role.ADMIN

    async def handle(self, received: InboxEvent, *, quiet: bool = False) -> None:
        """With `quiet`, a command's refusal is not posted."""
        match event := received.event:
            case Message():
                await self._on_message(received, event, quiet=quiet)
            case Click():
                await self._on_click(received, event, quiet=quiet)
            case Reaction():
                await self._on_reaction(received, event)
            case Edit():
                await self._on_edit(received, event)
            case Deletion():
                with self._handling(received):
                    self._admission.revise(event)
            case Unreadable():
                await self._on_unreadable(received, event)
            case Moved():
                await self._bindings.channel(event.room)
                with self._handling(received):
                    self._bindings.move(event.room, event.to)

    async def stop_early(self, received: InboxEvent, command: ChatCommand) -> bool:
        """Carry out a `!stop` ahead of its place, leaving it in the inbox. Return True if it stopped anything."""
        event = received.event
        assert isinstance(event, Message | Click)
        access = await self._access.in_channel(
            event.sender, self._bindings.known_channel(event.room), direct=self._is_direct(event)
        )
        if not access.role:
            return False
        if isinstance(event, Message):
            source = self._router.source_of(await self._with_name(event), received.at, access, self._is_direct(event))
        else:
            source = self._source_of_click(await self._with_name(event), received.at, access)
        with self._store.transaction(durable=False):
            return not self._restore.covers(source.at) and self._commands.run(command, source, quiet=True)

    def give_up(self, received: InboxEvent) -> None:
        """Tell the thread of a message that could not be looked up."""
        with self._handling(received):
            if isinstance(received.event, Message):
                self._relay.say(self.thread_of(received.event), self._say(Phrase.LOOKUP_FAILED))

    def pass_over(self, received: InboxEvent) -> None:
        self._store.inbox.handled(received)

    @contextmanager
    def _handling(self, received: InboxEvent) -> Iterator[None]:
        # Not flushed to disk: after a power cut the event is handled again, and nothing has acted on it yet.
        with self._store.transaction(durable=False):
            self._store.inbox.handled(received)
            yield

    async def _on_message(self, received: InboxEvent, raw: Message, *, quiet: bool) -> None:
        command = self.command_in(raw)
        is_urgent = command is not None and command.verb in URGENT_VERBS
        channel = self._bindings.known_channel(raw.room)
        if not (is_urgent and raw.direct):  # A direct message is never found among the configured rooms.
            channel = await self._bindings.channel(raw.room)
        direct = channel is None and raw.direct
        binds_room = command is not None and command.verb is Verb.BIND and self.is_admin(raw.sender)
        if not (channel or direct or binds_room):
            with self._handling(received):
                return

        access = UserAccess(Role.STRANGER)
        if not self._router.is_chatter(self._preview(raw), direct=direct):
            access = await self._access.in_channel(raw.sender, channel, direct=direct)
        if not access.role:
            with self._handling(received):
                self._router.keep_as_context(raw, self._access.known_role(raw.sender), direct=direct)
            return

        message = await (self._with_name(raw) if is_urgent else self._complete(raw))
        if command and is_urgent and command.verb is not Verb.STOP:
            await self._approvals.until_cards_are_sent(raw.room)
        with self._handling(received):
            source = self._router.source_of(message, received.at, access, direct)
            intent = self._router.route(message, access, direct=direct)
            if intent is None:
                self._router.keep_as_context(raw, access.role, direct=direct)
            else:
                self._act(intent, message, source, quiet=quiet)

    def _act(self, intent: ChatCommand | AgentRequest, message: Message, source: EventSource, *, quiet: bool) -> None:
        if self._restore.covers(source.at):
            if isinstance(intent, AgentRequest) and intent.agents:
                self._admission.set_aside(intent, message, source)
                self._restore.offer_retry(source.thread)
        elif isinstance(intent, AgentRequest):
            self._admission.admit_request(intent, message, source)
        elif self._admission.admit_command(intent, source):
            self._commands.run(intent, source, quiet=quiet)

    async def _on_click(self, received: InboxEvent, click: Click, *, quiet: bool) -> None:
        access = await self._access.in_channel(click.sender, self._bindings.known_channel(click.room))
        source = self._source_of_click(await self._with_name(click), received.at, access)
        command = read_button(click.value)
        with self._handling(received):
            if self._restore.covers(received.at):
                return
            if not access.role:
                self._relay.say(source.thread, self._say(Phrase.NOT_A_USER), only_for=click.sender)
            elif command:
                self._commands.run(command, source, privately=True, quiet=quiet)

    def _source_of_click(self, click: Click, at: float, access: UserAccess) -> EventSource:
        return EventSource(click.sender, click.sender_name, at, self.thread_of(click), access)

    async def _on_reaction(self, received: InboxEvent, reaction: Reaction) -> None:
        """Only a reaction to an open request means anything, so no other costs a lookup."""
        await self._approvals.until_cards_are_sent(reaction.room)
        thread = self.thread_of(reaction)
        role = Role.STRANGER
        if self._approvals.is_open(thread, reaction.id):
            role = await self._access.role(reaction.sender)
        if role:
            reaction = await self._with_name(reaction)
        with self._handling(received):
            if role and self._approvals.is_open(thread, reaction.id):
                sender, name = reaction.sender, reaction.sender_name
                source = EventSource(sender, name, received.at, thread, UserAccess(role), card=reaction.id)
                self._commands.run(ChatCommand(Verb.APPROVE if reaction.yes else Verb.DENY), source, privately=True)

    async def _on_edit(self, received: InboxEvent, edit: Edit) -> None:
        """An edit of chatter stays as raw as the chatter is."""
        completed = None
        if self._store.transcript.is_completed(edit.room, edit.id):
            completed = await self._complete(edit)
        with self._handling(received):
            self._admission.revise(completed or edit)

    async def _on_unreadable(self, received: InboxEvent, event: Unreadable) -> None:
        is_heard = await self._bindings.channel(event.room) is not None or event.direct
        role = await self._access.role(event.sender) if is_heard else Role.STRANGER
        with self._handling(received):
            if role and not self._restore.explains_unreadable(event.room, received.at):
                self._relay.say(self.thread_of(event), self._say(Phrase.UNREADABLE))

    def _is_direct(self, event: Event) -> bool:
        is_flagged = isinstance(event, Message | Unreadable) and event.direct
        return is_flagged and self._bindings.known_channel(event.room) is None

    def _preview(self, event: E) -> E:
        return cast(E, self._adapter.preview(event))

    async def _complete(self, event: E) -> E:
        return cast(E, await self._adapter.complete(event))

    async def _with_name(self, event: Sent) -> Sent:
        """Return the event's preview. The only lookup is for its sender's name, briefly, if that is not known yet."""
        preview = self._preview(event)
        if preview.sender_name != event.sender:
            return preview
        with anyio.move_on_after(_NAME_TIMEOUT):
            nameless = Message(event.room, event.id, event.sender, event.sender_name, "")
            return replace(preview, sender_name=(await self._complete(nameless)).sender_name)
        return preview
