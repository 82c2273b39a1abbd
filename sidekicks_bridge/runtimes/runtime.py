"""What the bridge asks of the place where an agent runs."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self, TypeVar, TypeVarTuple

from sidekicks_bridge.chat.markdown import code, code_block
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.process_tree import ProcessTree

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

OPENING = b"\n-- sidekicks --\n"
"""Printed inside just before a program starts. What comes earlier is a login script's; without it, nothing started."""
CLOSING = b"\n-- sidekicks %d --\n"
"""Printed with the program's status. `docker exec` and `kubectl exec` exit with 0 when their stream is cut."""
_CLOSED = re.compile(CLOSING.replace(b"%d", rb"(\d+)"))
MARKS = re.compile(OPENING + b"|" + _CLOSED.pattern)


class RuntimeUnreachable(UserFacingError):
    """The tool, the container, the host or a folder in it is missing."""

    def __init__(self, place: AgentLocation, reason: str) -> None:
        super().__init__(Phrase.RUNTIME, place=code(f"{place.kind} {place.name}"), detail=code_block(reason.strip()))
        self.reason = reason.strip()

    @classmethod
    def from_stderr(cls, place: AgentLocation, stderr: bytes) -> Self:
        """Give the last lines that the tool wrote as the reason."""
        lines = stderr.decode(errors="replace").strip().splitlines()[-5:]
        return cls(place, "\n".join(line[:300] for line in lines) or "The connection has closed.")


@dataclass(frozen=True, slots=True)
class ProcessSpec:
    """A process to start on this machine."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    preamble: bytes = b""
    """What to write to its stdin first. If there is one, its stdout has `OPENING` and `CLOSING`."""
    reports_signal_as_status: bool = False
    """Whether it exits with 128 + n when the program that it wraps is ended by signal n."""


def split_at_closing(output: bytes) -> tuple[bytes, int] | None:
    """Return a program's own output and its status, or None if the output lacks `CLOSING`."""
    start = output.rfind(CLOSING.partition(b"%d")[0])
    end = _CLOSED.match(output, max(start, 0))
    return (output[:start], int(end[1])) if end else None


class Runtime(Protocol):
    """The place where an agent runs. Paths are those that it sees. Entering may raise `RuntimeUnreachable`."""

    place: AgentLocation
    variables: Mapping[str, str]
    """The agent's own variables."""

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        """Return the process that runs a program there, with these variables on top of the place's own."""

    def tree(self, marker: str, pid: int | None = None) -> ProcessTree:
        """Return all that the command with this marker started. `pid` is its id, if this bridge started it."""

    async def do(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        """Run a short job that calls the methods below, which block."""

    async def do_long(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        """Run such a job that takes long, because it moves or deletes many bytes."""

    def check(self, cwd: Path, program: str) -> None:
        """Raise an error that names what is missing, where starting the program would give no clear one."""

    def home(self) -> Path:
        """Return the HOME of the account that programs run as."""

    def open(self, path: Path) -> Folder:
        """Open a folder. Links in its path are followed."""

    def real(self, folder: Path) -> Path:
        """Return a folder's path without links."""

    def first_existing(self, paths: Iterable[Path]) -> Path | None:
        """Return the first of the paths that exists, even as a broken link."""

    def new_temporary_folder(self) -> Path: ...

    def close(self) -> None:
        """Close the connection to the place until it is next needed."""
