"""What each kind of place adds to a turn. On Slack's fake, which adds next to nothing itself."""

import asyncio
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

from tests.bench.rig import Row, ms
from tests.support.waiting import until
from tests.system.runtimes.places import Place


async def to_reply(team, bridge, thread):
    await asyncio.sleep(0.5)
    word, start, ended = uuid4().hex, time.time(), len(bridge.logged("turn ended"))
    thread = await team.ask(f"@coder {word}", word, thread)
    await until(lambda: len(bridge.logged("turn ended")) > ended)
    return team.replies(thread)[-1].versions[-1][0] - start


async def runtimes(rig):
    for kind in ("ssh", "account"):
        for isolation in ("none", "worktree"):
            async with AsyncExitStack() as stack:
                (folder := Path(stack.enter_context(TemporaryDirectory()))).chmod(0o755)
                place, team = Place(kind, folder), await rig.team("slack")
                stack.callback(place.stop)
                stack.push_async_callback(team.close)
                await place.start()
                bridge = place.bridge(team, {"isolation": isolation})
                stack.push_async_callback(bridge.close)
                await bridge.start()
                thread = await team.ask("@coder hello", "echo")
                follow_up, new = [median([await to_reply(team, bridge, at) for _ in range(7)]) for at in (thread, None)]
                yield Row(
                    f"Mention to reply, {kind}, isolation {isolation}", f"follow-up {ms(follow_up)}, new {ms(new)}"
                )


GROUPS = {"runtimes": runtimes}
