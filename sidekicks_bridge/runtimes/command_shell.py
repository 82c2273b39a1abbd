"""Runs short commands one after another in one `sh`, since entering a runtime takes far longer than most of them."""

import os
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from uuid import uuid4

import anyio

from sidekicks_bridge.runtimes.child import ChildProcess
from sidekicks_bridge.runtimes.output import OutputBuffer
from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.run import CommandLimits, CommandOutput
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable

_NO_FOLDER = 125
_MAX_INPUT = 64_000
_STDERR_KEPT = 8_000


class CommandShell:
    """A shell in a runtime, with the runtime's variables. It starts at its first command, and must be closed.

    `inherited` descriptors stay open while it runs. If the bridge is killed, it ends after its current command.
    """

    def __init__(self, runtime: Runtime, inherited: Sequence[int] = ()) -> None:
        self._runtime = runtime
        self._inherited = inherited
        self._child: ChildProcess | None = None
        self._stderr = OutputBuffer(tail=_STDERR_KEPT)
        self._is_available = True
        self._is_closed = False

    def can_run(self, stdin: bytes) -> bool:
        """Return whether it is free, and can pass this input on. Otherwise, start a process."""
        return self._is_available and not self._is_closed and len(stdin) <= _MAX_INPUT and b"\0" not in stdin

    async def run(
        self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str | None], limits: CommandLimits, stdin: bytes
    ) -> CommandOutput:
        """Do what `run.run` does. A variable whose value is None is unset."""
        token = uuid4().hex
        script = _script(token, argv, cwd, variables, stdin)
        output = None
        self._is_available = False
        try:
            with anyio.fail_after(limits.time):
                child = await self._started()
                child.stdin.write(script)
                output = await self._read(child, token.encode(), limits.size)
            return output
        finally:
            if output is None or output.cut or self._is_closed:  # The command may still be running.
                await self._end(at_once=True)
            self._is_available = True

    async def close(self) -> None:
        """A command that is running may finish."""
        self._is_closed = True
        if self._is_available:
            await self._end(at_once=False)

    async def _started(self) -> ChildProcess:
        if self._child and self._child.exited.is_set():
            await self._end(at_once=False)
        if self._child is None:
            marker = uuid4().hex
            spec = self._runtime.command(["/bin/sh"], Path("/"), {**self._runtime.variables, MARKER: marker})
            tree_of = partial(self._runtime.tree, marker)
            self._child = await ChildProcess.start(spec, tree_of, None, self._stderr, self._inherited)
        return self._child

    async def _read(self, child: ChildProcess, token: bytes, limit: int) -> CommandOutput:
        """Read what `_script` prints. What comes before its first token is a login script's."""
        parts = [bytearray()]
        while len(parts) < 4:
            chunk = await child.stdout.read(2**16)
            if not chunk:
                await child.drain()
                if self._runtime.place.kind == "local":
                    raise OSError(self._stderr.text.strip()[-300:] or "its shell has ended")
                raise RuntimeUnreachable.from_stderr(self._runtime.place, self._stderr.data)
            # A token may have arrived in two pieces.
            end = parts[-1][-len(token) :]
            del parts[-1][-len(token) :]
            first, *others = (end + chunk).split(token)
            parts[-1] += first
            parts += others
            if len(parts) > 1 and len(parts[1]) > limit + (len(token) if len(parts) == 2 else 0):
                return CommandOutput(bytes(parts[1][:limit]), True, 0, "")
        status, _, complaint = parts[2].partition(b" ")
        return CommandOutput(bytes(parts[1]), False, int(status), complaint[-_STDERR_KEPT:].decode(errors="replace"))

    async def _end(self, *, at_once: bool) -> None:
        child, self._child = self._child, None
        if child:
            with anyio.CancelScope(shield=True):
                child.stdin.close()
                await child.wait(0 if at_once else 1)
                if at_once or not child.exited.is_set():
                    await child.end_tree()
                child.close()


def _script(token: str, argv: Sequence[str], cwd: Path, variables: Mapping[str, str | None], stdin: bytes) -> bytes:
    """Return a script that prints the command's stdout, and then its status and stderr, each between two tokens."""
    steps = [f"cd {shlex.quote(str(cwd))} || exit {_NO_FOLDER}"]
    for name, value in variables.items():
        steps.append(f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}")
    command = f"({'; '.join(steps)}; exec {shlex.join(argv)}) 2>&1 >&3 3>&-"
    if "\0" in command:
        raise ValueError("embedded null byte")
    command = f"printf %s {shlex.quote(os.fsdecode(stdin))} | {command}" if stdin else f"{command} </dev/null"
    report = f"""printf '{token}%s %s{token}' $? "$complaint" """
    return os.fsencode(f"printf {token}; {{ complaint=$( {command} ); }} 3>&1; {report}\n")
