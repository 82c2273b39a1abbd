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
    ANSWER = auto()
    STATUS = auto()
    USAGE = auto()
    MODEL = auto()
    MODE = auto()
    DIFF = auto()
    INVITE = auto()
    KICK = auto()
    BIND = auto()
    UNBIND = auto()
    RELOAD = auto()


@dataclass(frozen=True, slots=True)
class ChatCommand:
    verb: Verb
    argument: str = ""
    agents: tuple[str, ...] = ()
    """Those mentioned before it, as in `@coder !stop`."""
    token: str = ""
    """For a button: the one request or turn that it belongs to."""

    def as_value(self) -> str:
        return f"{self.verb}:{self.token}:{self.argument}"


def read_button(value: str) -> ChatCommand | None:
    match value.split(":"):
        case [Verb.APPROVE | Verb.DENY | Verb.ANSWER | Verb.STOP as verb, token, argument] if token:
            return ChatCommand(Verb(verb), argument, token=token)
    return None


def read_command(text: str, agents: tuple[str, ...] = ()) -> ChatCommand | None:
    """An unknown `!word` is ordinary text."""
    found = _COMMAND.fullmatch(text)
    verb = Verb.__members__.get(found[1].upper()) if found else None
    return ChatCommand(verb, (found[2] or "").strip(), agents) if found and verb else None
