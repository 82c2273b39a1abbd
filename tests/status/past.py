"""Gives a stopped bridge a past: ended turns, and the usage that they add up to."""

import json
import random
import sqlite3
import time
from contextlib import closing

_TURN = """INSERT INTO turns (thread, agent, requester, requester_name, entry, state, direct, at, changed)
    VALUES (?, ?, ?, ?, 0, ?, 0, ?, ?)"""
_USAGE = """INSERT INTO usage (day, person, channel, agent, currency, turns, cost)
    SELECT date(at, 'unixepoch'), requester, 'dev', agent, ?1, count(*) * (?1 = ''), count(*) * 0.11 * (?1 != '')
    FROM turns GROUP BY 1, 2, 4"""
_STATES = ["done"] * 17 + ["failed", "cancelled", "interrupted"]


def add_past(bridge, team, count, days, people):
    """Weekends are quiet, and the first agents are the busiest."""
    rng, now = random.Random(8), time.time()
    agents = [agent["name"] for agent in bridge.sidekicks["agents"]]
    weights = [rng.uniform(0.6, 1) / (6 if time.gmtime(now - ago * 86_400).tm_wday > 4 else 1) for ago in range(days)]
    times = sorted(now - 300 - ago * 86_400 - rng.random() * 7200 for ago in rng.choices(range(days), weights, k=count))

    def row(at):
        thread, person = json.dumps([team.platform, team.room, f"{at:.6f}"]), rng.choice(people)
        agent = agents[min(rng.randrange(len(agents)), rng.randrange(len(agents)))]
        return thread, agent, person, person, rng.choice(_STATES), at, at + rng.uniform(4, 200)

    with closing(sqlite3.connect(bridge.folder / "state/state.db")) as db, db:
        db.executemany(_TURN, map(row, times))
        db.executemany(_USAGE, [("",), ("USD",)])
