"""Runs git within a time limit, with no prompt, no network and none of the helpers that a repository can name."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL

import anyio
from anyio.abc import ByteReceiveStream, Process

from sidekicks_bridge.workspace.errors import WorkspaceError, explained

TIMEOUT = 60.0
LONG_TIMEOUT = 600.0
"""For writing or deleting a whole tree."""

_MAX_OUTPUT = 64_000_000
_STDERR_KEPT = 8_000
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",  # Older versions would run a program named `false`.
    "core.quotePath=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",  # A partial clone fetches on demand, through programs that its configuration names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_REDIRECTIONS = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE")


@dataclass(frozen=True, slots=True)
class Output:
    data: bytes
    cut: bool
    status: int


@dataclass(frozen=True, slots=True)
class Git:
    top: Path
    env: Mapping[str, str]
    overrides: Mapping[str, str] = field(default_factory=dict)
    inherited: tuple[int, ...] = ()
    """Descriptors that git keeps open while it runs."""

    async def text(self, *args: str, timeout: float = TIMEOUT) -> str:
        output = await self.run(*args, timeout=timeout)
        if output.cut:
            raise WorkspaceError(f"git {args[0]} wrote too much")
        return os.fsdecode(output.data).removesuffix("\n")

    async def ask(self, *args: str) -> str | None:
        """For commands whose status 1 means no."""
        output = await self.run(*args, accept=(0, 1))
        return None if output.status else os.fsdecode(output.data).removesuffix("\n")

    async def path(self, *args: str) -> Path:
        return self.top / await self.text("rev-parse", *args)

    async def run(
        self, *args: str, limit: int = _MAX_OUTPUT, accept: tuple[int, ...] = (0,), timeout: float = TIMEOUT
    ) -> Output:
        """Git is ended as soon as it has written more than `limit` bytes."""
        await anyio.lowlevel.checkpoint()
        # Shielded, since a cancelled start would end git alone and leave its children.
        with explained("git cannot be started"), anyio.CancelScope(shield=True):
            process = await self._start(args)
        complaint = bytearray()
        try:
            with anyio.move_on_after(timeout) as deadline:
                output = await _outcome(process, limit, complaint)
        finally:
            with anyio.CancelScope(shield=True):
                await _end(process)
        if deadline.cancelled_caught:
            raise WorkspaceError(f"git {args[0]} took more than {timeout:g} s")
        if output.status not in accept:
            raise WorkspaceError(f"git {args[0]} failed: {_cause(complaint) or f'status {output.status}'}")
        return output

    async def _start(self, args: tuple[str, ...]) -> Process:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return await anyio.open_process(
            ["git", "--no-pager", *settings, *args],
            stdin=DEVNULL,
            cwd=self.top,
            env=self._environment(),
            start_new_session=True,
            pass_fds=self.inherited,
        )

    def _environment(self) -> dict[str, str]:
        kept = {name: value for name, value in self.env.items() if name not in _REDIRECTIONS}
        # Neither `core.worktree` nor a missing `.git` may lead git to another folder.
        place = {"GIT_WORK_TREE": str(self.top), "GIT_CEILING_DIRECTORIES": str(self.top.parent)}
        return {**kept, **_VARIABLES, **place, **self.overrides}


async def _outcome(process: Process, limit: int, complaint: bytearray) -> Output:
    assert process.stdout and process.stderr
    data = bytearray()
    async with anyio.create_task_group() as group:
        group.start_soon(_keep_tail, process.stderr, complaint)
        async for chunk in process.stdout:
            data += chunk
            if len(data) > limit:
                group.cancel_scope.cancel()
                break
    cut = len(data) > limit
    return Output(bytes(data[:limit]), cut, 0 if cut else await process.wait())


async def _keep_tail(stream: ByteReceiveStream, tail: bytearray) -> None:
    async for chunk in stream:
        tail[:] = (tail + chunk)[-_STDERR_KEPT:]


async def _end(process: Process) -> None:
    """SIGTERM comes first, since git then removes its lock files."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, ending)
            with anyio.move_on_after(1):
                await process.wait()
    with anyio.move_on_after(1):
        await process.aclose()


def _cause(complaint: bytearray) -> str:
    lines = complaint.decode(errors="replace").strip().splitlines()
    fatal = [line.partition(": ")[2] for line in lines if line.startswith(("fatal: ", "error: "))]
    return (fatal or lines or [""])[-1][:300]
