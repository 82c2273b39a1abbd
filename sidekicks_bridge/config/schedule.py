"""A prompt that is sent at set times."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import field_validator

from sidekicks_bridge.config.fields import ShortText, Text
from sidekicks_bridge.config.model import ConfigModel


def zone(name: str) -> tzinfo:
    """Return a time zone by name. UTC works also on a system without a time zone database."""
    return UTC if name == "UTC" else ZoneInfo(name)


class ScheduleSettings(ConfigModel):
    """Starts a thread at set times, with its owner's rights."""

    cron: str
    """Minute, hour, day of the month, month and day of the week. A sixth field, put first, is the second."""
    time_zone: str = "UTC"
    """The IANA time zone in which cron is read."""
    room: Text
    """A room exactly as it is listed in a platform's rooms, or a channel that has one room."""
    agent: Text
    """The agent that gets the prompt."""
    prompt: ShortText
    """The text that the agent gets."""
    owner: Text
    """The id, on the room's platform, of the person in whose name it runs."""

    @field_validator("cron")
    @classmethod
    def _has_a_next_time(cls, cron: str) -> str:
        try:
            next(CronSim(cron, datetime.now(UTC)))
        except CronSimError as error:
            fix = 'Write minute, hour, day, month and weekday, such as "0 9 * * MON-FRI"'
            raise ValueError(f"is not a cron expression ({str(error).lower()}). {fix}") from None
        except StopIteration:
            raise ValueError("names a day that never comes. Correct the day, the month or the weekday") from None
        return " ".join(cron.split())

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            zone(name)
        except (LookupError, ValueError, OSError):
            raise ValueError(
                "is not a time zone that this system knows. Write one such as Europe/Paris, or install tzdata"
            ) from None
        return name
