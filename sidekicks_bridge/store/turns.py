"""Turns: queued, running, then done, failed, cancelled or interrupted."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, func, insert, select, update

from sidekicks_bridge.chat.events import Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import turns

State = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]
OPEN = ("queued", "running")


@dataclass(slots=True)
class TurnRow:
    thread: Thread
    agent: str
    requester: UserId
    requester_name: str
    entry: int
    """The message that asked for it, in the transcript."""
    prompt: str
    state: State = "queued"
    id: int = 0


_ROWS = select(*(turns.c[name] for name in TurnRow.__slots__))
_ADD = insert(turns).returning(turns.c.id)
_QUEUED = select(func.count()).where(turns.c.state == "queued")
_CHANGE = update(turns).where(turns.c.id == bindparam("turn"))


class Turns:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, turn: TurnRow) -> None:
        values = {name: getattr(turn, name) for name in TurnRow.__slots__ if name != "id"}
        with self._db.transaction():
            turn.id = self._db.run(_ADD, {**values, "at": time.time()}).scalar_one()

    def set_state(self, turn: TurnRow, state: State) -> None:
        self._db.run(_CHANGE, {"turn": turn.id, "state": state})
        turn.state = state

    def set_prompt(self, entry: int, prompt: str | None) -> None:
        """Follow a change to the message that asked for these turns. With None they can no longer be run."""
        self._db.run(update(turns).where(turns.c.entry == entry).values(prompt=prompt))

    def queued(self) -> int:
        return int(self._db.rows(_QUEUED)[0][0])

    def unfinished(self) -> list[TurnRow]:
        rows = self._db.rows(_ROWS.where(turns.c.state.in_(OPEN)).order_by(turns.c.id))
        return [TurnRow(*row) for row in rows]

    def last(self, thread: Thread, agents: Collection[str]) -> TurnRow | None:
        """The latest turn of one of these agents, if it can be run again."""
        theirs = _ROWS.where(turns.c.thread == thread, turns.c.agent.in_(agents))
        rows = self._db.rows(theirs.order_by(turns.c.id.desc()).limit(1))
        return TurnRow(*rows[0]) if rows and rows[0].prompt is not None else None
