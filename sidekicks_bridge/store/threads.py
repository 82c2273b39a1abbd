"""Who is talking to which agent in a thread, and in which session."""

from dataclasses import asdict, dataclass

from sqlalchemy import Text, bindparam, delete, null, select, type_coerce, update

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread, UserId
from sidekicks_bridge.store.columns import ThreadKey
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import choices, sessions, threads
from sidekicks_bridge.store.upserts import upsert


@dataclass(frozen=True, slots=True)
class ThreadState:
    """Who is talking to which agent in a thread."""

    agent: str | None = None
    """The agent last addressed."""
    partner: UserId | None = None
    """Who addressed it, until someone else writes."""
    floor: int = 0
    """The end of the transcript at the last `!new`."""


@dataclass(frozen=True, slots=True)
class StoredSession:
    """What is needed to resume a session, and what it has been told so far."""

    id: str | None
    """None once it cannot be reopened."""
    folder: str
    seen: int | None
    """None until it has been given the thread's history."""
    briefing: str
    cost: float
    room: str = ""
    """The room whose HOME holds it, or empty for the operator's. An agent's ids are unique only within one."""


_STATE = select(threads.c.agent, threads.c.partner, threads.c.floor).where(threads.c.thread == bindparam("thread"))
_SET_PARTNER = upsert(threads, "agent", "partner")
_SESSION_COLUMNS = ("session", "folder", "seen", "briefing", "cost", "room")
_SESSION = select(*(sessions.c[name] for name in _SESSION_COLUMNS)).where(
    sessions.c.thread == bindparam("thread"), sessions.c.agent == bindparam("agent")
)
_SET_SESSION = upsert(sessions, *_SESSION_COLUMNS)
_BY_ID = (
    sessions.c.agent == bindparam("of"),
    sessions.c.room == bindparam("in"),
    sessions.c.session == bindparam("id"),
)
_SET_COST = update(sessions).where(
    sessions.c.thread == bindparam("in"), sessions.c.agent == bindparam("of"), sessions.c.session == bindparam("id")
)
_CHOICES = select(choices.c.setting, choices.c.value).where(
    choices.c.thread == bindparam("thread"), choices.c.agent == bindparam("agent")
)
_LOSE_SESSION = update(sessions).where(*_BY_ID).values(session=null()).returning(sessions.c.agent)


class ThreadStore:
    """Stores each thread's partner, sessions and chosen settings."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def state(self, thread: Thread) -> ThreadState:
        rows = self._db.rows(_STATE, {"thread": thread})
        return ThreadState(*rows[0]) if rows else ThreadState()

    def set_partner(self, thread: Thread, agent: str | None, partner: UserId | None) -> None:
        self._db.run(_SET_PARTNER, {"thread": thread, "agent": agent, "partner": partner})

    def session(self, thread: Thread, agent: str) -> StoredSession | None:
        rows = self._db.rows(_SESSION, {"thread": thread, "agent": agent})
        return StoredSession(*rows[0]) if rows else None

    def with_sessions(self) -> list[Thread]:
        return [row.thread for row in self._db.rows(select(sessions.c.thread).distinct())]

    def roots(self, platform: str, room: RoomId) -> list[MessageId]:
        here = type_coerce(sessions.c.thread, Text).startswith(ThreadKey.of_room(platform, room), autoescape=True)
        return [
            row.thread.root
            for row in self._db.rows(select(sessions.c.thread).where(here).distinct())
            if row.thread.root
        ]

    def set_session(self, thread: Thread, agent: str, session: StoredSession) -> None:
        values = asdict(session)
        self._db.run(_SET_SESSION, {"thread": thread, "agent": agent, "session": values.pop("id"), **values})

    def set_cost(self, thread: Thread, agent: str, session: str, cost: float) -> None:
        self._db.run(_SET_COST, {"in": thread, "of": agent, "id": session, "cost": cost})

    def choices(self, thread: Thread, agent: str) -> dict[str, str]:
        return {row.setting: row.value for row in self._db.rows(_CHOICES, {"thread": thread, "agent": agent})}

    def choose(self, thread: Thread, agent: str, setting: str, value: str) -> None:
        self._db.run(upsert(choices, "value"), {"thread": thread, "agent": agent, "setting": setting, "value": value})

    def has_session(self, agent: str, room: str, session: str) -> bool:
        return bool(self._db.rows(select(sessions.c.agent).where(*_BY_ID), {"of": agent, "in": room, "id": session}))

    def lose_session(self, agent: str, room: str, session: str) -> bool:
        """Never reopen this session. Return True if a thread had it."""
        with self._db.transaction():
            return bool(self._db.run(_LOSE_SESSION, {"of": agent, "in": room, "id": session}).all())

    def start_afresh(self, thread: Thread, floor: int) -> list[tuple[str, str, str]]:
        """Forget the thread's sessions, and return each one's agent, room and id."""
        with self._db.transaction():
            self._db.run(upsert(threads, "floor"), {"thread": thread, "floor": floor})
            self._db.run(delete(choices).where(choices.c.thread == thread))
            gone = delete(sessions).where(sessions.c.thread == thread).returning(sessions)
            return [(row.agent, row.room, row.session) for row in self._db.run(gone) if row.session]
