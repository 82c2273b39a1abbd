"""The `!` commands."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto

_COMMAND = re.compile(r"\s*!([A-Za-z]+)(?:\s?[.!])?(?:\s+(.*))?", re.DOTALL)


class Verb(StrEnum):
    HELP = auto()
    AGENTS = auto()
    STOP = auto()
    RETRY = auto()
    NEW = auto()
    APPROVE = auto()
    DENY = auto()


@dataclass(frozen=True, slots=True)
class Command:
    verb: Verb
    argument: str = ""
    agents: tuple[str, ...] = ()
    """Those mentioned before it, as in `@coder !stop`."""


def read_command(text: str, agents: tuple[str, ...] = ()) -> Command | None:
    """An unknown `!word` is ordinary text."""
    found = _COMMAND.fullmatch(text)
    verb = Verb.__members__.get(found[1].upper()) if found else None
    return Command(verb, (found[2] or "").strip(), agents) if found and verb else None
