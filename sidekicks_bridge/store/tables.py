"""The stored state. A change here needs a migration."""

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, MetaData, Table, false, text

from sidekicks_bridge.store.columns import AttachmentList, Id, KeyText, SafeText, ThreadKey

metadata = MetaData()

# What adapters and pacers remember: a login, a sync token, a learned budget.
facts = Table(
    "facts",
    metadata,
    Column("platform", KeyText, primary_key=True),
    Column("key", KeyText, primary_key=True),
    Column("value", SafeText, nullable=False),
)

# Every event received. Once handled, only its key is kept, so that a second delivery does nothing.
inbox = Table(
    "inbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("platform", KeyText, nullable=False),
    Column("room", KeyText, nullable=False),
    Column("message", KeyText, nullable=False),
    Column("kind", KeyText, nullable=False),
    Column("revision", KeyText, nullable=False),
    Column("at", Double, nullable=False),
    Column("event", SafeText),
    Column("run", SafeText, nullable=False, server_default=""),  # The run of the bridge that received it.
    Column("arrived", Double, nullable=False, server_default=text("0")),  # On that run's steady clock.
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

# What people and agents said in each thread. A `raw` entry is as the adapter gave it, with nothing looked up yet.
# `unaddressed` marks a person's message that has reached no agent as a request. An entry with `edit_of` has no text: it
# marks the point at which that other entry was last edited. What was read back from before the bridge came has negative
# ids. The full-text index, `transcript_words`, differs between the databases: see `search.py`.
transcript = Table(
    "transcript",
    metadata,
    Column("id", Id, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("room", KeyText, nullable=False),
    Column("message", KeyText),
    Column("sender", SafeText),
    Column("name", SafeText, nullable=False),
    Column("agent", SafeText),
    Column("allowed", Boolean, nullable=False),
    Column("text", SafeText, nullable=False),
    Column("files", AttachmentList, nullable=False, default=()),
    Column("reply_to", SafeText),
    Column("at", Double, nullable=False),
    Column("raw", Boolean, nullable=False, server_default=false()),
    Column("unaddressed", Boolean, nullable=False, server_default=false()),
    Column("edit_of", Id),
    Index("transcript_thread", "thread", "id"),
    Index("transcript_message", "message"),
    Index("transcript_at", "at"),
    sqlite_autoincrement=True,
)

# What each room wants its agents to keep in mind. A note stays until it is removed, whatever `retention` is.
notes = Table(
    "notes",
    metadata,
    Column("platform", KeyText, primary_key=True),
    Column("room", KeyText, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("text", SafeText, nullable=False),
    Column("author", SafeText, nullable=False),
    Column("author_name", SafeText, nullable=False),
    Column("agent", SafeText),
    Column("at", Double, nullable=False),
)

# Threads in which an agent was addressed: the last one, who may follow up without a mention, and where `!new` cut.
threads = Table(
    "threads",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", SafeText),
    Column("partner", SafeText),
    Column("floor", Id, nullable=False, default=0),
)

# `session` is null once it cannot be reopened. `seen` is the last transcript entry that it was given, and `briefing` a
# digest of what it was told about the chat. `cost` is the total that the agent last reported for it.
sessions = Table(
    "sessions",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", KeyText, primary_key=True),
    Column("session", SafeText),
    Column("folder", SafeText, nullable=False),
    Column("seen", Id),
    Column("briefing", SafeText, nullable=False),
    Column("cost", Double, nullable=False),
    Column("room", KeyText, nullable=False, server_default=""),  # Whose HOME holds it. Empty for the operator's.
    Index("sessions_session", "session", postgresql_using="hash"),  # The agent chooses its length.
)

# What `!model` and `!mode` chose.
choices = Table(
    "choices",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", KeyText, primary_key=True),
    Column("setting", KeyText, primary_key=True),
    Column("value", SafeText, nullable=False),
)

# A turn that an agent handed over names it, and the person's turn that began the chain.
turns = Table(
    "turns",
    metadata,
    Column("id", Id, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", SafeText, nullable=False),
    Column("requester", SafeText, nullable=False),
    Column("requester_name", SafeText, nullable=False),
    Column("entry", Id, nullable=False),
    Column("prompt", SafeText),
    Column("state", SafeText, nullable=False),
    Column("direct", Boolean, nullable=False),
    Column("handed_by", SafeText),
    Column("chain", Id),
    Column("author", SafeText),
    Column("origin", SafeText),
    Column("changed", Double, nullable=False),
    Column("at", Double, nullable=False),
    Index("turns_thread", "thread", "id"),
    Index("turns_state", "state"),
    Index("turns_entry", "entry"),
    Index("turns_chain", "chain"),
    sqlite_autoincrement=True,
)

# What each turn ran, the bridge's own check included. Titles and output are masked and bounded.
tool_calls = Table(
    "tool_calls",
    metadata,
    Column("id", Id, primary_key=True),
    Column("turn", Id, nullable=False),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", SafeText, nullable=False),
    Column("kind", SafeText, nullable=False),
    Column("title", SafeText, nullable=False),
    Column("outcome", SafeText, nullable=False),
    Column("output", SafeText, nullable=False),
    Column("exit_code", Integer),
    Column("at", Double, nullable=False),
    Index("tool_calls_thread", "thread", "id"),
    Index("tool_calls_at", "at"),
    sqlite_autoincrement=True,
)

# Each thread's last `check`, and the git tree of the files that it saw.
checks = Table(
    "checks",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("command", SafeText, nullable=False),
    Column("outcome", SafeText, nullable=False),
    Column("output", SafeText, nullable=False),
    Column("tree", SafeText, nullable=False),
    Column("at", Double, nullable=False),
)

# Approvals that outlast their request: for one turn, for a thread or, with no thread, for good. `subject` is a digest
# of what is allowed, and `terms` one of the settings under which it was.
grants = Table(
    "grants",
    metadata,
    Column("id", Id, primary_key=True),
    Column("thread", ThreadKey),
    Column("turn", Id),
    Column("agent", KeyText, nullable=False),
    Column("subject", KeyText, nullable=False),
    Column("person", SafeText, nullable=False),
    Column("terms", SafeText, nullable=False),
    Column("at", Double, nullable=False),
    Index("grants_subject", "agent", "subject"),
    sqlite_autoincrement=True,
)

# The requests that a session's last turn left unanswered.
late_requests = Table(
    "late_requests",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("agent", KeyText, primary_key=True),
    Column("subject", KeyText, primary_key=True),
    Column("card", SafeText, nullable=False),
    Column("turn", Id, nullable=False),
    Column("message", SafeText),
    Column("at", Double, nullable=False),
)

# See `PullRequestRow`. A row is deleted once its pull request has ended.
pull_requests = Table(
    "pull_requests",
    metadata,
    Column("thread", ThreadKey, primary_key=True),
    Column("remote", KeyText, primary_key=True),
    Column("branch", SafeText, nullable=False),
    Column("base", SafeText, nullable=False),
    Column("channel", SafeText, nullable=False),
    Column("turn", Id, nullable=False),
    Column("pushed", SafeText),
    Column("pushed_turn", Id, nullable=False),
    Column("number", Id),
    Column("url", SafeText, nullable=False),
    Column("made_draft", Boolean, nullable=False),
    Column("ci_attempts", Integer, nullable=False),
    Column("review_attempts", Integer, nullable=False),
    Column("fix_turn", Id),
    Column("fix_is_for_review", Boolean, nullable=False),
    Column("fix_needs_approval", Boolean, nullable=False),
    Column("handled", JSON, nullable=False),
)

changing_turns = Table("changing_turns", metadata, Column("turn", Id, primary_key=True, autoincrement=False))

# What the chat should say and does not say yet.
posts = Table(
    "posts",
    metadata,
    Column("id", KeyText, primary_key=True),
    Column("platform", KeyText, nullable=False),
    Column("at", Double, nullable=False),
    Column("draft", SafeText, nullable=False),
)

# The middle of long posts, which their drafts name. As JSON, like those, so that NUL survives.
pieces = Table(
    "pieces",
    metadata,
    Column("id", KeyText, primary_key=True),
    Column("platform", KeyText, nullable=False),
    Column("text", SafeText, nullable=False),
)

# The bridge's own messages, so that a plain reply to one finds its thread.
sent = Table(
    "sent",
    metadata,
    Column("room", KeyText, primary_key=True),
    Column("message", KeyText, primary_key=True),
    Column("thread", ThreadKey, nullable=False),
    Column("agent", SafeText),
    Column("at", Double, nullable=False),
    Index("sent_at", "at"),
)

# Agent processes that may be alive, by the marker in their environment, and where they run.
processes = Table(
    "processes",
    metadata,
    Column("marker", KeyText, primary_key=True),
    Column("agent", SafeText, nullable=False),
    Column("place", SafeText, nullable=False),
    Column("at", Double, nullable=False),
)

# Reminders and routines from the chat: see `RoutineRow`. `at` is when it was made or paused.
routines = Table(
    "routines",
    metadata,
    Column("id", Id, primary_key=True),
    Column("platform", KeyText, nullable=False),
    Column("room", KeyText, nullable=False),
    Column("root", SafeText),
    Column("direct", Boolean, nullable=False),
    Column("agent", SafeText, nullable=False),
    Column("owner", SafeText, nullable=False),
    Column("owner_name", SafeText, nullable=False),
    Column("prompt", SafeText, nullable=False),
    Column("cron", SafeText),
    Column("once_at", Double),
    Column("time_zone", SafeText, nullable=False),
    Column("number", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Index("routines_room", "platform", "room"),
    sqlite_autoincrement=True,
)

# Messages and webhooks that matched a trigger: see `TriggerEvent`. `at` is when it arrived.
trigger_events = Table(
    "trigger_events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("platform", KeyText, nullable=False),
    Column("trigger", KeyText, nullable=False),
    Column("delivery", KeyText, nullable=False),
    Column("state", KeyText, nullable=False),
    Column("thread", ThreadKey),
    Column("text", SafeText),
    Column("sent", Double, nullable=False),
    Column("at", Double, nullable=False),
    Index("trigger_events_delivery", "trigger", "delivery"),
    Index("trigger_events_trigger", "trigger", "state", "id"),
    Index("trigger_events_state", "platform", "state"),
    Index("trigger_events_at", "at"),
    sqlite_autoincrement=True,
)

# Turns that reached an agent, and the cost that it reported, by day in UTC. Turns are counted under no currency.
usage = Table(
    "usage",
    metadata,
    Column("day", KeyText, primary_key=True),
    Column("person", KeyText, primary_key=True),
    Column("channel", KeyText, primary_key=True),
    Column("agent", KeyText, primary_key=True),
    Column("currency", KeyText, primary_key=True),
    Column("turns", Integer, nullable=False),
    Column("cost", Double, nullable=False),
)

# Who did what. Triggers refuse to change or delete a row.
audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("person", KeyText, nullable=False),
    Column("action", SafeText, nullable=False),
    Column("agent", SafeText, nullable=False),
    Column("thread", ThreadKey),
    Column("detail", SafeText, nullable=False),
    Index("audit_at", "at"),
    Index("audit_person", "person", "id"),
    sqlite_autoincrement=True,
)
