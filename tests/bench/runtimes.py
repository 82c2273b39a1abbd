"""What each kind of place adds to a turn. On Slack's fake, which adds next to nothing itself."""

import asyncio
import os
import resource
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch
from uuid import uuid4

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.sharing import RoomProfile
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.load import load
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.network.gate import RefusingGate
from sidekicks_bridge.runtimes.run import CommandLimits, run
from tests.bench.rig import Row, ms
from tests.support.backends import path_for
from tests.support.bridge import Bridge, make_repository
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


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def confinement(rig):
    """From a new runtime to a program's end, as at an agent's start: its HOME is filled, and its walls are built."""
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with TemporaryDirectory() as name:
        folder = Path(name)
        make_repository(folder / "work")
        team = await rig.team("slack")
        await team.close()
        for label, backend, autonomy in (
            ("none", None, "ask"),
            ("Landlock", "Landlock", "ask"),
            ("bubblewrap", "bubblewrap", "ask"),
            ("bubblewrap, closed network", "bubblewrap", "confined"),
        ):
            settings = {"isolation": "worktree", "autonomy": autonomy, "confine": bool(backend)}
            Bridge(folder, team, per_agent={"coder": settings}).write()
            path = path_for(backend or "bubblewrap", folder)
            with patch.dict(os.environ, {"PATH": path, "HOME": f"{folder}/home"}, clear=True):
                times = await start_times(load(folder / "bridge.yaml"))
            home, command, cpu = (median(column) for column in zip(*times, strict=True))
            yield Row(f"A start, confined by {label}", f"HOME {ms(home)}, command {ms(command)}, CPU in all {ms(cpu)}")


async def start_times(config):
    launch, times = AgentLaunch(config.agents["coder"], config), []
    async with anyio.create_task_group() as tasks:
        registry = WorkplaceRegistry(LiveConfig(config), lambda channel: [], Masker(), RefusingGate(), tasks)
        workplace = await registry.workplace(launch, RoomProfile("room", "dev"))
        for _ in range(41):
            start, cpu = time.perf_counter(), time.process_time() + cpu_of_children()
            runtime = await workplace.open_runtime(launch)
            filled = time.perf_counter()
            assert (await run(runtime, ["true"], workplace.start_folder, {}, CommandLimits(100, 10))).status == 0
            times.append((filled - start, time.perf_counter() - filled, time.process_time() + cpu_of_children() - cpu))
        tasks.cancel_scope.cancel()
    return times


GROUPS = {"runtimes": runtimes, "confinement": confinement}
