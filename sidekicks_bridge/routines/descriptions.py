"""Puts routines and their times into words. Pure."""

from datetime import datetime
from itertools import islice

from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.config.resolved import ResolvedSchedule
from sidekicks_bridge.config.schedule import zone
from sidekicks_bridge.language import Translator
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.routing.cron import runs_after
from sidekicks_bridge.store.routines import RoutineRow


def name_of(routine: RoutineRow, say: Translator) -> str:
    """Return "Routine 2" or "Reminder 2", with no number until it has one."""
    return say(RoutinePhrase.ROUTINE if routine.cron else RoutinePhrase.REMINDER, number=routine.number or "")


def describe_runs(routine: RoutineRow | ResolvedSchedule, now: float, say: Translator, count: int = 1) -> str:
    """Return the next runs and their time zone, as Markdown."""

    def dated(*times: float) -> str:
        weekdays = say(RoutinePhrase.WEEKDAYS).split()
        local = (datetime.fromtimestamp(at, zone(routine.time_zone)) for at in times)
        dates = ", ".join(f"{weekdays[at.weekday()]} {at:%Y-%m-%d %H:%M}" for at in local)
        return f"{dates} ({plain(routine.time_zone)})"

    if routine.cron:
        runs = islice(runs_after(routine.cron, routine.time_zone, now), count)
        return say(RoutinePhrase.NEXT_RUNS, cron=code(routine.cron), times=dated(*runs))
    assert isinstance(routine, RoutineRow) and routine.once_at
    return say(RoutinePhrase.ONCE, times=dated(routine.once_at))
