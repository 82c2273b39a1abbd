"""Runs a command, a skill or a hook within limits, and leaves nothing of it running."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import which
from uuid import uuid4

import anyio

from sidekicks_bridge.runtimes.output import OutputBuffer
from sidekicks_bridge.runtimes.process_tree import LocalProcessTree
from sidekicks_bridge.runtimes.run import run_to_end
from sidekicks_bridge.runtimes.runtime import ProcessSpec

FAMILY = "SIDEKICKS_COMMAND"
"""The variable that marks all the processes of one command."""
_KEPT_AT_EACH_END = 500_000


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a command ended, and what it wrote."""

    status: int | None
    """None when its time ran out."""
    output: str
    errors: str

    @property
    def failure(self) -> str:
        """What to tell the model if the command failed, or else nothing."""
        if self.status == 0:
            return ""
        ending = "ran out of time, and was ended" if self.status is None else f"exited with status {self.status}"
        return f"It {ending}. {self.errors[-2000:]}".strip()


async def run(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float, given: str = "", *, merged: bool = False
) -> Outcome:
    """Run a program with `given` on stdin. `merged` puts stderr into the output. A failed start raises `OSError`."""
    marker = uuid4().hex
    spec = ProcessSpec(argv, cwd, {**env, FAMILY: marker})
    tree_of = partial(LocalProcessTree, marker, variable=FAMILY)
    output = OutputBuffer(_KEPT_AT_EACH_END, _KEPT_AT_EACH_END)
    errors = OutputBuffer(_KEPT_AT_EACH_END, _KEPT_AT_EACH_END)
    stderr = output if merged else errors
    status = await run_to_end(spec, tree_of, timeout, output, stderr, stdin=given.encode(), end_leftovers=True)
    return Outcome(status, output.text, errors.text)


async def end_family(marker: str) -> None:
    """End all that was started with this value of `FAMILY`, even if the caller is cancelled."""
    with anyio.CancelScope(shield=True):
        await LocalProcessTree(marker, variable=FAMILY).end()


def interpreter(runtime: str, env: Mapping[str, str]) -> str:
    """Return the program for a script. The user's Python comes before ours, since it has the script's packages."""
    program, otherwise = {"python": ("python3", sys.executable), "node": ("node", "node")}.get(runtime, ("bash", "sh"))
    return which(program, path=env.get("PATH")) or otherwise
