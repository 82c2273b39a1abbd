"""Handles each event from the inbox in a task of its own, so that a slow lookup holds up only its thread."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio
import structlog

from sidekicks_bridge.chat.events import Deletion, Edit, Message, Moved, Reaction, Unreadable
from sidekicks_bridge.chat.port import ChatAdapter, Unauthorized
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.handler import EventHandler
from sidekicks_bridge.inbound.lanes import EventLanes, LanePlace
from sidekicks_bridge.inbound.plain_answers import AnswerCandidate
from sidekicks_bridge.rooms.adapter_host import StoredAdapterHost
from sidekicks_bridge.rooms.lookups import LookupFailed, look_up
from sidekicks_bridge.routing.commands import ADMIN_VERBS, URGENT_VERBS, ChatCommand, Verb
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.inbox import InboxEvent

T = TypeVar("T")

log = structlog.get_logger()


class Dispatcher:
    """Decides what each event has to wait for.

    A thread's events keep their order, and a room's wait for earlier commands that change whom it reaches. An answer
    to a request waits only for its sender's earlier answers. A `!stop` that would have to wait is carried out at once,
    and again in its place, for the turns that the events before it have started meanwhile. A plain "yes" is tried as
    an answer at once, and otherwise handled in its place.
    """

    def __init__(
        self, config: LiveConfig, inbox: StoredAdapterHost, adapter: ChatAdapter, handler: EventHandler
    ) -> None:
        self._config = config
        self._inbox = inbox
        self._adapter = adapter
        self._handler = handler
        self._lanes = EventLanes()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            while True:
                for received in await self._inbox.new_events():
                    command = self._handler.command_in(received.event)
                    candidate = self._handler.note_arrival(received)
                    tasks.start_soon(self._dispatch, received, command, candidate, self._join_lane(received, command))
                    await anyio.lowlevel.checkpoint()

    def _join_lane(self, received: InboxEvent, command: ChatCommand | None) -> LanePlace:
        event, room = received.event, received.event.room
        routing = ("routing", room)
        if isinstance(event, Moved):
            return self._lanes.join(routing)
        if isinstance(event, Edit | Deletion):
            return self._lanes.join(("message", room, event.id), behind=[routing])
        is_answer = command is not None and command.verb in URGENT_VERBS and command.verb is not Verb.STOP
        if is_answer or isinstance(event, Reaction):
            return self._lanes.join(("answers", room, event.sender))
        sender = ("sender", room, event.sender)
        tags: list[object] = [sender]
        behind: list[object] = [routing]
        if isinstance(event, Message | Unreadable):
            tags.append(("message", room, event.id))
        if command and command.verb in ADMIN_VERBS and self._handler.is_admin(event.sender):
            tags.append(routing)
        if command and isinstance(event, Message) and not event.root:  # It may be meant for any of their threads.
            behind.append(sender)
        return self._lanes.join(self._handler.thread_of(event), tags, behind)

    async def _dispatch(
        self, received: InboxEvent, command: ChatCommand | None, candidate: AnswerCandidate | None, place: LanePlace
    ) -> None:
        with self._lanes.holding(place):
            try:
                stopped_early = answered = False
                if command and command.verb is Verb.STOP and place.must_wait:
                    with suppress(LookupFailed):
                        stopped_early = await self._with_lookups(partial(self._handler.stop_early, received, command))
                if candidate and not command:
                    with suppress(LookupFailed):
                        answered = await self._with_lookups(partial(self._handler.answer_early, received, candidate))
                await place.wait()  # Even after an answer: those behind it must not pass those before it.
                if not answered:
                    await self._with_lookups(partial(self._handler.handle, received, quiet=stopped_early))
            except LookupFailed:
                log.error("an event's lookups kept failing, and it is given up", room=received.event.room)
                self._handler.give_up(received)
            except (StateError, Unauthorized):
                raise
            except Exception:
                log.exception("an event could not be handled, and is passed over", room=received.event.room)
                self._handler.pass_over(received)

    async def _with_lookups(self, step: Callable[[], Awaitable[T]]) -> T:
        """Run a step that asks the chat server, repeating it as needed, for at most `catchUp`."""
        with anyio.move_on_after(self._config.current.bridge.catch_up):
            return await look_up(self._adapter, step)
        raise LookupFailed
