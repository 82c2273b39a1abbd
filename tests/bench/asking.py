"""A fix of 15 commands under Synapse's default limits: with no question, and with one for each command."""

import asyncio
import time
from statistics import median

from tests.bench.rig import Row, ms
from tests.support.bridge import script
from tests.support.matrix import MatrixTeam
from tests.support.waiting import until

COMMANDS, SAMPLES = 15, 5
REFILL = 52
"""Seconds in which Synapse's default budget fills up again."""


def fix():
    """Each command is announced, and asked for, as claude does it."""
    steps = []
    for number in range(COMMANDS):
        steps += [["say", f"Now step {number}."], ["command", f"make step-{number}", 0, "ok\n" * 50, True]]
    return script(*steps, ["shell", "date +%N >> app.py"], ["say", "The fix is in."])


async def finished_at(team, thread):
    last = await team.reply(thread, "1 file changed", limit=200)
    return next(at for at, text in last.versions if "1 file changed" in text)


async def unasked(rig):
    team = await MatrixTeam(rig.synapse).open(True, rig.encrypted)
    settings = {"coder": {"isolation": "worktree", "autonomy": "confined"}}
    async with rig.served(team, repository=True, per_agent=settings):
        await team.settle()
        new, later, messages = [], [], []
        for _ in range(SAMPLES):
            await asyncio.sleep(REFILL / 2)
            start = time.time()
            thread = await team.say(f"@coder {fix()}")
            new.append(await finished_at(team, thread) - start)
            messages.append(len(team.replies(thread)))
            await asyncio.sleep(0.5)
            start = time.time()
            await team.say(fix(), thread)
            await until(lambda thread=thread: sum("1 file changed" in text for text in team.texts(thread)) == 2)
            later.append(team.replies(thread)[-1].versions[-1][0] - start)
    result = f"{ms(median(later))}, {max(messages)} message; {ms(median(new))} with a new checkout"
    met = median(later) <= 0.18 and max(messages) <= 2
    yield Row("A turn of 15 commands, `autonomy: confined`", result, "379 ms", "180 ms, 2 messages", met)


async def asked(rig):
    team = await MatrixTeam(rig.synapse).open(True, rig.encrypted)
    async with rig.served(team, repository=True):
        await team.settle()
        await asyncio.sleep(REFILL / 4)
        start, pings = time.time(), 0
        thread = await team.say(f"@coder {fix()}")
        for number in range(COMMANDS):
            pings += len((await team.reply(thread, f"permission: `make step-{number}`")).notified)
            await team.say("!approve", thread)
        took = await finished_at(team, thread) - start
        result = f"{took:.1f} s, {len(team.replies(thread))} messages, {pings} ping before the end"
    yield Row("15 approvals in chat", result, "106 s in 0.1.0", "40 s", took <= 40)


GROUPS = {"unasked": unasked, "asked": asked}
