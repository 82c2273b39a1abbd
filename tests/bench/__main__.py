"""`python -m tests.bench [ROW...]`: times the installed program, beside the chat server's own floor."""

import asyncio
import os
import platform
import sys
import tempfile
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from sidekicks_matrix.demo.synapse import Synapse
from tests.bench import features, matrix, slack
from tests.bench.rig import Rig

GROUPS = {**matrix.GROUPS, **slack.GROUPS, **features.GROUPS}


async def main(names):
    table = Table("Measure", "Result", "Baseline", "Target", "Met", box=box.MARKDOWN)
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        synapse = Synapse(Path(folder) / "synapse")
        with synapse.running():
            await synapse.ready()
            rig = Rig(synapse, Path(folder))
            for name in names:
                print(f"measuring {name}", file=sys.stderr)
                async with asyncio.timeout(600):
                    async for row in GROUPS[name](rig):
                        met = {True: "yes", False: "NO", None: ""}[row.met]
                        table.add_row(row.measure, row.result, row.baseline, row.target, met)
    Console(width=200).print(table)
    print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(GROUPS)}.")
    asyncio.run(main(sys.argv[1:] or list(GROUPS)))
