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
from sidekicks_bridge.inbound.plain_answers import AnswerCandidate, PlainAnswerReader
from sidekicks_bridge.inbound.refusals import explain_unreadable
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.access import AccessControl, UserAccess
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.identity_phrases import IdentityPhrase
from sidekicks_bridge.rooms.restore import RestoreNotices
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import URGENT_VERBS, ChatCommand, Verb, read_button
from sidekicks_bridge.routing.route import AgentRequest
from sidekicks_bridge.store.inbox import InboxEvent
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry
from sidekicks_bridge.timing import steady_time
from sidekicks_bridge.triggers.messages import MessageTriggers
from sidekicks_bridge.voice.notes import HeardRequest, VoiceNoteReader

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
        answers: PlainAnswerReader,
        triggers: MessageTriggers,
        voice: VoiceNoteReader,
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
        self._answers = answers
        self._triggers = triggers
        self._voice = voice
        self._restore = restore
        self._relay = relay
        self._say = say
        self._serving_since = steady_time()

    def command_in(self, event: Event) -> ChatCommand | None:
        """Return the command that a message or a click gives, without a call to the platform."""
        if isinstance(event, Click):
            return read_button(event.value)
        if isinstance(event, Message) and not event.from_bot and ("!" in event.text or "！" in event.text):
            return self._router.command_in(self._preview(event))
        return None

    def note_arrival(self, received: InboxEvent) -> AnswerCandidate | None:
        """Return the request that the event may plainly answer. Call this for every event, in the order of arrival."""
        event = received.event
        if not isinstance(event, Message | Unreadable):
            return None
        candidate = self._answers.note_message(self.thread_of(event), received.arrived)
        return candidate if isinstance(event, Message) else None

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
                    self._router.follow_move(event)

    async def stop_early(self, received: InboxEvent, command: ChatCommand) -> bool:
        """Carry out a `!stop` ahead of its place, leaving it in the inbox. Return True if it stopped anything."""
        event = received.event
        assert isinstance(event, Message | Click)
        access = await self._access.in_channel(
            event.sender, self._bindings.known_channel(event.room), direct=self._is_direct(event), room=event.room
        )
        if not access.role:
            return False
        if isinstance(event, Message):
            source = self._router.source_of(await self._with_name(event), received, access, self._is_direct(event))
        else:
            source = self._source_of_click(await self._with_name(event), received, access)
        with self._store.transaction(durable=False):
            return not self._is_before_restore(source) and self._commands.run(command, source, quiet=True)

    async def answer_early(self, received: InboxEvent, candidate: AnswerCandidate) -> bool:
        """Settle the request if the message answers it, and its sender may. Return True if it is then handled."""
        raw, request = received.event, candidate.request
        assert isinstance(raw, Message)
        await self._approvals.until_cards_are_sent(raw.room)
        command = self._answers.command_for(candidate, self._preview(raw), received.arrived - raw.age)
        channel, direct = self._bindings.known_channel(raw.room), self._is_direct(raw)
        if command is None or not (channel or direct):
            return False
        access = await self._access.in_channel(raw.sender, channel, direct=direct, room=raw.room)
        if not self._approvals.may_answer(request, command.verb, raw.sender, access.role):
            return False
        source = self._router.source_of(await self._with_name(raw), received, access, direct)
        with self._handling(received):
            self._commands.run(command, source)
        return True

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

        if self._router.is_chatter(self._preview(raw), direct=direct):
            await self._on_chatter(received, raw, channel, direct=direct)
            return
        access = await self._access.in_channel(raw.sender, channel, direct=direct, room=raw.room)
        if not access.role:
            with self._handling(received):
                self._pass_as_chatter(received, raw, self._access.known_role(raw.sender), direct=direct)
            return

        message = await (self._with_name(raw) if is_urgent else self._complete(raw))
        if command and is_urgent and command.verb is not Verb.STOP:
            await self._approvals.until_cards_are_sent(raw.room)
        intent = self._router.route(message, access, direct=direct)
        heard = await self._voice.hear(message, intent) if isinstance(intent, AgentRequest) else None
        with self._handling(received):
            source = self._router.source_of(message, received, access, direct)
            if heard:
                self._request_by_voice(heard, source)
            elif intent is None:
                self._pass_as_chatter(received, raw, access.role, direct=direct)
            else:
                self._act(intent, message, source, quiet=quiet)

    async def _on_chatter(self, received: InboxEvent, raw: Message, channel: str | None, *, direct: bool) -> None:
        """Keep the message as context. Only one that seems to misspell an agent's name costs a lookup."""
        preview, role = self._preview(raw), self._access.known_role(raw.sender)

        def name_of(user: UserId, stored: str) -> str:
            return self._preview(Message(raw.room, raw.id, user, stored, "")).sender_name

        meant = [] if role is Role.STRANGER else self._router.misspelt_agents(preview, name_of)
        access = await self._access.in_channel(raw.sender, channel, direct=direct, room=raw.room) if meant else None
        with self._handling(received):
            self._pass_as_chatter(received, raw, role, direct=direct)
            if access:
                source = self._router.source_of(preview, received, access, direct)
                if not self._is_before_restore(source):
                    self._admission.suggest(meant, source)

    def _pass_as_chatter(self, received: InboxEvent, raw: Message, role: Role | None, *, direct: bool) -> None:
        """Keep a message that is neither a request nor a command. Only such a one can set off a trigger."""
        self._router.keep_as_context(raw, role, direct=direct)
        self._triggers.note(raw, self._router.thread_of(raw, direct=direct), received.at - raw.age)

    def _act(self, intent: ChatCommand | AgentRequest, message: Message, source: SenderContext, *, quiet: bool) -> None:
        if isinstance(intent, AgentRequest):
            self._request(intent, message, source)
        elif not self._is_before_restore(source) and self._admission.admit_command(intent, source):
            self._commands.run(intent, source, quiet=quiet)

    def _request_by_voice(self, heard: HeardRequest, source: SenderContext) -> None:
        if not self._is_before_restore(source):
            self._relay.say(source.thread, heard.notice)
        if heard.request:
            self._request(heard.request, heard.message, source)

    def _request(
        self, request: AgentRequest, message: Message, source: SenderContext, edited: TranscriptEntry | None = None
    ) -> None:
        if not self._is_before_restore(source, edited):
            if self._admission.admit_request(request, message, source, edited):
                self._approvals.remind(source.thread, request.agents)
        elif request.agents:
            self._admission.set_aside(request, message, source, edited)
            self._restore.offer_retry(source.thread)

    def _is_before_restore(self, source: SenderContext, edited: TranscriptEntry | None = None) -> bool:
        """Return whether the event may have been handled before a restore. What is sent during this run has not."""
        if edited:
            return self._restore.covers(edited.at)
        return source.sent < self._serving_since and self._restore.covers(source.at)

    async def _on_click(self, received: InboxEvent, click: Click, *, quiet: bool) -> None:
        command, channel = read_button(click.value), self._bindings.known_channel(click.room)
        access = await self._access.in_channel(click.sender, channel, direct=self._is_direct(click), room=click.room)
        source = self._source_of_click(await self._with_name(click), received, access)
        with self._handling(received):
            if self._is_before_restore(source):
                return
            if not access.role:
                self._relay.say(source.thread, self._say(Phrase.NOT_A_USER), only_for=click.sender)
            elif command and self._admission.admit_command(command, source):
                self._commands.run(command, source, privately=True, quiet=quiet)

    def _source_of_click(self, click: Click, received: InboxEvent, access: UserAccess) -> SenderContext:
        thread, channel, direct = (
            self.thread_of(click),
            self._bindings.known_channel(click.room),
            self._is_direct(click),
        )
        return SenderContext(
            click.sender, click.sender_name, received.at, received.arrived, thread, access, channel, direct
        )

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
            is_answer = role and self._approvals.is_open(thread, reaction.id)
            if is_answer and reaction.yes and reaction.forgeable:
                self._relay.say(thread, self._say(IdentityPhrase.FORGEABLE_REACTION), only_for=reaction.sender)
            elif is_answer:
                sender, name = reaction.sender, reaction.sender_name
                source = SenderContext(
                    sender, name, received.at, received.arrived, thread, UserAccess(role), card=reaction.id
                )
                self._commands.run(ChatCommand(Verb.APPROVE if reaction.yes else Verb.DENY), source, privately=True)

    async def _on_edit(self, received: InboxEvent, edit: Edit) -> None:
        """An edit of chatter stays as raw as the chatter is, unless it makes the message a request."""
        entry = self._store.transcript.find(edit.room, edit.id)
        may_start = entry is not None and entry.unaddressed and entry.sender == edit.sender
        if entry and may_start and await self._start_edited(received, edit, entry):
            return
        if entry and not entry.raw:
            edit = await self._complete(edit)
        with self._handling(received):
            self._admission.revise(edit)

    async def _start_edited(self, received: InboxEvent, edit: Edit, entry: TranscriptEntry) -> bool:
        """Handle the edited message as a request, if it now mentions an agent. Return False if it is not one."""
        assert entry.thread
        root = None if entry.thread.root == edit.id else entry.thread.root
        raw = Message(edit.room, edit.id, edit.sender, entry.name, edit.text, root, entry.files, entry.reply_to)
        channel = await self._bindings.channel(edit.room)
        direct = channel is None and edit.group
        raw = replace(raw, direct=direct, group=direct)
        if not (channel or direct) or not self._router.names_an_agent(self._preview(raw)):
            return False
        access = await self._access.in_channel(edit.sender, channel, direct=direct, room=edit.room)
        if not access.role:
            return False
        message = await self._complete(raw)
        request = self._router.route(message, access, direct=direct)
        if not isinstance(request, AgentRequest):
            return False
        with self._handling(received):
            self._admission.revise(replace(edit, text=message.text))
            self._request(request, message, self._router.source_of(message, received, access, direct), entry)
        return True

    async def _on_unreadable(self, received: InboxEvent, event: Unreadable) -> None:
        is_heard = await self._bindings.channel(event.room) is not None or event.direct
        role = await self._access.role(event.sender) if is_heard else Role.STRANGER
        with self._handling(received):
            if not role or (event.claimed and self._router.is_chatter(event.claimed, direct=self._is_direct(event))):
                return
            if event.claimed or not self._restore.explains_unreadable(event.room, received.at):
                self._relay.say(self.thread_of(event), explain_unreadable(event, self._say))

    def _is_direct(self, event: Event) -> bool:
        is_flagged = isinstance(event, Message | Click | Unreadable) and event.direct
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
