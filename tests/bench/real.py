"""20 threads on a real agent: on one shared process, and with a process for each thread, as other bridges do.

`python -m tests.bench.real` runs it in a network namespace that has only loopback.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from statistics import median

import psutil

from tests.bench.rig import Row, ms
from tests.interop.__main__ import environment
from tests.interop.agents import AGENTS
from tests.interop.install import ROOT, install
from tests.interop.model import ANSWER, scripted_model
from tests.interop.namespace import confined
from tests.support.matrix import MatrixTeam
from tests.support.waiting import until

NAMES, THREADS = ("goose", "opencode"), 20


def memory_of_agents(bridge):
    """Resident, and with each shared page divided among those that share it."""
    sizes = [child.memory_full_info() for child in psutil.Process(bridge.process.pid).children(recursive=True)]
    return sum(size.rss for size in sizes) / 1e6, sum(size.pss for size in sizes) / 1e6


async def threads_on(rig, entry, processes):
    """The first thread is left out of the times: either way, it starts a process."""
    agents = {f"a{number}": entry for number in range(processes)}
    served = rig.served(
        await MatrixTeam(rig.synapse).open(), agents=agents, per_agent={}, limits={"maxRunningAgents": 99}
    )
    async with served as (team, bridge):
        times = []
        for number in range(THREADS):
            await asyncio.sleep(1.5)
            start = time.time()
            thread = await team.ask(f"@a{number % processes} hello", ANSWER)
            times.append(next(at for at, text in team.replies(thread)[0].versions if ANSWER[:4] in text) - start)
            await until(lambda number=number: len(bridge.logged("turn ended")) > number)
        await asyncio.sleep(5)
        return median(times[1:]), *memory_of_agents(bridge)


async def real(rig):
    for name in NAMES:
        async with scripted_model() as model:
            entry = AGENTS[name](model.url, rig.folder / name)
            shared, apart = await threads_on(rig, entry, 1), await threads_on(rig, entry, THREADS)
        for at, kind in ((1, "resident"), (2, "proportional")):
            result = f"{shared[at]:.0f} MB = {shared[at] / apart[at]:.2f}"
            met = shared[at] <= apart[at] / 5
            yield Row(f"20 threads on {name}, {kind} memory", result, f"{apart[at]:.0f} MB", "0.2", met)
        result, met = f"{ms(shared[0])} = {shared[0] / apart[0]:.2f}", shared[0] <= apart[0] / 2
        yield Row(f"A new thread's first words on {name}", result, ms(apart[0]), "0.5", met)


if __name__ == "__main__":
    install(NAMES)
    with tempfile.TemporaryDirectory(prefix="bench-home-") as home:
        command = confined([sys.executable, "-m", "tests.bench", "real"])
        sys.exit(subprocess.run(command, cwd=ROOT.parent, env=environment(NAMES, home)).returncode)
