"""Stamps on the bridge's messages, by which the chat server shows that the state is older than what was posted.

A stamp is the state's id and a number. The number grows with each durable commit, as a part of it, and is put on
messages only afterwards. So after a kill or a power cut, no message has a higher number than the state. After a
snapshot is put back, the answer to anything that happened since has one.
"""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.key_values import KeyValueStore

_KEY = "stamp"
_MAX_DIGITS = 18


class RestoreMarkers:
    """Gives out one platform's stamps, and recognises those that this state has not given out."""

    def __init__(self, db: Database, platform: str) -> None:
        self._db = db
        self._values = KeyValueStore(db)
        self._platform = platform
        stored = self._values.get(platform, _KEY)
        # With the id, two bridges that share an account do not take each other's stamps for their own.
        self._state_id, _, number = (stored or f"{secrets.token_hex(4)}-0").partition("-")
        self._number = self._known_up_to = int(number)
        self._first_of_this_run: int | None = None
        if not stored:
            self._store(self._number)

    def current(self) -> str:
        """Return the stamp for a message that is sent now. Call it outside a transaction.

        The number stands still until the first call, so a start that fails before it has looked hides no restore.
        """
        if self._first_of_this_run is None:
            self._db.around_durable_commits(self._advance)
            self._store(self._number)  # Any durable commit advances it.
            self._first_of_this_run = self._number
        return f"{self._state_id}-{self._number}"

    def highest_unknown(self, stamps: Iterable[str]) -> int | None:
        """Return the highest number among stamps that have this state's id, but that it does not remember."""
        numbers = []
        for stamp in stamps:
            state_id, _, digits = stamp.partition("-")
            if state_id == self._state_id and digits.isdecimal() and len(digits) <= _MAX_DIGITS:
                numbers.append(int(digits))
        return max((number for number in numbers if not self._is_known(number)), default=None)

    def accept_up_to(self, number: int = 0) -> None:
        """After a restore, count all stamps until now, and up to this number, as known."""
        self._number = self._known_up_to = max(self._number, number, _clock())
        self._store(self._number)

    def _is_known(self, number: int) -> bool:
        is_of_this_run = self._first_of_this_run is not None and self._first_of_this_run <= number <= self._number
        return number <= self._known_up_to or is_of_this_run

    @contextmanager
    def _advance(self) -> Iterator[None]:
        following = max(self._number + 1, _clock())
        self._store(following)
        yield
        self._number = following

    def _store(self, number: int) -> None:
        self._values.set(self._platform, _KEY, f"{self._state_id}-{number}")


def _clock() -> int:
    """Return the time in milliseconds. Numbers follow it, so that a restored state overtakes the one that was lost."""
    return time.time_ns() // 1_000_000
