"""The branches that threads have pushed, their pull requests, and which turns changed files."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import delete, select, update

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import changing_turns, pull_requests, turns
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.store.upserts import insert_if_new, upsert


@dataclass(slots=True)
class PullRequestRow:
    """A thread's branch on one remote, and its pull request if it has one. It holds no text of a message."""

    thread: Thread
    remote: str
    branch: str
    base: str
    channel: str
    turn: int
    """The turn that did the work. Fixes are asked of its agent, on behalf of its requester."""
    pushed: str | None = None
    """The branch's commit, when the bridge last pushed or merged it."""
    pushed_turn: int = 0
    """The thread's last turn at the last push."""
    number: int | None = None
    url: str = ""
    made_draft: bool = False
    """The bridge made it a draft, and so may mark it ready again."""
    ci_attempts: int = 0
    review_attempts: int = 0
    fix_turn: int | None = None
    """The turn whose fix is yet to be pushed."""
    fix_is_for_review: bool = False
    fix_needs_approval: bool = False
    """The checkout may also hold work that nobody has approved. `save` does not change this."""
    handled: list[str] = field(default_factory=list)
    """What has been told or acted on, such as `review 17`."""


_ROWS = select(*(pull_requests.c[name] for name in PullRequestRow.__slots__))
_SAVED = [column.name for column in pull_requests.c if not column.primary_key and column.name != "fix_needs_approval"]
_SAVE = upsert(pull_requests, *_SAVED)
_TURNS = select(*(turns.c[name] for name in TurnRow.__slots__), changing_turns.c.turn).outerjoin(
    changing_turns, changing_turns.c.turn == turns.c.id
)


class PullRequestStore:
    """Stores threads' branches and pull requests."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, row: PullRequestRow) -> None:
        self._db.run(_SAVE, {**asdict(row), "thread": row.thread})

    def set_fix_needs_approval(self, thread: Thread) -> None:
        """This is apart from `save`, since a terminal can be opened while a task holds an older copy of the row."""
        self._db.run(update(pull_requests).where(pull_requests.c.thread == thread).values(fix_needs_approval=True))

    def clear_fix_needs_approval(self, row: PullRequestRow) -> None:
        this = pull_requests.c.thread == row.thread, pull_requests.c.remote == row.remote
        self._db.run(update(pull_requests).where(*this).values(fix_needs_approval=False))

    def remove(self, row: PullRequestRow) -> None:
        self._db.run(
            delete(pull_requests).where(pull_requests.c.thread == row.thread, pull_requests.c.remote == row.remote)
        )

    def get(self, thread: Thread, remote: str) -> PullRequestRow | None:
        rows = self._db.rows(_ROWS.where(pull_requests.c.thread == thread, pull_requests.c.remote == remote))
        return PullRequestRow(*rows[0]) if rows else None

    def of_thread(self, thread: Thread) -> list[PullRequestRow]:
        return [PullRequestRow(*row) for row in self._db.rows(_ROWS.where(pull_requests.c.thread == thread))]

    def opened(self, platform: str) -> list[PullRequestRow]:
        """Return the rows that have a pull request."""
        rows = (PullRequestRow(*row) for row in self._db.rows(_ROWS.where(pull_requests.c.number.is_not(None))))
        return [row for row in rows if row.thread.platform == platform]

    def note_change(self, turn: TurnRow) -> None:
        self._db.run(insert_if_new(changing_turns), {"turn": turn.id})

    def turns_of(self, thread: Thread) -> list[tuple[TurnRow, bool]]:
        """Return a thread's turns, oldest first, each with whether it changed files."""
        rows = self._db.rows(_TURNS.where(turns.c.thread == thread).order_by(turns.c.id))
        return [(TurnRow(*row[:-1]), row[-1] is not None) for row in rows]
