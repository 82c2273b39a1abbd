"""The `!` commands."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto

_COMMAND = re.compile(r"\s*!([A-Za-z]+)(?:\s?[.!])?(?:\s+(.*))?", re.DOTALL)


class Verb(StrEnum):
    """The name of a command, as typed after the `!`."""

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


ADMIN_VERBS = (Verb.INVITE, Verb.KICK, Verb.BIND, Verb.UNBIND, Verb.RELOAD)
URGENT_VERBS = (Verb.APPROVE, Verb.DENY, Verb.ANSWER, Verb.STOP)
"""These pass every rate limit, and wait for nobody else's message."""


@dataclass(frozen=True, slots=True)
class ChatCommand:
    """A command that someone typed, or sent by pressing a button."""

    verb: Verb
    argument: str = ""
    agents: tuple[str, ...] = ()
    """The agents mentioned before it, as in `@coder !stop`."""
    token: str = ""
    """For a button: the one request or turn that it belongs to."""

    def as_value(self) -> str:
        """Return the command as a button's value, which `read_button` reads."""
        return f"{self.verb}:{self.token}:{self.argument}"


def read_button(value: str) -> ChatCommand | None:
    """Return the command that a button's value stands for, if any."""
    match value.split(":"):
        case [Verb.APPROVE | Verb.DENY | Verb.ANSWER | Verb.STOP as verb, token, argument] if token:
            return ChatCommand(Verb(verb), argument, token=token)
    return None


def read_command(text: str, agents: tuple[str, ...] = ()) -> ChatCommand | None:
    """Return the command that a text is, if any. An unknown `!word` is ordinary text."""
    found = _COMMAND.fullmatch(text)
    if not found or found[1].upper() not in Verb.__members__:
        return None
    argument = found[2] or ""
    return ChatCommand(Verb[found[1].upper()], argument.strip(), agents)
