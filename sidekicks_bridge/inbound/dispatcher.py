"""Takes events from the inbox, in order. What an event causes is stored in the transaction that marks it handled."""

from dataclasses import replace
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Click, Deletion, Edit, Event, Message, Moved, Reaction, Thread, Unreadable
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.inbound.admission import TurnAdmission
from sidekicks_bridge.inbound.commands.context import CommandContext, EventSource
from sidekicks_bridge.inbound.commands.table import carry_out
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.rooms.connection import PlatformConnection, UserAccess
from sidekicks_bridge.rooms.restore import RestoreNotices
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import ChatCommand, Verb, read_button
from sidekicks_bridge.routing.mentions import parse_mentions
from sidekicks_bridge.routing.route import AgentRequest, RoutingContext, route
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.inbox import InboxEvent
from sidekicks_bridge.turns.prompt_run import TurnOutcome
from sidekicks_bridge.turns.queue import TurnQueue

log = structlog.get_logger()


class Dispatcher:
    def __init__(self, chat: PlatformConnection, services: Services, turns: TurnQueue, tasks: TaskGroup) -> None:
        self._chat = chat
        self._services = services
        self._store = services.store
        self._say = services.say
        self._turns = turns
        self._tasks = tasks
        self._intake = TurnAdmission(services, turns)
        self._restoration = RestoreNotices(chat.name, services.store, chat.relay, services.say)

    async def run(self) -> None:
        while True:
            for received in await self._chat.pending():
                try:
                    await with_retries(partial(self._handle, received))
                except (StateError, Unauthorized):
                    raise
                except Exception:
                    log.exception("an event could not be handled, and is passed over", room=received.event.room)
                    self._store.inbox.handled(received)
                await anyio.lowlevel.checkpoint()

    async def _handle(self, received: InboxEvent) -> None:
        event, chat = received.event, self._chat
        channel = await chat.rooms.channel(event.room)
        direct = channel is None and isinstance(event, Message | Unreadable) and event.direct
        access = UserAccess(Role.STRANGER)
        if wanted := channel is not None or direct or _matters_anywhere(event):
            if isinstance(event, Message | Click | Reaction | Unreadable):
                access = await chat.access(event.sender, event.room, direct=direct)
            if access.role or not (isinstance(event, Message) and event.root):  # Else it is dropped unread.
                event = await chat.adapter.complete(event)
            if access.role and (isinstance(event, Reaction) or (isinstance(event, Message) and "!" in event.text)):
                await self._turns.desk.until_shown(event.room)
        # Not flushed to disk: after a power cut the event is handled again, and nothing has acted on it yet.
        with self._store.transaction(durable=False):
            self._store.inbox.handled(received)
            match event:
                case Message() if wanted:
                    self._hear(event, received.at, access, channel, direct=direct)
                case Click() if not self._restoration.covers(received.at):
                    self._click(event, received.at, access)
                case Reaction() if access.role:
                    self._react(event, received.at, access)
                case Edit() | Deletion():
                    self._revise(event)
                case Unreadable() if access.role and not self._restoration.explains_unreadable(event.room, received.at):
                    chat.relay.say(self._thread(event, direct=direct), self._say(Phrase.UNREADABLE))
                case Moved():
                    chat.rooms.move(event.room, event.to)

    def _thread(self, event: Message | Unreadable, *, direct: bool) -> Thread:
        return Thread(self._chat.name, event.room, event.root or (None if direct else event.id))

    def _hear(self, message: Message, at: float, access: UserAccess, channel: str | None, *, direct: bool) -> None:
        store, config = self._store, self._services.config
        origin = store.posts.origin(message.room, message.reply_to) if message.reply_to else None
        thread = origin.thread if origin and not message.root else self._thread(message, direct=direct)
        state = store.threads.state(thread)
        # A reload may have come since the access was looked up.
        access = replace(access, agents={name: via for name, via in access.agents.items() if name in config.agents})
        here = RoutingContext(
            agents=config.agents,
            invited=list(access.agents),
            direct=direct,
            strict=config.bridge.follow_up == "mention",
            thread_agent=(origin and origin.agent) or state.agent,
            partner=state.partner,
            replies_to_bot=origin is not None,
            aliases={agent: config.agents[agent].settings.aliases for agent in access.agents},
            weak_aliases={agent: config.agents[agent].settings.weak_aliases for agent in access.agents},
        )
        intent = route(message, here) if access.role and not message.from_bot else None
        binds = isinstance(intent, ChatCommand) and intent.verb is Verb.BIND and access.role is Role.ADMIN
        if not (channel or direct or binds):
            return
        if intent is None:
            if access.role or thread.root == message.id:
                store.transcript.add_message(thread, message, allowed=bool(access.role))
            if state.partner not in (None, message.sender):
                store.threads.set_partner(thread, state.agent, None)
            return
        card = message.reply_to if origin and not origin.agent else None
        outside = thread.root == message.id
        heard = EventSource(
            message.sender, message.sender_name, at - message.age, thread, access, channel, direct, outside, card
        )
        if self._restoration.covers(heard.at):
            if isinstance(intent, AgentRequest) and intent.agents:
                self._intake.set_aside(intent, message, heard)
                self._restoration.offer_retry(thread)
        elif isinstance(intent, AgentRequest):
            self._answer(heard, self._intake.take(intent, message, heard))
        elif (refusal := self._intake.refusal_of(intent, heard)) is not None:
            self._answer(heard, refusal)
        else:
            self._obey(intent, heard)

    def _click(self, click: Click, at: float, access: UserAccess) -> None:
        origin = self._store.posts.origin(click.room, click.id)
        thread = origin.thread if origin else Thread(self._chat.name, click.room, click.root)
        heard = EventSource(click.sender, click.sender_name, at, thread, access)
        if not access.role:
            self._answer(heard, self._say(Phrase.NOT_A_USER), privately=True)
        elif command := read_button(click.value):
            self._obey(command, heard, privately=True)

    def _react(self, reaction: Reaction, at: float, access: UserAccess) -> None:
        """Only a reaction to an open request means anything."""
        origin = self._store.posts.origin(reaction.room, reaction.id)
        if origin and self._turns.desk.is_open(origin.thread, reaction.id):
            heard = EventSource(reaction.sender, reaction.sender_name, at, origin.thread, access, card=reaction.id)
            self._obey(ChatCommand(Verb.APPROVE if reaction.yes else Verb.DENY), heard, privately=True)

    def _obey(self, command: ChatCommand, heard: EventSource, *, privately: bool = False) -> None:
        try:
            answer = carry_out(CommandContext(command, heard, self._chat, self._turns, self._services, self._tasks))
        except UserFacingError as refusal:
            answer = refusal.translated(self._say)
        self._answer(heard, answer, privately=privately)

    def _answer(self, heard: EventSource, text: str | None, *, privately: bool = False) -> None:
        if text:
            self._chat.relay.say(heard.thread, text, only_for=heard.sender if privately else None)

    def _revise(self, event: Edit | Deletion) -> None:
        """A change starts nothing. A queued message runs as edited, and one that is deleted does not run."""
        if (entry := self._store.transcript.change(event)) is None:
            return
        address = parse_mentions(event.text, self._services.config.agents) if isinstance(event, Edit) else None
        self._store.turns.set_prompt(entry, address.prompt if address else None)
        for turn in self._turns:
            if turn.row.entry != entry or turn.row.state != "queued":
                continue
            if address and turn.row.agent in (address.agents or [turn.row.agent]):
                turn.row.prompt = address.prompt
            else:
                turn.stop(
                    TurnOutcome("cancelled", self._say(Phrase.READDRESSED if address else Phrase.WITHDRAWN), quiet=True)
                )


def _matters_anywhere(event: Event) -> bool:
    """In a room that is neither bound nor direct, the bridge hears only an admin's `!bind`."""
    return "!bind" in event.text.lower() if isinstance(event, Message) else not isinstance(event, Unreadable)
