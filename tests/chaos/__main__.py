"""`python -m tests.chaos`: mentions and faults at random, then an audit from the reader's side."""

import argparse
import asyncio
import logging
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from random import Random

import structlog

from sidekicks_matrix.demo.synapse import LocalSynapse
from tests.chaos.run import Run
from tests.support.matrix import MatrixTeam, synapse_with_service
from tests.support.postgres import running_postgres


async def main(options):
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger("error")
    )  # The people's clients retry aloud.
    logging.getLogger("nio").setLevel(logging.ERROR)
    outcomes, faults, problems = Counter(), Counter(), []
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder:
        synapse = (synapse_with_service if options.appservice else LocalSynapse)(Path(folder) / "synapse")
        MatrixTeam.appservice = options.appservice
        with synapse.running(), running_postgres() if options.postgres else nullcontext() as postgres:
            await synapse.ready()
            for name in options.rooms:
                print(f"Slack, and a Matrix room that is {name}", flush=True)
                random = Random(f"{options.seed} {name}")
                run = Run(synapse, postgres, Path(folder) / name, random, encrypted=name == "encrypted")
                share = len(options.rooms)
                async with asyncio.timeout(300 + 2 * options.mentions):
                    audit = await run.play(-(-options.mentions // share), -(-options.faults // share))
                outcomes += audit.outcomes
                faults += run.faults
                problems += audit.problems
    for title, counts in (("faults", faults), ("mentions", outcomes)):
        print(f"{counts.total()} {title}: " + ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    print(*problems[:40], f"seed {options.seed}: {len(problems)} problems", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mentions", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rooms", nargs="+", choices=["plain", "encrypted"], default=["plain", "encrypted"])
    parser.add_argument("--appservice", action="store_true", help="give each agent a Matrix account")
    parser.add_argument("--postgres", action="store_true", help="keep the state on a server, which fails too")
    sys.exit(asyncio.run(main(parser.parse_args())))
