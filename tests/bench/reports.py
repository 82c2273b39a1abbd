"""`usage` and `audit` over a long history."""

import random
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import date, timedelta

from tests.bench.rig import Row, ms
from tests.support.bridge import PROGRAM

COMMANDS = (
    "usage",
    "usage --by person --period all",
    "audit",
    "audit --agent nobody",
    "audit --action denied --person person7",
    "audit --since 2020-01-01 --last 1000",
    "audit --all --json",
)


def add_history(database, turns, seed):
    """Three years of 300 people, 40 channels and 20 agents."""
    rng, now = random.Random(seed), time.time()
    with closing(sqlite3.connect(database)) as db, db:
        for number in range(turns):
            age = 1095 * (1 - number / turns)
            person, agent = f"person{rng.randrange(300)}", f"agent{rng.randrange(20)}"
            day = (date.today() - timedelta(days=int(age))).isoformat()
            key = (day, person, f"channel{rng.randrange(40)}", agent)
            thread = f'["slack", "C0123456789", "{number}.000100"]'
            db.execute(
                "INSERT INTO audit (at, person, action, agent, thread, detail) VALUES (?, ?, 'asked', ?, ?, '')",
                (now - age * 86_400, person, agent, thread),
            )
            for currency, count, cost in (("", 1, 0), ("USD", 0, rng.random())):
                db.execute(
                    "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                    "SET turns = turns + excluded.turns, cost = cost + excluded.cost",
                    (*key, currency, count, cost),
                )


async def reports(rig):
    times = {command: [] for command in COMMANDS}
    for turns in (100_000, 1_000_000):
        budgets = [{"person": "*", "turns": 10**7, "per": "month"}, {"agent": "*", "cost": 10**7, "per": "month"}]
        async with rig.warm("slack", budgets=budgets) as (team, bridge):
            await bridge.stop()
            add_history(bridge.folder / "state/state.db", turns, seed=turns)
            for command in COMMANDS:
                start = time.time()
                words = [PROGRAM, *command.split()]
                subprocess.run(words, cwd=bridge.folder, env=bridge.env, check=True, stdout=subprocess.DEVNULL)
                times[command].append(time.time() - start)
            await bridge.start()
            await team.settle()
            for name, text, words in (("!usage", "!usage", "month"), ("a turn under budgets", "@coder hi", "echo")):
                start = time.time()
                said = await team.reply(await team.say(text), words)
                times.setdefault(name, []).append(said.versions[0][0] - start)
    for command, (small, large) in times.items():
        yield Row(
            f"`{command}`, 100,000 and a million turns", f"{ms(small)} and {ms(large)}", "", "× 10", large <= 10 * small
        )


GROUPS = {"reports": reports}
