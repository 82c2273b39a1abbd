"""Starts a thread at set times, with its owner's rights."""

import time
from contextlib import suppress
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import Message, MessageId, Thread, UserId
from sidekicks_bridge.chat.markdown import code, quoted, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import ResolvedSchedule
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.lookups import LookupFailed
from sidekicks_bridge.routing.cron import next_run, starts_afresh
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.queue import TurnQueue

_GRACE = 60.0
"""A run that was missed by less, as in a restart, still takes place. No other is made up for."""
_LONGEST_SLEEP = 10.0
"""A sleeping machine or a corrected clock does not move a timer."""

log = structlog.get_logger()


class Scheduler:
    """Posts a schedule's announcement when it is due, and starts its turn in the thread below that message.

    The announcement's post stays open until the turn is stored, so after a crash the two are still done once each.
    """

    def __init__(
        self,
        platform: str,
        config: LiveConfig,
        store: Store,
        bindings: RoomBindings,
        access: AccessControl,
        relay: Relay,
        turns: TurnQueue,
        audit: AuditRecorder,
        say: Translator,
        tasks: TaskGroup,
    ) -> None:
        self._platform = platform
        self._config = config
        self._store = store
        self._bindings = bindings
        self._access = access
        self._relay = relay
        self._turns = turns
        self._audit = audit
        self._say = say
        self._tasks = tasks
        self._reloaded = anyio.Event()

    def configure(self) -> None:
        self._reloaded.set()

    def recover(self) -> None:
        """Go on with the announcements that an earlier run had begun."""
        for schedule in self._schedules():
            for post in self._relay.claim(_key_of(schedule)):
                self._tasks.start_soon(self._start_turn_below, post, schedule)

    async def run(self) -> None:
        while True:
            self._reloaded = anyio.Event()
            next_times = [await self._run_if_due(schedule) for schedule in self._schedules()]
            soonest = min(filter(None, next_times), default=None)
            with anyio.move_on_after(None if soonest is None else min(_LONGEST_SLEEP, soonest - time.time())):
                await self._reloaded.wait()

    def _schedules(self) -> list[ResolvedSchedule]:
        own = (schedule for schedule in self._config.current.schedules if schedule.platform == self._platform)
        return list({schedule.key: schedule for schedule in own}.values())

    async def _run_if_due(self, schedule: ResolvedSchedule) -> float | None:
        """Announce the schedule if it is due, and return the time of its next run."""
        now = time.time()
        record_run = partial(self._store.values.set, self._platform, _key_of(schedule), repr(now))
        last_run = self._store.values.get(self._platform, _key_of(schedule))
        if last_run is None or starts_afresh(schedule.cron, float(last_run) - now):
            record_run()
            last_run = None
        due = next_run(schedule.cron, schedule.time_zone, max(float(last_run or now), now - _GRACE))
        if due is None or due > now:
            return due
        room = self._bindings.named(schedule.room)
        allowed = False
        with suppress(LookupFailed):
            allowed = bool(room and schedule.agent in (await self._access.in_room(UserId(schedule.owner), room)).agents)
        with self._store.transaction():
            record_run()
            if room and allowed:
                self._announce(schedule, Thread(self._platform, room, None))
            else:
                log.error(
                    "a schedule's owner cannot reach its agent in its room", room=schedule.room, agent=schedule.agent
                )
        return next_run(schedule.cron, schedule.time_zone, now)

    def _announce(self, schedule: ResolvedSchedule, room: Thread) -> None:
        prompt = quoted(shorten(schedule.prompt, 500))
        post = self._relay.open(PostDraft(room, owner=_key_of(schedule)))
        post.append(self._say(Phrase.SCHEDULED, agent=code(f"@{schedule.agent}"), prompt=prompt))
        self._relay.save(post)
        self._tasks.start_soon(self._start_turn_below, post, schedule)

    async def _start_turn_below(self, post: Post, schedule: ResolvedSchedule) -> None:
        await self._relay.until(lambda: post.draft.message is not None or post.finished)
        if root := post.draft.message:
            with self._store.transaction():
                post.draft.owner = ""
                post.close()
                self._add_turn(schedule, Thread(self._platform, post.draft.thread.room, root), root)

    def _add_turn(self, schedule: ResolvedSchedule, thread: Thread, root: MessageId) -> None:
        owner = UserId(schedule.owner)
        message = Message(thread.room, root, owner, owner, schedule.prompt)
        entry = self._store.transcript.add_message(thread, message, allowed=True)
        self._store.posts.add_sent(thread, root, None)
        self._store.threads.set_partner(thread, schedule.agent, owner)
        self._audit.record(owner, "scheduled", thread, schedule.agent)
        self._turns.add(TurnRow(thread, schedule.agent, owner, owner, entry, schedule.prompt))


def _key_of(schedule: ResolvedSchedule) -> str:
    """Return the name under which the schedule's last run and its announcement are stored."""
    return f"schedule {schedule.key}"
