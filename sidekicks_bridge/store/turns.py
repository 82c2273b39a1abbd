"""Turns: queued, running, then done, failed, cancelled or interrupted; or steered into another."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import bindparam, func, insert, select, update

from sidekicks_bridge.chat.events import Thread, UserId
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import turns

TurnState = Literal["queued", "running", "done", "steered", "failed", "cancelled", "interrupted"]
BACKGROUND = "background"
"""The origin of a turn in which an agent goes on by itself. It has no prompt."""
LATE_ANSWER = "late answer"
OPEN = ("queued", "running")


@dataclass(slots=True)
class TurnRow:
    """A turn as it is stored."""

    thread: Thread
    agent: str
    requester: UserId
    requester_name: str
    entry: int
    """The message that asked for it, in the transcript."""
    prompt: str
    direct: bool = False
    handed_by: str | None = None
    """The agent that asked for it, on the requester's behalf. The entry is then that agent's reply."""
    chain: int | None = None
    """The person's turn that began the handovers."""
    author: UserId | None = None
    """Who wrote it, when someone else had it run again."""
    origin: str | None = None
    """Why the bridge began it, on the requester's behalf. The prompt is then the bridge's own."""
    state: TurnState = "queued"
    at: float = field(default_factory=time.time)
    """When it was asked for."""
    changed: float = 0
    id: int = 0

    @property
    def askers(self) -> tuple[UserId, ...]:
        return self.requester, self.author or self.requester


_ROWS = select(*(turns.c[name] for name in TurnRow.__slots__))
_ADD = insert(turns).returning(turns.c.id)
_QUEUED = select(func.count()).where(turns.c.state == "queued")
_CHANGE = update(turns).where(turns.c.id == bindparam("turn"))


class TurnStore:
    """Stores turns, and finds those to recover or to retry."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, turn: TurnRow) -> None:
        values = {name: getattr(turn, name) for name in TurnRow.__slots__ if name != "id"}
        with self._db.transaction():
            turn.id = self._db.run(_ADD, {**values, "changed": time.time()}).scalar_one()

    def get(self, turn: int) -> TurnRow:
        return TurnRow(*self._db.rows(_ROWS.where(turns.c.id == turn))[0])

    def set_state(self, turn: TurnRow, state: TurnState) -> None:
        self._db.run(_CHANGE, {"turn": turn.id, "state": state, "changed": time.time()})
        turn.state = state

    def set_prompt(self, entry: int, prompt: str | None) -> None:
        """Follow a change to the message that asked for these turns. With None they can no longer be run."""
        self._db.run(update(turns).where(turns.c.entry == entry).values(prompt=prompt))

    def handovers(self, chain: int) -> int:
        handed_over = select(func.count()).where(turns.c.chain == chain, turns.c.handed_by.is_not(None))
        return int(self._db.rows(handed_over)[0][0])

    def prompted(self, turn: TurnRow, entries: Collection[int], *, ended_too: bool) -> set[int]:
        """Return those of the entries that reach this turn's agent as turns of their own."""
        states = [*OPEN, "done", "steered"] if ended_too else OPEN
        own = (turns.c.entry.in_(entries), turns.c.agent == turn.agent, turns.c.handed_by.is_(None))
        return {row.entry for row in self._db.rows(select(turns.c.entry).where(*own, turns.c.state.in_(states)))}

    def agents_by_thread(self) -> dict[Thread, list[str]]:
        """Return the agents that have had a turn in each thread."""
        agents: dict[Thread, list[str]] = {}
        for thread, agent in self._db.rows(select(turns.c.thread, turns.c.agent).distinct()):
            agents.setdefault(thread, []).append(agent)
        return agents

    def queued(self) -> int:
        return int(self._db.rows(_QUEUED)[0][0])

    def unfinished(self) -> list[TurnRow]:
        rows = self._db.rows(_ROWS.where(turns.c.state.in_(OPEN)).order_by(turns.c.id))
        return [TurnRow(*row) for row in rows]

    def to_retry(self, thread: Thread, agents: Collection[str]) -> TurnRow | None:
        """Return the oldest turn that has gone wrong since the last request and was not retried, else the latest."""
        theirs = _ROWS.where(turns.c.thread == thread, turns.c.agent.in_(agents), turns.c.state != "steered")
        theirs = theirs.where(turns.c.origin.is_distinct_from(BACKGROUND))
        rows = [TurnRow(*row) for row in reversed(self._db.rows(theirs.order_by(turns.c.id.desc()).limit(100)))]
        first_tries = {(row.entry, row.agent): row for row in reversed(rows)}
        last_tries = {(row.entry, row.agent): row for row in rows}
        asked = max((row.at for row in first_tries.values()), default=0)
        wrong = (row for row in last_tries.values() if row.state in ("failed", "interrupted") and row.changed >= asked)
        return next((row for row in (*wrong, *rows[-1:]) if row.prompt is not None), None)
