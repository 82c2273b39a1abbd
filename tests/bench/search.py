"""Search over a million messages. `python -m tests.bench search`, or `python -m tests.bench.search` with no Synapse."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store
from tests.bench.rig import Row, ms

MESSAGES = 1_000_000
# Nine in ten are in one room. Each has six words: one in all messages, and others in 1 of 2, 7, 101 and so on.
FILL = f"""
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {MESSAGES})
INSERT INTO transcript (thread, room, message, sender, name, allowed, text, files, at)
SELECT '["p", "r", "t"]', CASE WHEN mod(n, 10) = 0 THEN 'small' || CAST(mod(n, 1000) AS int) ELSE 'big' END,
    'm' || n, '@ana', 'Ana', true,
    'deploy h' || (n & 1) || ' s' || CAST(mod(n, 7) AS int) || ' c' || CAST(mod(n, 101) AS int)
        || ' t' || CAST(mod(n, 10007) AS int) || ' r' || CAST(mod(n, 200003) AS int), '[]', n
FROM numbers
"""
QUERIES = {
    "no word, as `read_chat`": ("big", []),
    "a word in every message": ("big", ["deploy"]),
    "that word, in a quiet room": ("small10", ["deploy"]),
    "a rare word": ("big", ["r77"]),
    "three words": ("big", ["deploy", "s3", "c5"]),
    "a word that is nowhere": ("big", ["absent"]),
    "two words, each in half of all, never together": ("big", ["h0", "h1"]),
}


def fill(run, name):
    if name == "SQLite":
        run(FILL)
        return
    index = run("SELECT pg_get_indexdef('transcript_words'::regclass)").scalar()  # It is built faster afterwards.
    for statement in ("DROP INDEX transcript_words", FILL, index, "ANALYZE transcript"):
        run(statement)


async def measure(name, place):
    with open_database(place) as db:
        with db.backend.allow_long_statements():
            fill(db.backend.connection.exec_driver_sql, name)
        store = Store(db)
        for about, (room, words) in QUERIES.items():
            times = []
            for _ in range(15):
                start = time.perf_counter()
                found = store.transcript.by_ids(await store.search.newest(room, words, 100))
                times.append(time.perf_counter() - start)
            result = f"{ms(median(times))}, slowest {ms(max(times))}, {len(found)} found"
            yield Row(f"Search on {name}: {about}", result, "", "50 ms", median(times) <= 0.05)


async def search(_):
    from tests.support.postgres import running_postgres

    with tempfile.TemporaryDirectory() as folder:
        async for row in measure("SQLite", Path(folder) / "state.db"):
            yield row
    with running_postgres() as server:
        async for row in measure("PostgreSQL", server.new_database()):
            yield row


GROUPS = {"search": search}


async def main():
    async for row in search(None):
        print(f"| {row.measure} | {row.result} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
