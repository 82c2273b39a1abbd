"""Keeps the times of one platform's schedules, routines and reminders."""

import time

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import ResolvedSchedule
from sidekicks_bridge.rooms.lookups import LookupFailed
from sidekicks_bridge.routines.pausing import RoutinePauser
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.routines.runs import RunStarter, Scheduled, key_of
from sidekicks_bridge.routing.cron import next_run, starts_afresh
from sidekicks_bridge.store.routines import RoutineRow
from sidekicks_bridge.store.store import Store

_GRACE = 60.0
"""A run that was missed by less, as in a restart, still takes place. No other is made up for, except a reminder."""
_LONGEST_SLEEP = 10.0
"""A sleeping machine or a corrected clock does not move a timer."""

log = structlog.get_logger()


class Scheduler:
    """Has each run started when it is due, once. A slow lookup for one holds up no other."""

    def __init__(
        self, platform: str, config: LiveConfig, store: Store, starter: RunStarter, pauser: RoutinePauser
    ) -> None:
        self._platform = platform
        self._config = config
        self._store = store
        self._starter = starter
        self._pauser = pauser
        self._starting: set[str] = set()
        self._changed = anyio.Event()

    def configure(self) -> None:
        self._changed.set()

    def recover(self) -> None:
        """Go on with the announcements that an earlier run had begun."""
        for scheduled in self._all():
            self._starter.recover(scheduled)

    def schedules_in(self, room: RoomId) -> list[ResolvedSchedule]:
        """Return the schedules of `bridge.yaml` that run in the room."""
        return [schedule for schedule in self._schedules() if self._starter.room_of(schedule) == room]

    def add(self, routine: RoutineRow) -> RoutineRow:
        """Store the routine, and return it with its number."""
        with self._store.transaction():
            routine = self._store.routines.add(routine)
            self._count_from(routine, time.time())
        self._changed.set()
        return routine

    def resume(self, routine: RoutineRow) -> None:
        with self._store.transaction():
            self._store.routines.set_paused(routine, False)
            self._count_from(routine, time.time())
        self._changed.set()

    def remove(self, routine: RoutineRow) -> None:
        with self._store.transaction():
            self._store.routines.remove(routine)
            self._store.values.remove(self._platform, key_of(routine))

    async def run(self) -> None:
        async with anyio.create_task_group() as runs:
            while True:
                self._changed = anyio.Event()
                next_times = []
                for scheduled in self._all():
                    next_times.append(self._start_if_due(scheduled, runs))
                    await anyio.lowlevel.checkpoint()
                soonest = min(filter(None, next_times), default=None)
                with anyio.move_on_after(None if soonest is None else min(_LONGEST_SLEEP, soonest - time.time())):
                    await self._changed.wait()

    def _schedules(self) -> list[ResolvedSchedule]:
        own = (schedule for schedule in self._config.current.schedules if schedule.platform == self._platform)
        return list({schedule.key: schedule for schedule in own}.values())

    def _all(self) -> list[Scheduled]:
        routines = self._store.routines.on_platform(self._platform)
        return [*self._schedules(), *(routine for routine in routines if not routine.paused)]

    def _start_if_due(self, scheduled: Scheduled, runs: TaskGroup) -> float | None:
        """Begin a run if one is due. Otherwise return the time of the next."""
        if key_of(scheduled) in self._starting:
            return None
        now = time.time()
        due = self._due(scheduled, now)
        if due is None or due > now:
            return due
        self._starting.add(key_of(scheduled))
        runs.start_soon(self._start, scheduled, now)
        return None

    def _due(self, scheduled: Scheduled, now: float) -> float | None:
        last_run = self._store.values.get(self._platform, key_of(scheduled))
        if not scheduled.cron:
            assert isinstance(scheduled, RoutineRow)
            return scheduled.once_at if last_run else self._due_after_restore(scheduled, now)
        if last_run is None or starts_afresh(scheduled.cron, float(last_run) - now):
            self._count_from(scheduled, now)
            last_run = None
        return next_run(scheduled.cron, scheduled.time_zone, max(float(last_run or now), now - _GRACE))

    def _due_after_restore(self, reminder: RoutineRow, now: float) -> float | None:
        """A reminder whose time has passed may have run since the backup, so its owner decides."""
        if not self._is_still_wanted(reminder):
            return None
        if reminder.once_at and reminder.once_at > now:
            self._count_from(reminder, now)
            return reminder.once_at
        with self._store.transaction():
            self._pauser.pause(reminder, RoutinePhrase.PAUSED_RESTORED)
        return None

    async def _start(self, scheduled: Scheduled, at: float) -> None:
        """While the owner's access cannot be looked up, the run stays due."""
        try:
            room = await self._starter.room_if_allowed(scheduled)
        except LookupFailed:
            log.error("the access of a schedule's owner cannot be looked up", agent=scheduled.agent)
        else:
            if self._is_still_wanted(scheduled):
                self._record_run(scheduled, room, at)
        self._starting.remove(key_of(scheduled))
        self._changed.set()

    def _record_run(self, scheduled: Scheduled, room: RoomId | None, at: float) -> None:
        with self._store.transaction():
            self._count_from(scheduled, at)
            if room is None:
                self._starter.refuse(scheduled)
                return
            self._starter.start(scheduled, room)
            if isinstance(scheduled, RoutineRow) and not scheduled.cron:
                self.remove(scheduled)

    def _is_still_wanted(self, scheduled: Scheduled) -> bool:
        """Return False if it has been removed or paused since it was read."""
        if isinstance(scheduled, ResolvedSchedule):
            return scheduled in self._schedules()
        stored = self._store.routines.get(scheduled.id)
        return stored is not None and not stored.paused

    def _count_from(self, scheduled: Scheduled, at: float) -> None:
        """Record that no run is owed up to that time."""
        self._store.values.set(self._platform, key_of(scheduled), repr(at))
