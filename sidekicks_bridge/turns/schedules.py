"""Starts a thread at set times, with its owner's rights."""

import time

import anyio
import structlog

from sidekicks_bridge.chat.events import Message, MessageId, Thread, UserId
from sidekicks_bridge.chat.markdown import code, quoted, shorten
from sidekicks_bridge.config.resolved import ResolvedSchedule
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.routing.cron import next_run
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.queue import TurnQueue

_LATE = 60.0
"""A run that was missed by less, as in a restart, still takes place. No other is made up for."""

log = structlog.get_logger()


class Scheduler:
    def __init__(self, chat: PlatformConnection, services: Services, turns: TurnQueue) -> None:
        self._chat = chat
        self._services = services
        self._turns = turns
        self._changed = anyio.Event()
        chat.relay.on_sent = self._begin_turn

    def configure(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        while True:
            self._changed = anyio.Event()
            times = [due for schedule in self._own().values() if (due := await self._run_if_due(schedule))]
            # Looked at again each minute, since a sleeping machine or a corrected clock does not move a timer.
            with anyio.move_on_after(min(60, min(times) - time.time()) if times else None):
                await self._changed.wait()

    def _own(self) -> dict[str, ResolvedSchedule]:
        schedules = self._services.config.schedules
        return {f"schedule {schedule.key}": schedule for schedule in schedules if schedule.platform == self._chat.name}

    async def _run_if_due(self, schedule: ResolvedSchedule) -> float | None:
        """Gives its next time. The run is marked as made in the transaction that stores the thread's first message."""
        chat, key, now = self._chat, f"schedule {schedule.key}", time.time()
        if (last := chat.recall(key)) is None:
            chat.remember(key, last := repr(now))
        due = next_run(schedule.cron, schedule.time_zone, max(float(last), now - _LATE))
        if due is None or due > now:
            return due
        room = chat.rooms.named(schedule.room)
        allowed = room and schedule.agent in (await chat.access(UserId(schedule.owner), room)).agents
        with self._services.store.transaction():
            chat.remember(key, repr(now))
            if room and allowed:
                post = chat.relay.open(PostDraft(Thread(chat.name, room, None), owner=key))
                prompt = quoted(shorten(schedule.prompt, 500))
                post.append(self._services.say(Phrase.SCHEDULED, agent=code(f"@{schedule.agent}"), prompt=prompt))
                post.close()
            else:
                log.error(
                    "a schedule's owner cannot reach its agent in its room", room=schedule.room, agent=schedule.agent
                )
        return next_run(schedule.cron, schedule.time_zone, now)

    def _begin_turn(self, draft: PostDraft, root: MessageId) -> Thread | None:
        if not (draft.owner.startswith("schedule ") and (schedule := self._own().get(draft.owner))):
            return None
        thread, owner, store = (
            Thread(self._chat.name, draft.thread.room, root),
            UserId(schedule.owner),
            self._services.store,
        )
        draft.owner = ""  # Should it ever need a second message, that starts nothing.
        entry = store.transcript.add_message(
            thread, Message(thread.room, root, owner, owner, schedule.prompt), allowed=True
        )
        store.threads.set_partner(thread, schedule.agent, owner)
        self._services.audit(owner, "scheduled", thread, schedule.agent)
        self._turns.add(TurnRow(thread, schedule.agent, owner, owner, entry, schedule.prompt))
        return thread
