"""Hears of each turn's end, and passes it on to what waits for one."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from math import inf

import anyio

from sidekicks_bridge.pull_requests.titles import proposed_title
from sidekicks_bridge.store.pull_requests import PullRequestStore
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.queue import FinishedTurn


@dataclass(frozen=True, slots=True)
class TurnEnding:
    """A turn that has ended, and whether its reply proposes a pull request."""

    turn: TurnRow
    proposes: bool


class TurnEndings:
    """A stream of finished turns. It lets code that needs `TurnQueue` hear from that queue too."""

    def __init__(self, store: PullRequestStore) -> None:
        self._store = store
        self._send, self._receive = anyio.create_memory_object_stream[TurnEnding](inf)
        self._ended = anyio.Event()

    def __call__(self, finished: FinishedTurn) -> None:
        if finished.changes.files:
            self._store.note_change(finished.row)
        proposes = finished.outcome.state == "done" and proposed_title(finished.reply) is not None
        self._send.send_nowait(TurnEnding(finished.row, proposes))
        self._ended.set()
        self._ended = anyio.Event()

    def __aiter__(self) -> AsyncIterator[TurnEnding]:
        return self._receive

    async def wait(self) -> None:
        """Wait until any turn ends."""
        await self._ended.wait()
