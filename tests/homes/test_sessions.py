"""Deleting transcripts and carrying sessions over. `tests/interop` does the same with the agents' real files."""

import json
import os
import sqlite3
from contextlib import closing

from sidekicks_bridge.agents.catalog import by_id
from sidekicks_bridge.homes.transcripts import delete_old_transcripts
from sidekicks_bridge.homes.upgrade import carry_session_over

OLD, NEW = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
PERSONA = ".local/state/sidekicks-agent/coder-1/state.db"
DIRECT, CHANNEL = "chat 'a1 coder direct slack D1'", "chat 'a1 coder channel dev'"


def persona_database(home, sessions):
    """`sessions` has the time of use and the scope of each. Its message and its memory are named after it."""
    (home / PERSONA).parent.mkdir(parents=True)
    with closing(sqlite3.connect(home / PERSONA)) as database, database:
        database.executescript("""
            CREATE TABLE sessions (id TEXT PRIMARY KEY, used REAL, facts TEXT);
            CREATE TABLE messages (id INTEGER PRIMARY KEY, session TEXT REFERENCES sessions, json BLOB);
            CREATE TABLE memory (scope TEXT, key TEXT, value TEXT, PRIMARY KEY (scope, key));
        """)
        for name, (used, scope) in sessions.items():
            database.execute("INSERT INTO sessions VALUES (?, ?, ?)", (name, used, json.dumps({"scope": scope})))
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?)", (name, f"said-in-{name}"))
            database.execute("INSERT INTO memory VALUES (?, ?, ?)", (scope, name, f"noted-in-{name}"))


def carry(homes, agent_id, session):
    where = (homes.operator, {}, homes.room)
    return carry_session_over(homes.runtime, by_id(agent_id), *where, session, homes.folder, homes.folder / "new")


def test_old_transcripts_and_logs_go_and_memory_stays(homes):
    project = ".claude/projects/a"
    old = {f"{project}/{OLD}.jsonl": "gone", f"{project}/{OLD}/a": "gone", f"{project}/memory/MEMORY.md": "kept"}
    homes.write(homes.room, {**old, f"{project}/{NEW}.jsonl": "kept", ".claude/history.jsonl": "gone"})
    homes.write(homes.operator, {f"{OLD}.jsonl": "outside"})
    homes.write(homes.room, {".claude/projects/planted": homes.operator})
    for path in (*(homes.room / name for name in old), homes.operator / f"{OLD}.jsonl"):
        os.utime(path, (1, 1))
    delete_old_transcripts(homes.runtime, by_id("claude"), homes.room, 100)
    assert homes.reachable().split() == [b"kept", b"kept"]
    assert (homes.operator / f"{OLD}.jsonl").exists()


def test_old_rows_leave_no_trace(homes):
    persona_database(homes.room, {"first": (1, DIRECT), "second": (200, DIRECT)})
    delete_old_transcripts(homes.runtime, by_id("sidekicks-agent"), homes.room, 100)
    left = homes.reachable()
    assert b"said-in-first" not in left
    assert b"said-in-second" in left and b"noted-in-first" in left


def test_a_link_in_the_place_of_a_database_is_not_followed(homes):
    persona_database(homes.operator, {"first": (1, DIRECT)})
    persona_database(homes.folder / "other", {"second": (1, DIRECT)})
    other = homes.folder / "other" / PERSONA
    before = other.read_bytes()
    homes.write(homes.room, {PERSONA: other})
    delete_old_transcripts(homes.runtime, by_id("sidekicks-agent"), homes.room, 100)
    assert not carry(homes, "sidekicks-agent", "first")
    assert other.read_bytes() == before


def test_a_persona_brings_the_memory_of_a_direct_message_and_not_of_a_channel(homes):
    sessions = {"direct": DIRECT, "public": CHANNEL, "other": DIRECT.replace("D1", "D2")}
    persona_database(homes.operator, {name: (1, scope) for name, scope in sessions.items()})
    assert carry(homes, "sidekicks-agent", "direct")
    assert carry(homes, "sidekicks-agent", "public")
    words = [f"{kind}-in-{name}" for kind in ("said", "noted") for name in sessions]
    carried = [word for word in words if word.encode() in homes.reachable()]
    assert carried == ["said-in-direct", "said-in-public", "noted-in-direct"]


def test_only_the_named_session_is_carried_and_never_over_a_newer_copy(homes):
    homes.write(homes.operator, {f".claude/projects/a/{OLD}.jsonl": "mine", f".claude/projects/a/{NEW}.jsonl": "other"})
    assert not any(carry(homes, "claude", session) for session in ("*", "????????-*", f"../a/{NEW}", "missing"))
    assert carry(homes, "claude", OLD)
    assert homes.reachable() == b"mine"
    next(homes.room.rglob("*.jsonl")).write_text("newer")
    assert carry(homes, "claude", OLD)
    assert homes.reachable() == b"newer"
