"""Reads a time such as "in 2 hours", "every weekday at 9" or a cron line, in English or French. Pure."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.config.schedule import checked_cron, checked_zone, zone
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.routines.phrases import RoutinePhrase

MAX_DAYS_AHEAD = 400
_LONGEST = 200
"""How much of a text is searched for the time that opens it."""
_CRON_DAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_DAY_NAMES = (
    "monday|mon|lundi",
    "tuesday|tues|tue|mardi",
    "wednesday|wed|mercredi",
    "thursday|thurs|thu|jeudi",
    "friday|fri|vendredi",
    "saturday|sat|samedi",
    "sunday|sun|dimanche",
)
_UNITS = {
    "weeks?|semaines?|w": 7 * 86_400,
    "days?|jours?|d|j": 86_400,
    "hours?|heures?|hrs?|h": 3600,
    "minutes?|mins?|m": 60,
    "seconds?|secondes?|secs?|s": 1,
}
_ONE = "an?|one|une?"
_UNIT = rf"(?:{'|'.join(_UNITS)})(?![^\W\d])"
_AMOUNT = rf"(\d{{1,9}}(?:\.\d{{1,3}})?|(?:{_ONE})(?=\s))\s*({_UNIT})"
_DAY = rf"(?:{'|'.join(_DAY_NAMES)})s?\b"
_AT = r"(?:(?:at|à)\s+)?"
_CLOCK = (
    r"(?P<hour>\d{1,2})"
    r"(?:[:.h](?P<minute>\d\d)(?::00)?|\s?(?:h|heures?)(?:\s(?P<later_minute>\d\d))?|\so.clock)?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?"
)
_EVERY = r"(?:every|each|chaque|tou(?:te)?s\s+les)\s+"
_WORKDAYS = r"(?P<workdays>weekdays?|jours?\s+(?:ouvrés?|de\s+(?:la\s+)?semaine))"
_FIELD = r"[\d*][\d*,/-]*"
_NAMED_FIELD = r"[\w*,/#-]+"
_ZONE = (
    r"(?:\s+\(?(?P<zone>(?-i:UTC|(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)"
    r"/[\w/+-]+))\)?)?"
)


@dataclass(frozen=True, slots=True)
class RunTimes:
    """When something is to run: again and again, by `cron`, or at `once_at`."""

    cron: str | None
    once_at: float | None
    time_zone: str


def read_when(text: str, time_zone: str, now: float) -> tuple[RunTimes, str] | None:
    """Return the time that opens the text, and the rest of the text. None if it opens with no time.

    A time zone after the time takes the place of `time_zone`. Raises `UserFacingError` for a time that cannot be.
    """
    text = text.strip()
    for form, read in _FORMS:
        if found := form.match(text[:_LONGEST]):
            time_zone = _known_zone(found["zone"] or time_zone)
            try:
                when = read(found, datetime.fromtimestamp(now, zone(time_zone)))
            except (ValueError, OverflowError):
                raise UserFacingError(RoutinePhrase.NOT_A_TIME, when=code(found[0])) from None
            rest = text[found.end() :].lstrip(",: \n")
            if isinstance(when, str):
                return RunTimes(when, None, time_zone), rest
            if when <= now:
                raise UserFacingError(RoutinePhrase.IN_THE_PAST, time=code(found[0]))
            if when > now + MAX_DAYS_AHEAD * 86_400:
                raise UserFacingError(RoutinePhrase.TOO_FAR, limit=MAX_DAYS_AHEAD)
            return RunTimes(None, when, time_zone), rest
    return None


def _known_zone(name: str) -> str:
    try:
        return checked_zone(name)
    except ValueError:
        raise UserFacingError(RoutinePhrase.UNKNOWN_ZONE, zone=code(shorten(name, 80))) from None


def _cron_line(found: re.Match[str], _now: datetime) -> str:
    return checked_cron(found["cron"])


def _after_a_while(found: re.Match[str], now: datetime) -> float:
    amounts = re.findall(_AMOUNT, found["amounts"], re.IGNORECASE)
    seconds = sum((float(count) if count[0].isdigit() else 1) * _seconds_in(unit) for count, unit in amounts)
    return now.timestamp() + seconds + 60 * int(found["minutes"] or 0)


def _at_intervals(found: re.Match[str], _now: datetime) -> str:
    minutes = int(found["count"] or 1) * _seconds_in(found["unit"]) // 60
    if 0 < minutes < 60 and 60 % minutes == 0:
        return f"*/{minutes} * * * *"
    hours, left_over = divmod(minutes, 60)
    if hours and not left_over and 24 % hours == 0:
        return f"0 */{hours} * * *" if hours < 24 else "0 0 * * *"
    raise UserFacingError(RoutinePhrase.UNEVEN)


def _on_some_days(found: re.Match[str], _now: datetime) -> str:
    clock = _clock(found)
    named = ",".join(_CRON_DAYS[day] for day in _days_in(found["days"] or ""))
    days = "MON-FRI" if found["workdays"] else named or "*"
    return f"{clock.minute} {clock.hour} * * {days}"


def _on_a_date(found: re.Match[str], now: datetime) -> float:
    day = date.fromisoformat(found["date"]) if found["date"] else now.date()
    if found["tomorrow"]:
        day += timedelta(days=1)
    if found["offset"]:
        return datetime.fromisoformat(f"{day}T{_clock(found)}{found['offset'].upper()}").timestamp()
    return datetime.combine(day, _clock(found), now.tzinfo).timestamp()


def _at_the_next(found: re.Match[str], now: datetime) -> float:
    """Return the next time at which the clocks show that time, on that day of the week if one is named."""
    weekdays = _days_in(found["day"] or "") or range(7)
    days = (now.date() + timedelta(days=ahead) for ahead in range(8))
    times = (datetime.combine(day, _clock(found), now.tzinfo).timestamp() for day in days if day.weekday() in weekdays)
    return next(at for at in times if at > now.timestamp())


def _clock(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if half := found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("With am or pm, the hour is 1 to 12.")
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    return time(hour, int(found["minute"] or found["later_minute"] or 0))


def _days_in(text: str) -> list[int]:
    return [day for day, names in enumerate(_DAY_NAMES) if re.search(rf"\b(?:{names})s?\b", text, re.IGNORECASE)]


def _seconds_in(unit: str) -> int:
    return next(seconds for names, seconds in _UNITS.items() if re.fullmatch(names, unit, re.IGNORECASE))


def _form(pattern: str) -> re.Pattern[str]:
    """A time may stand in quotes or code marks, and must end where a word does."""
    return re.compile(rf"[`\"“]?{pattern}[`\"”]?{_ZONE}[`\"”]?(?=[,:]?(?:\s|$))", re.IGNORECASE)


_FORMS: tuple[tuple[re.Pattern[str], Callable[[re.Match[str], datetime], str | float]], ...] = (
    (_form(rf"(?P<cron>{_FIELD} +{_FIELD} +(?:{_FIELD}|L) +{_NAMED_FIELD} +{_NAMED_FIELD})"), _cron_line),
    (
        _form(rf"(?:in|dans)\s+(?P<amounts>{_AMOUNT}(?:\s?(?:and\s|et\s)?{_AMOUNT}){{0,3}})(?P<minutes>(?<=h)\d\d)?"),
        _after_a_while,
    ),
    (
        _form(
            rf"{_EVERY}(?:days?|jours?|{_WORKDAYS}|(?P<days>{_DAY}(?:(?:,\s?|\s(?:and|et)\s){_DAY}){{0,6}}))"
            rf"\s+{_AT}{_CLOCK}"
        ),
        _on_some_days,
    ),
    (_form(rf"{_EVERY}(?P<count>\d{{1,4}})?\s?(?P<unit>hours?|heures?|h|minutes?|mins?|m)"), _at_intervals),
    (
        _form(
            r"(?:(?:on|le|at)\s+)?(?:(?P<date>\d{4}-\d\d-\d\d)|(?P<tomorrow>tomorrow|demain)|today|aujourd.hui)"
            rf"(?:T|\s+{_AT}){_CLOCK}(?P<offset>Z|[+-]\d\d:\d\d)?"
        ),
        _on_a_date,
    ),
    (_form(rf"(?:(?:on\s+)?(?P<day>{_DAY})\s+{_AT}|(?:at|à)\s+|(?=\d\d?[:h]\d\d)){_CLOCK}"), _at_the_next),
)
