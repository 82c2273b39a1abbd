"""Reads a `docker`, `podman` or `sbx` command line that the operator wrote as an agent's command. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from sidekicks_bridge.config.location import LAUNCHERS
from sidekicks_bridge.config.wrapped_command import ENGINE_OPTIONS, EXEC_OPTIONS, take_options


@dataclass(frozen=True, slots=True)
class EngineCommand:
    """The parts of such a line that the bridge needs."""

    flags_at: int
    """The index after `exec` or `run`, where more flags can be inserted."""
    user: str
    entry: tuple[str, ...]
    """The words up to the container's name, if the line is an `exec` in that container."""


def read_engine_command(argv: Sequence[str], container: str) -> EngineCommand | None:
    """Return None for another program's line, or one with neither `exec` nor `run`."""
    if PurePath(argv[0]).name not in LAUNCHERS:
        return None
    rest = list(argv[1:])
    verb = ""
    while verb not in ("exec", "run"):
        take_options(rest, ENGINE_OPTIONS)
        if not rest:
            return None
        verb = rest.pop(0)
    flags_at = len(argv) - len(rest)
    user = ""
    while rest:  # The value of an unknown option looks like an operand, so reading goes on after one.
        options = dict(take_options(rest, EXEC_OPTIONS))
        user = user or options.get("-u") or options.get("--user", "")
        operand = rest.pop(0) if rest else ""
        if verb == "exec" and operand == container:
            return EngineCommand(flags_at, user, tuple(argv[: len(argv) - len(rest)]))
    return EngineCommand(flags_at, user, ())
