"""Runs git within a time limit, with no prompt, no network and none of the helpers that a repository can name."""

import os
import re
import shlex
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from sidekicks_bridge.runtimes.command_shell import CommandShell
from sidekicks_bridge.runtimes.run import CommandLimits, CommandOutput, run
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace import git_filters
from sidekicks_bridge.workspace.errors import WorkspaceError, explained

TIMEOUT = 60.0
LONG_TIMEOUT = 600.0
"""The limit for commands that write or delete a whole tree."""
OBJECT_ID = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")

_NOT_FOUND = 127
_MAX_OUTPUT = 64_000_000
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
class GitIdentity:
    """The author and committer of a commit."""

    name: str
    email: str

    @property
    def variables(self) -> dict[str, str]:
        fields = {"NAME": self.name, "EMAIL": self.email}
        return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in fields.items()}


BRIDGE_IDENTITY = GitIdentity("Sidekicks Bridge", "sidekicks@localhost")


@dataclass(frozen=True, slots=True)
class Git:
    """Runs git in the checkout at `top`, with `overrides` as variables and `settings` as `-c` options."""

    runtime: Runtime
    top: Path
    overrides: Mapping[str, str] = field(default_factory=dict)
    inherited: tuple[int, ...] = ()
    """Descriptors that git keeps open while it runs."""
    settings: tuple[str, ...] = ()
    stdin: bytes = b""
    shell: CommandShell | None = None
    """One of the same runtime, with the same descriptors, which saves starting a process."""

    @asynccontextmanager
    async def in_one_shell(self) -> AsyncIterator["Git"]:
        """Yield a git whose commands, as long as they come one at a time, enter the runtime only once."""
        shell = CommandShell(self.runtime, self.inherited)
        try:
            yield replace(self, shell=shell)
        finally:
            await shell.close()

    async def for_files(self) -> "Git":
        """Return a git without the repository's own filters, for commands that read or write the checkout's files."""
        listing = await self.run("config", "--show-scope", "-z", "--get-regexp", git_filters.KEYS, accept=(0, 1))
        if listing.cut:
            raise WorkspaceError("git config wrote too much")
        return replace(self, settings=git_filters.cancelling_settings(os.fsdecode(listing.data)))

    async def text(self, *args: str, timeout: float = TIMEOUT) -> str:
        output = await self.run(*args, timeout=timeout)
        if output.cut:
            raise WorkspaceError(f"git {args[0]} wrote too much")
        return os.fsdecode(output.data).removesuffix("\n")

    async def check_out_head(self) -> None:
        """Write all of HEAD's files, over whatever has their names."""
        files = await self.for_files()
        try:
            await files.text("read-tree", "--reset", "-u", "HEAD", timeout=LONG_TIMEOUT)
        except WorkspaceError as error:
            if "filter lfs failed" in str(error):
                raise WorkspaceError(f"{error}. Run `git lfs pull` on the workspace's default branch") from error
            if await self.ask("config", "--get-regexp", r"^remote\..*\.promisor$"):
                advice = "The workspace is a partial clone: check out all of its default branch there once"
                raise WorkspaceError(f"{error}. {advice}") from error
            raise

    async def feed(self, lines: Iterable[str], *args: str) -> str:
        """Run a command with these lines as its input."""
        stdin = os.fsencode("".join(f"{line}\n" for line in lines))
        return await replace(self, stdin=stdin).text(*args, timeout=LONG_TIMEOUT)

    async def ask(self, *args: str) -> str | None:
        """Run a command whose status 1 means no. Return its output, or None for no."""
        output = await self.run(*args, accept=(0, 1))
        return None if output.status else os.fsdecode(output.data).removesuffix("\n")

    async def path(self, *args: str) -> Path:
        return self.top / await self.text("rev-parse", *args)

    async def run(
        self, *args: str, limit: int = _MAX_OUTPUT, accept: tuple[int, ...] = (0,), timeout: float = TIMEOUT
    ) -> CommandOutput:
        """Run a command, and end it as soon as it has written more than `limit` bytes."""
        return await self._run(args[0], [*self._command(), *args], CommandLimits(limit, timeout), accept)

    async def script(
        self, name: str, script: str, *args: str, limit: int = _MAX_OUTPUT, accept: tuple[int, ...] = (0,)
    ) -> CommandOutput:
        """Run a shell script in which `git` is this git. Errors call it `git NAME`.

        It is for several commands in a row, since starting a confined process takes far longer than most of them.
        """
        argv = ["sh", "-ec", f'git() {{ command {shlex.join(self._command())} "$@"; }}\n{script}', "sh", *args]
        return await self._run(name, argv, CommandLimits(limit, LONG_TIMEOUT), accept)

    def _command(self) -> list[str]:
        return ["git", "--no-pager", *(word for setting in (*_SETTINGS, *self.settings) for word in ("-c", setting))]

    async def _run(self, name: str, argv: list[str], limits: CommandLimits, accept: tuple[int, ...]) -> CommandOutput:
        with explained("git cannot be started"):
            try:
                output = await self._start(argv, limits)
            except TimeoutError:
                raise WorkspaceError(f"git {name} took more than {limits.time:g} s") from None
        if output.status == _NOT_FOUND:
            raise WorkspaceError("git cannot be started: it is not installed where the agent runs")
        if output.status not in accept:
            raise WorkspaceError(f"git {name} failed: {_cause(output.complaint) or f'status {output.status}'}")
        return output

    async def _start(self, argv: list[str], limits: CommandLimits) -> CommandOutput:
        # Neither `core.worktree` nor a missing `.git` may lead git to another folder.
        place = {"GIT_WORK_TREE": str(self.top), "GIT_CEILING_DIRECTORIES": str(self.top.parent)}
        own = {**_VARIABLES, **place, **self.overrides}
        if self.shell and self.shell.can_run(self.stdin):
            return await self.shell.run(argv, self.top, dict.fromkeys(_REDIRECTIONS) | own, limits, self.stdin)
        kept = {name: value for name, value in self.runtime.variables.items() if name not in _REDIRECTIONS}
        return await run(self.runtime, argv, self.top, kept | own, limits, self.inherited, self.stdin)


async def run_tool(runtime: Runtime, cwd: Path, *argv: str) -> None:
    """Run a standard program, such as `cp`, within the runtime's walls."""
    try:
        output = await run(runtime, argv, cwd, {}, CommandLimits(_MAX_OUTPUT, LONG_TIMEOUT))
    except TimeoutError:
        raise WorkspaceError(f"{argv[0]} took more than {LONG_TIMEOUT:g} s") from None
    if output.status:
        raise WorkspaceError(f"{argv[0]} failed: {_cause(output.complaint) or f'status {output.status}'}")


def _cause(complaint: str) -> str:
    """Return the last error in stderr, or else its last line."""
    lines = complaint.strip().splitlines()
    fatal = [line.partition(": ")[2] for line in lines if line.startswith(("fatal: ", "error: "))]
    candidates = fatal or lines
    return candidates[-1][:300] if candidates else ""
