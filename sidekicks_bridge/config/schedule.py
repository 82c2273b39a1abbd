"""Prompts that are sent at set times: the `schedules` and `routines` sections of `bridge.yaml`."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field

from sidekicks_bridge.config.duration import PositiveDuration
from sidekicks_bridge.config.fields import CountOrZero, ShortText, Text
from sidekicks_bridge.config.model import ConfigModel


def zone(name: str) -> tzinfo:
    """Return a time zone by name. UTC works also on a system without a time zone database."""
    return UTC if name == "UTC" else ZoneInfo(name)


def checked_cron(cron: str) -> str:
    """Return a cron expression with single spaces, or raise `ValueError` if it has no next time."""
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        fix = 'Write minute, hour, day, month and weekday, such as "0 9 * * MON-FRI"'
        raise ValueError(f"is not a cron expression ({str(error).lower()}). {fix}") from None
    except StopIteration:
        raise ValueError("names a day that never comes. Correct the day, the month or the weekday") from None
    return " ".join(cron.split())


def checked_zone(name: str) -> str:
    """Return a time zone's name, or raise `ValueError` if it is unknown."""
    try:
        zone(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(
            "is not a time zone that this system knows. Write one such as Europe/Paris, or install tzdata"
        ) from None
    return name


TimeZoneName = Annotated[str, AfterValidator(checked_zone)]


class ScheduleSettings(ConfigModel):
    """Starts a thread at set times, with its owner's rights."""

    cron: Annotated[str, AfterValidator(checked_cron)]
    """Minute, hour, day of the month, month and day of the week. A sixth field, put first, is the second."""
    time_zone: TimeZoneName = "UTC"
    """The IANA time zone in which cron is read."""
    room: Text
    """A room exactly as it is listed in a platform's rooms, or a channel that has one room."""
    agent: Text
    """The agent that gets the prompt."""
    prompt: ShortText
    """The text that the agent gets."""
    owner: Text
    """The id, on the room's platform, of the person in whose name it runs."""


class RoutineSettings(ConfigModel):
    """The reminders and routines that people set up in the chat."""

    time_zone: TimeZoneName = "UTC"
    """The IANA time zone of a time that names none."""
    max_per_room: CountOrZero = 20
    """How many a room may have. With 0, none can be added."""
    max_per_person: CountOrZero = 10
    """How many one person may have, in all the rooms of a platform."""
    min_interval: PositiveDuration = Field(default="15m", validate_default=True)
    """The shortest time between two runs of a routine."""
