"""When a schedule is next due."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice, pairwise, takewhile
from math import inf

from cronsim import CronSim

from sidekicks_bridge.config.schedule import zone

_RUNS_COMPARED, _YEAR = 200, 366 * 86_400


def next_run(cron: str, time_zone: str, after: float) -> float | None:
    """Return the schedule's first time strictly after `after`, or None if there is none."""
    return next(runs_after(cron, time_zone, after), None)


def runs_after(cron: str, time_zone: str, after: float) -> Iterator[float]:
    """Yield the schedule's times that are strictly after `after`.

    As in Debian's cron, a fixed time that the clocks skip runs when they have jumped, and one that they repeat runs
    once. An expression whose minute or hour starts with `*` follows the clock as it is.
    """
    start = datetime.fromtimestamp(after - 60, zone(time_zone))
    # cronsim keeps that rule only for five fields, so it finds the minutes, and the seconds are added here.
    seconds = sorted(CronSim(cron, start).seconds)
    minutes = CronSim(" ".join(cron.split()[-5:]), start)
    # Within a repeated hour it also offers times of the first pass, which are over.
    runs = (minute.timestamp() + second for minute in minutes for second in seconds)
    return (run for run in runs if run > after)


def shortest_interval(cron: str, now: float) -> float:
    """Return the least time between up to 200 runs within a year of the first, on a clock that is never changed."""
    first = next_run(cron, "UTC", now) or now
    runs = takewhile(lambda run: run < first + _YEAR, islice(runs_after(cron, "UTC", now), _RUNS_COMPARED))
    return min((later - earlier for earlier, later in pairwise(runs)), default=inf)


def starts_afresh(cron: str, stepped_back: float) -> bool:
    """Return whether a schedule forgets its last run, which lies this many seconds ahead since the clock stepped back.

    As in Debian's cron, a fixed time is not repeated after a step of up to three hours. Any other follows the clock.
    """
    minute, hour = cron.split()[-5:-3]
    is_fixed_time = not (minute.startswith("*") or hour.startswith("*"))
    return stepped_back > (3 * 3600 if is_fixed_time else 60)
