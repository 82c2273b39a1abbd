"""`python -m tests.bench [GROUP...]`: times the installed program, beside the chat server's own floor."""

import argparse
import asyncio
import logging
import os
import platform
import tempfile
from pathlib import Path

from sidekicks_matrix.demo.synapse import LocalSynapse
from tests.bench import asking, features, load, matrix, real, reports, runtimes, search, sizes, slack, status
from tests.bench.rig import Rig

USUAL = {**matrix.GROUPS, **slack.GROUPS, **features.GROUPS, **asking.GROUPS}
GROUPS = {
    **USUAL,
    **sizes.GROUPS,
    **reports.GROUPS,
    **load.GROUPS,
    **status.GROUPS,
    **search.GROUPS,
    **runtimes.GROUPS,
    "real": real.real,
}


async def main(names, platforms, encrypted):
    print("| Measure | Result | Baseline | Target | Met |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        synapse = LocalSynapse(Path(folder) / "synapse")
        with synapse.running():
            await synapse.ready()
            rig = Rig(synapse, Path(folder), platforms, encrypted)
            for name in names:
                async with asyncio.timeout(1200):
                    async for row in GROUPS[name](rig):
                        met = {True: "yes", False: "NO", None: ""}[row.met]
                        print(f"| {row.measure} | {row.result} | {row.baseline} | {row.target} | {met} |", flush=True)
    print(f"\n{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}")


if __name__ == "__main__":
    logging.getLogger("nio").setLevel(logging.ERROR)  # The readers' clients note each device that is new to them.
    parser = argparse.ArgumentParser()
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    parser.add_argument("--encrypted", action="store_true", help="Matrix rooms are encrypted, and so is the floor")
    parser.add_argument("--on", choices=("matrix", "slack"), help="for the groups that run on both")
    chosen = parser.parse_args()
    if unknown := set(chosen.groups) - set(GROUPS):
        parser.error(f"unknown: {', '.join(unknown)}")
    asyncio.run(main(chosen.groups or list(USUAL), [chosen.on] if chosen.on else ["matrix", "slack"], chosen.encrypted))
