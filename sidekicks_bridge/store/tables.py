"""The stored state. A change here needs a migration."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, MetaData, Table, text

from sidekicks_bridge.store.columns import Files, Id, Key, ThreadKey, Words

metadata = MetaData()

# What adapters and pacers remember: a login, a sync token, a learned budget.
facts = Table(
    "facts",
    metadata,
    Column("platform", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    Column("value", Words, nullable=False),
)

# Every event received. Once handled, only its key is kept, so that a second delivery does nothing.
inbox = Table(
    "inbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("platform", Key, nullable=False),
    Column("room", Key, nullable=False),
    Column("message", Key, nullable=False),
    Column("kind", Key, nullable=False),
    Column("revision", Key, nullable=False),
    Column("at", Double, nullable=False),
    Column("event", Words),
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
    Column("id", Id, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("room", Key, nullable=False),
    Column("message", Key),
    Column("sender", Words),
    Column("name", Words, nullable=False),
    Column("agent", Words),
    Column("allowed", Boolean, nullable=False),
    Column("text", Words, nullable=False),
    Column("files", Files, nullable=False, default=()),
    Column("reply_to", Words),
    Column("at", Double, nullable=False),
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
    Column("agent", Words),
    Column("partner", Words),
    Column("floor", Id, nullable=False, default=0),
)

# `session` is null once it cannot be reopened. `seen` is the last transcript entry that it was given, and `briefing` a
# digest of what it was told about the chat. `cost` is the total that the agent last reported for it.
sessions = Table(
    "sessions",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", Key, primary_key=True),
    Column("session", Words),
    Column("folder", Words, nullable=False),
    Column("seen", Id),
    Column("briefing", Words, nullable=False),
    Column("cost", Double, nullable=False),
    Index("sessions_session", "session", postgresql_using="hash"),  # The agent chooses its length.
)

# What `!model` and `!mode` chose.
choices = Table(
    "choices",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", Key, primary_key=True),
    Column("setting", Key, primary_key=True),
    Column("value", Words, nullable=False),
)

# A turn that an agent handed over names it, and the person's turn that began the chain.
turns = Table(
    "turns",
    metadata,
    Column("id", Id, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", Words, nullable=False),
    Column("requester", Words, nullable=False),
    Column("requester_name", Words, nullable=False),
    Column("entry", Id, nullable=False),
    Column("prompt", Words),
    Column("state", Words, nullable=False),
    Column("direct", Boolean, nullable=False),
    Column("handed_by", Words),
    Column("chain", Id),
    Column("author", Words),
    Column("changed", Double, nullable=False),
    Column("at", Double, nullable=False),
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
    Column("id", Key, primary_key=True),
    Column("platform", Key, nullable=False),
    Column("at", Double, nullable=False),
    Column("draft", Words, nullable=False),
)

# The middle of long posts, which their drafts name. As JSON, like those, so that NUL survives.
pieces = Table(
    "pieces",
    metadata,
    Column("id", Key, primary_key=True),
    Column("platform", Key, nullable=False),
    Column("text", Words, nullable=False),
)

# The bridge's own messages, so that a plain reply to one finds its thread.
sent = Table(
    "sent",
    metadata,
    Column("room", Key, primary_key=True),
    Column("message", Key, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", Words),
    Column("at", Double, nullable=False),
    Index("sent_at", "at"),
)

# Agent processes that may be alive, by the marker in their environment, and where they run.
processes = Table(
    "processes",
    metadata,
    Column("marker", Key, primary_key=True),
    Column("agent", Words, nullable=False),
    Column("place", Words, nullable=False),
    Column("at", Double, nullable=False),
)

# Turns that reached an agent, and the cost that it reported, by day in UTC. Turns are counted under no currency.
usage = Table(
    "usage",
    metadata,
    Column("day", Key, primary_key=True),
    Column("person", Key, primary_key=True),
    Column("channel", Key, primary_key=True),
    Column("agent", Key, primary_key=True),
    Column("currency", Key, primary_key=True),
    Column("turns", Integer, nullable=False),
    Column("cost", Double, nullable=False),
)

# Who did what. Triggers refuse to change or delete a row.
audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("person", Key, nullable=False),
    Column("action", Words, nullable=False),
    Column("agent", Words, nullable=False),
    Column("thread", ThreadKey),
    Column("detail", Words, nullable=False),
    Index("audit_at", "at"),
    Index("audit_person", "person", "id"),
    sqlite_autoincrement=True,
)
