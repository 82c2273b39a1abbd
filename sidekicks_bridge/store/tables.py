"""The stored state. A change here needs a migration."""

import json
from dataclasses import astuple

from sqlalchemy import Boolean, Column, Dialect, Float, Index, Integer, MetaData, Table, Text, TypeDecorator, text

from sidekicks_bridge.chat.events import Attachment, Thread


class ThreadKey(TypeDecorator[Thread]):
    """A thread in one column."""

    impl = Text
    cache_ok = True

    @staticmethod
    def of_room(platform: str, room: str) -> str:
        """What the keys of a room's threads begin with."""
        return json.dumps([platform, room]).removesuffix("]")

    def process_bind_param(self, value: Thread | None, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps([value.platform, value.room, value.root])

    def process_result_value(self, value: str | None, dialect: Dialect) -> Thread | None:
        return None if value is None else Thread(*json.loads(value))


class Files(TypeDecorator[tuple[Attachment, ...]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[Attachment, ...] | None, dialect: Dialect) -> str:
        return json.dumps([astuple(file) for file in value or ()])

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[Attachment, ...]:
        return tuple(Attachment(*file) for file in json.loads(value or "[]"))


metadata = MetaData()

# What adapters and pacers remember: a login, a sync token, a learned budget.
facts = Table(
    "facts",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# Every event received. Once handled, only its key is kept, so that a second delivery does nothing.
inbox = Table(
    "inbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("room", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("at", Float, nullable=False),
    Column("event", Text),
    Index("inbox_at", "at"),
    Index("inbox_key", "platform", "room", "message", "kind", "revision", unique=True),
    Index(
        "inbox_pending",
        "platform",
        "id",
        sqlite_where=text("event IS NOT NULL"),
        postgresql_where=text("event IS NOT NULL"),
    ),
    sqlite_autoincrement=True,
)

# What people and agents said in each thread.
transcript = Table(
    "transcript",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("room", Text, nullable=False),
    Column("message", Text),
    Column("sender", Text),
    Column("name", Text, nullable=False),
    Column("agent", Text),
    Column("allowed", Boolean, nullable=False),
    Column("text", Text, nullable=False),
    Column("files", Files, nullable=False, default=()),
    Column("reply_to", Text),
    Column("at", Float, nullable=False),
    Index("transcript_thread", "thread", "id"),
    Index("transcript_message", "message"),
    Index("transcript_at", "at"),
    sqlite_autoincrement=True,
)

# Threads in which an agent was addressed: the last one, who may follow up without a mention, and where `!new` cut.
threads = Table(
    "threads",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", Text),
    Column("partner", Text),
    Column("floor", Integer, nullable=False, default=0),
)

# `session` is null once it cannot be reopened. `seen` is the last transcript entry that it was given, and `briefing` a
# digest of what it was told about the chat. `cost` is the total that the agent last reported for it.
sessions = Table(
    "sessions",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("session", Text),
    Column("folder", Text, nullable=False),
    Column("seen", Integer),
    Column("briefing", Text, nullable=False),
    Column("cost", Float, nullable=False),
    Index("sessions_session", "agent", "session"),
)

# What `!model` and `!mode` chose.
choices = Table(
    "choices",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("setting", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# A turn that an agent handed over names it, and the person's turn that began the chain.
turns = Table(
    "turns",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", Text, nullable=False),
    Column("requester", Text, nullable=False),
    Column("requester_name", Text, nullable=False),
    Column("entry", Integer, nullable=False),
    Column("prompt", Text),
    Column("state", Text, nullable=False),
    Column("direct", Boolean, nullable=False),
    Column("handed_by", Text),
    Column("chain", Integer),
    Column("author", Text),
    Column("changed", Float, nullable=False),
    Column("at", Float, nullable=False),
    Index("turns_thread", "thread", "id"),
    Index("turns_state", "state"),
    Index("turns_entry", "entry"),
    Index("turns_chain", "chain"),
    sqlite_autoincrement=True,
)

# What the chat should say and does not say yet.
posts = Table(
    "posts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("at", Float, nullable=False),
    Column("draft", Text, nullable=False),
)

# The bridge's own messages, so that a plain reply to one finds its thread.
sent = Table(
    "sent",
    metadata,
    Column("room", Text, primary_key=True),
    Column("message", Text, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", Text),
    Column("at", Float, nullable=False),
    Index("sent_at", "at"),
)

# Agent processes that may be alive, by the marker in their environment, and where they run.
processes = Table(
    "processes",
    metadata,
    Column("marker", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("at", Float, nullable=False),
)

# Turns that reached an agent, and the cost that it reported, by day in UTC. Turns are counted under no currency.
usage = Table(
    "usage",
    metadata,
    Column("day", Text, primary_key=True),
    Column("person", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("currency", Text, primary_key=True),
    Column("turns", Integer, nullable=False),
    Column("cost", Float, nullable=False),
)

# Who did what. Triggers refuse to change or delete a row.
audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("person", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("thread", ThreadKey),
    Column("detail", Text, nullable=False),
    Index("audit_at", "at"),
    Index("audit_person", "person", "id"),
    sqlite_autoincrement=True,
)
