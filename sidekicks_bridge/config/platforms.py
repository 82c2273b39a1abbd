"""How an adapter makes itself known, without importing its SDK."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from sidekicks_bridge.config.model import ConfigModel


class PlatformSettings(ConfigModel):
    """The keys that every platform's section has. An adapter narrows them and adds its own."""

    users: list[str] = Field(default=[])
    admins: list[str] = Field(default=[])
    rooms: dict[str, list[str]] = Field(default={})

    @classmethod
    def checked(cls, field: str, value: object) -> Any:
        """Validate one value for one field, and return it. Raise `ValueError` with the problem and its fix."""
        try:
            return TypeAdapter(cls.model_fields[field].rebuild_annotation()).validate_python(value)
        except ValidationError as failure:
            error = failure.errors(include_input=False)[0]
            raise ValueError(f"That {error.get('ctx', {}).get('error', 'is empty')}.") from None


@dataclass(frozen=True, slots=True)
class Platform:
    """What an entry point in the group `sidekicks_bridge.adapters` names. Its name is its key in `bridge.yaml`."""

    settings: type[PlatformSettings]
    adapter: str
    """`module:name` of the `ChatAdapter`, called with the settings and a `Host`. Imported only to run."""
    demo: str | None = None
    """`module:name` of an async context manager that, given a folder and a channel's name, yields a `DemoChat`."""
    reset_identity: str | None = None
    """`module:name` of a coroutine function that replaces the bot's signing identity and says what it did.

    It is given the adapter, not connected, a function that asks for the account's password, and `--trust`'s value.
    """
    registration: str | None = None
    """`module:name` of a function from the settings to what `sidekicks-bridge registration` prints.

    It raises `ValueError` to say what the settings lack.
    """
    interview: str | None = None
    """`module:name` of the function that, given `init`'s `Interview`, asks for the account and gives a `Section`."""
    checkup: str | None = None
    """`module:name` of `doctor`'s `Checkup`, called with the settings and a `Visit`."""


@cache
def installed_platforms() -> EntryPoints:
    return entry_points(group="sidekicks_bridge.adapters")
