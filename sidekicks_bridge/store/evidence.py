"""What turns ran: their tool calls, and the result of each thread's last check."""

import time
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import bindparam, insert, select

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import checks, tool_calls
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.store.upserts import upsert

CallOutcome = Literal["passed", "failed", "denied", "background", "unfinished"]


@dataclass(frozen=True, slots=True)
class CallRecord:
    """A tool call that has ended. Its text is masked and bounded."""

    kind: Literal["command", "check", "tool"]
    title: str
    """For a command or a check, its command line."""
    outcome: CallOutcome
    output: str = ""
    """The end of it."""
    exit_code: int | None = None


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """A stored call, and the turn that made it."""

    turn: int
    agent: str
    at: float
    record: CallRecord


@dataclass(frozen=True, slots=True)
class CheckResult:
    """How a thread's files fared in `check`."""

    command: str
    outcome: Literal["passed", "failed", "not run"]
    """`not run` stands for the files as the thread found them."""
    output: str
    tree: str
    """The git tree of the files, as `mark_checkout` names it. The result holds for no other. Empty if unknown."""


_ADD_CALL = insert(tool_calls).inline()
_CALLS = (
    select(*(tool_calls.c[name] for name in ("turn", "agent", "at", *CallRecord.__slots__)))
    .where(tool_calls.c.thread == bindparam("thread"))
    .order_by(tool_calls.c.id.desc())
)
_SET_CHECK = upsert(checks, *CheckResult.__slots__, "at")
_CHECK = select(*(checks.c[name] for name in CheckResult.__slots__)).where(checks.c.thread == bindparam("thread"))


class EvidenceStore:
    """Stores tool calls and check results."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add_call(self, turn: TurnRow, record: CallRecord) -> None:
        made_by = {"turn": turn.id, "thread": turn.thread, "agent": turn.agent, "at": time.time()}
        self._db.run(_ADD_CALL, made_by | asdict(record))

    def calls(self, thread: Thread, limit: int, turn: int | None = None) -> list[LoggedCall]:
        """Return the last calls of the thread, or of one of its turns, oldest first."""
        query = _CALLS if turn is None else _CALLS.where(tool_calls.c.turn == turn)
        rows = self._db.rows(query.limit(limit), {"thread": thread})
        return [LoggedCall(row.turn, row.agent, row.at, CallRecord(*row[3:])) for row in reversed(rows)]

    def last_turn_with_calls(self, thread: Thread, agents: list[str]) -> int | None:
        rows = self._db.rows(_CALLS.where(tool_calls.c.agent.in_(agents)).limit(1), {"thread": thread})
        return rows[0].turn if rows else None

    def set_check(self, thread: Thread, result: CheckResult) -> None:
        self._db.run(_SET_CHECK, {"thread": thread, "at": time.time(), **asdict(result)})

    def last_check(self, thread: Thread) -> CheckResult | None:
        rows = self._db.rows(_CHECK, {"thread": thread})
        return CheckResult(*rows[0]) if rows else None
