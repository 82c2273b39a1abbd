"""Each team feature, from a person's message to the answer that they see. The median of several."""

import asyncio
import random
import time
from functools import partial
from statistics import median
from uuid import uuid4

from tests.bench.rig import REST, Row, floor_sample, ms
from tests.persona.model import scripted_model
from tests.persona.rig import PROGRAM as PERSONA
from tests.support.bridge import script
from tests.support.waiting import until

SAMPLES = 9
COMMANDS = {
    "!help": "Mention an agent",
    "!agents": "Agents here",
    "!status": "agents running",
    "!usage": "this month",
    "!model large": "will use",
    "!mode": "It offers",
    "!stop": "Nothing is running",
    "!diff": "+LIMIT",
    "!invite reviewer": "invited to",
    "!reload": "is reloaded",
}


async def timed(team, thread, words, act):
    """Until a message that says the words, and did not before, is seen."""
    await asyncio.sleep(REST)
    start = time.time()
    sent = await act

    def seen():
        versions = (version for said in team.replies(thread or sent) for version in said.versions)
        return min((at for at, text in versions if at > start and words in text), default=None)

    return await until(seen) - start


async def changed_thread(team):
    return await team.ask(f"@coder {script(['shell', 'echo LIMIT=2 > app.py; echo done'])}", "done", by="boss")


async def command(text, thread, team):
    return await timed(team, thread, COMMANDS[text], team.say(text, thread, by="boss"))


async def request_shown(team):
    thread = await team.ask("@coder hello", "echo")
    took = await timed(team, thread, "`!approve`", team.say(f"@coder {script(['ask', 'ls'])}", thread))
    await team.ask("!deny", "answer=", thread)
    return took


async def approved(team):
    thread = await team.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
    return await timed(team, thread, "answer=x-yes", team.say("!approve", thread))


async def handed_over(team):
    thread, word = await team.ask("@coder @reviewer hello", "echo"), uuid4().hex
    await asyncio.sleep(0.5)
    return await timed(
        team, thread, f"echo: {word}", team.say(f"@coder {script(['say', f'@reviewer {word}'])}", thread)
    )


async def new_worktree(team):
    return await timed(team, None, "echo", team.say("@coder hello"))


def file_in(size):
    async def measure(team):
        thread, data = await team.ask("@coder hello", "echo"), random.Random(size).randbytes(size)
        return await timed(team, thread, "echo: see", team.attach("@coder see", "data.bin", data, thread))

    return measure


def file_out(size):
    async def measure(team):
        thread, start = await team.ask("@coder hello", "echo"), time.time()
        await team.say(f"@coder {script(['shell', f'head -c {size} /dev/urandom > $OUTBOX/data.bin'])}", thread)
        while not await team.uploads(thread):
            await asyncio.sleep(0.005)
        return time.time() - start

    return measure


FEATURES = {
    "Mention to a request shown": request_shown,
    "`!approve` to the reply going on": approved,
    "Mention to a second agent's reply, by handover": handed_over,
    "Mention to reply, in a new worktree": new_worktree,
    "A 10 KB file in, with its upload, to the reply": file_in(10_000),
    "Mention to a 10 KB file out, downloaded": file_out(10_000),
}


async def measure_all(rig, team):
    """Each with the floor of that moment, since the server's speed drifts."""
    settings = {name: {"isolation": "worktree"} for name in ("coder", "reviewer")}
    budgets = [{"person": "*", "turns": 10**6, "per": "month"}]
    served = rig.served(team, True, agents={name: {} for name in settings}, per_agent=settings, budgets=budgets)
    async with served:
        for _ in range(15):
            await team.settle()
        room, results = await team.new_room(invite=False), {}
        threads = {text: await changed_thread(team) for text in COMMANDS}
        commands = {f"`{text}`": partial(command, text, thread) for text, thread in threads.items()}
        for name, measure in (commands | FEATURES).items():
            times, floors = [], []
            for _ in range(SAMPLES):
                times.append(await measure(team))
                await asyncio.sleep(REST)
                floors.append(await floor_sample(team, room) if team.platform == "matrix" else 0)
            results[name] = median(times), median(floors)
        return results


async def features(rig):
    """Slack's figures are against the fake with no rate limit, so they are the bridge's own time."""
    on_matrix = await measure_all(rig, await rig.team("matrix"))
    on_slack = await measure_all(rig, await rig.team("slack"))
    for name, (took, f) in on_matrix.items():
        result = f"Matrix {ms(took)} = {took / f:.1f} F; Slack {ms(on_slack[name][0])}"
        is_command = name.strip("`") in COMMANDS
        yield Row(name, result, target="3 F" * is_command, met=took <= 3 * f if is_command else None)


async def persona(rig):
    """On a scripted model, beside the scripted agent in the same run."""
    for platform in rig.platforms:
        async with scripted_model() as model:
            helper = {"command": PERSONA, "args": ["assistant", "--model", "m", "--base-url", f"{model.url}/v1"]}
            async with rig.warm(platform, agents={"coder": {}, "helper": helper}) as (team, _):
                await team.ask("@helper hello", "Done.")
                times = {"helper": [], "coder": []}
                for _ in range(2 * SAMPLES):
                    for name, words in (("helper", "Done."), ("coder", "echo")):
                        times[name].append(await timed(team, None, words, team.say(f"@{name} hello")))
        yield Row(f"Mention to a persona's reply, {platform}", *(ms(median(each)) for each in times.values()))


GROUPS = {"features": features, "persona": persona}
