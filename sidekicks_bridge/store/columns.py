"""Column types that take any value, and behave alike on SQLite and PostgreSQL.

A value that one of them refuses would stop the bridge, and stop it again when the same event came back.
"""

import json
from dataclasses import astuple
from hashlib import sha256

from sqlalchemy import BigInteger, Dialect, Integer, Text, TypeDecorator

from sidekicks_bridge.chat.events import Attachment, Thread
from sidekicks_bridge.chat.markdown import well_formed

Id = BigInteger().with_variant(Integer, "sqlite")
"""64 bits on both. SQLite counts up only a column that is called INTEGER."""

_LONGEST_KEY = 600
"""PostgreSQL indexes rows of up to 2,704 bytes, and a row has up to four keys from outside."""


def _bounded(key: str) -> str:
    """Replace an overlong key by its digest. No real id is that long, but anyone can write one into an event."""
    return key if len(json.dumps(key)) <= _LONGEST_KEY else sha256(json.dumps(key).encode()).hexdigest()


class SafeText(TypeDecorator[str]):
    """Text, with U+FFFD for NUL and for half a surrogate pair."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and well_formed(value)


class KeyText(TypeDecorator[str]):
    """Text that is indexed, or compared with indexed text. Its length is bounded."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _bounded(well_formed(value))


class ThreadKey(TypeDecorator[Thread]):
    """A thread in one column."""

    impl = Text
    cache_ok = True

    @staticmethod
    def of_room(platform: str, room: str) -> str:
        """Return the prefix that the keys of a room's threads share."""
        return json.dumps([platform, room]).removesuffix("]")

    def process_bind_param(self, value: Thread | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return json.dumps([value.platform, value.room, value.root and _bounded(value.root)])

    def process_result_value(self, value: str | None, dialect: Dialect) -> Thread | None:
        return None if value is None else Thread(*json.loads(value))


class AttachmentList(TypeDecorator[tuple[Attachment, ...]]):
    """A message's attachments, as JSON in one column."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[Attachment, ...] | None, dialect: Dialect) -> str:
        return json.dumps([astuple(file) for file in value or ()])

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[Attachment, ...]:
        return tuple(Attachment(*file) for file in json.loads(value or "[]"))
