"""How an adapter makes itself known, without importing its SDK."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoints, entry_points

from pydantic import Field

from sidekicks_bridge.config.model import Model


class PlatformSettings(Model):
    """The keys that every platform's section has. An adapter narrows them and adds its own."""

    users: list[str] = Field(default=[])
    admins: list[str] = Field(default=[])
    rooms: dict[str, list[str]] = Field(default={})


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

    It is given the adapter, not connected, and a function that asks for the account's password.
    """


@cache
def installed_platforms() -> EntryPoints:
    return entry_points(group="sidekicks_bridge.adapters")
