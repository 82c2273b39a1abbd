"""Takes events from the inbox, in order. What an event causes is stored in the transaction that marks it handled."""

from dataclasses import replace
from functools import partial

import anyio
import structlog

from sidekicks_bridge.chat.events import Click, Deletion, Edit, Message, Moved, Thread, Unreadable
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.chat.retry import persist
from sidekicks_bridge.conversation.chat import Chat
from sidekicks_bridge.conversation.commands import Commands, Heard
from sidekicks_bridge.conversation.intake import Intake
from sidekicks_bridge.conversation.queue import TurnQueue
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.conversation.turn import Ending
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Command, read_button
from sidekicks_bridge.routing.mentions import read_address
from sidekicks_bridge.routing.route import Situation, route
from sidekicks_bridge.store.database import StateError
from sidekicks_bridge.store.inbox import Received

log = structlog.get_logger()


class Dispatcher:
    def __init__(self, chat: Chat, services: Services, turns: TurnQueue) -> None:
        self._chat = chat
        self._config = services.config
        self._store = services.store
        self._say = services.say
        self._turns = turns
        self._commands = Commands(services, turns)
        self._intake = Intake(services, turns)

    async def run(self) -> None:
        while True:
            for received in await self._chat.pending():
                try:
                    await persist(partial(self._handle, received))
                except (StateError, Unauthorized):
                    raise
                except Exception:
                    log.exception("an event could not be handled, and is passed over", room=received.event.room)
                    self._store.inbox.handled(received)
                await anyio.lowlevel.checkpoint()

    async def _handle(self, received: Received) -> None:
        event, rooms = received.event, self._chat.rooms
        bound = await rooms.is_bound(event.room)
        role, invited = Role.STRANGER, []
        heard = bound or not isinstance(event, Message | Unreadable) or event.direct
        if heard:
            event = await self._chat.adapter.complete(event)
        if heard and isinstance(event, Message | Click | Unreadable):
            role = await self._chat.role(event.sender)
            invited = await rooms.agents(event.room, event.sender) if role else []
        # Not flushed to disk: after a power cut the event is handled again, and nothing has acted on it yet.
        with self._store.transaction(durable=False):
            self._store.inbox.handled(received)
            match event:
                case Message() if heard:
                    self._hear(replace(event, direct=not bound), received.at, role, invited)
                case Click():
                    self._click(event, received.at, role)
                case Edit() | Deletion():
                    self._revise(event)
                case Unreadable() if role:
                    self._chat.relay.say(self._thread(event, direct=not bound), self._say(Say.UNREADABLE))
                case Moved():
                    rooms.move(event.room, event.to)

    def _thread(self, event: Message | Unreadable, *, direct: bool) -> Thread:
        return Thread(self._chat.name, event.room, event.root or (None if direct else event.id))

    def _click(self, click: Click, at: float, role: Role) -> None:
        """A refusal is shown only to the one who clicked."""
        thread = Thread(self._chat.name, click.room, click.root)
        if origin := self._store.posts.origin(click.room, click.id):
            thread = origin.thread  # A message in a direct conversation may since have become a thread's root.
        try:
            if not role:
                raise Explained(Say.NOT_A_USER)
            if command := read_button(click.value):
                self._commands.run(command, Heard(click.sender, click.sender_name, at, thread, role))
        except Explained as refusal:
            self._chat.relay.say(thread, refusal.told_in(self._say), only_for=click.sender)

    def _hear(self, message: Message, at: float, role: Role, invited: list[str]) -> None:
        store = self._store
        origin = store.posts.origin(message.room, message.reply_to) if message.reply_to else None
        thread = self._thread(message, direct=message.direct)
        if origin and not message.root:
            thread = origin.thread
        state = store.threads.state(thread)
        here = Situation(
            agents=self._config.agents,
            invited=invited,
            direct=message.direct,
            strict=self._config.bridge.follow_up == "mention",
            thread_agent=(origin and origin.agent) or state.agent,
            partner=state.partner,
            replies_to_bot=origin is not None,
        )
        intent = route(message, here) if role and not message.from_bot else None
        if intent is None:
            if role or thread.root == message.id:
                store.transcript.add_message(thread, message, allowed=bool(role))
            if state.partner not in (None, message.sender):
                store.threads.set_partner(thread, state.agent, None)
            return
        card = message.reply_to if origin and not origin.agent else None
        heard = Heard(message.sender, message.sender_name, at, thread, role, invited, thread.root == message.id, card)
        try:
            answer = (
                self._commands.run(intent, heard)
                if isinstance(intent, Command)
                else self._intake.take(intent, message, heard)
            )
        except Explained as refusal:
            answer = refusal.told_in(self._say)
        if answer:
            self._chat.relay.say(thread, answer)

    def _revise(self, event: Edit | Deletion) -> None:
        """A change starts nothing. A queued message runs as edited, and one that is deleted does not run."""
        if (entry := self._store.transcript.change(event)) is None:
            return
        prompt = read_address(event.text, self._config.agents).prompt if isinstance(event, Edit) else None
        self._store.turns.set_prompt(entry, prompt)
        for turn in self._turns:
            if turn.row.entry != entry or turn.row.state != "queued":
                continue
            if prompt is None:
                turn.stop(Ending("cancelled", self._say(Say.WITHDRAWN), quiet=True))
            else:
                turn.row.prompt = prompt
