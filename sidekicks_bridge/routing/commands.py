"""The `!` commands."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto

from sidekicks_bridge.routing.strip_formatting import DOUBT, bare, split_enclosed, visible, without_ending

_COMMAND = re.compile(r"[!！][^\S\n]*([A-Za-z]+)(.*)", re.DOTALL)
_ARGUMENT = re.compile(r"(?:\s?[.!])?\s+(.*)", re.DOTALL)
_QUESTION = re.compile(rf"[#\d\s!]*{DOUBT}")
_NUMBER = re.compile(r"#?\d+")
_ONE_WORD = re.compile(r"(?:#?\d+\s)?[\w@#][\w./:=-]*")
_YES = ("yes", "y", "yep", "yeah", "yes please", "approve", "approved", "go ahead", "oui", "ouais", "d'accord", "vas-y")
_NO = ("no", "n", "nope", "no thanks", "deny", "denied", "non", "non merci")
_VERDICTS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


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
    LOG = auto()
    PR = auto()
    SESSION = auto()
    REMEMBER = auto()
    NOTES = auto()
    FORGET = auto()
    SCHEDULE = auto()
    SCHEDULES = auto()
    UNSCHEDULE = auto()
    INVITE = auto()
    KICK = auto()
    BIND = auto()
    UNBIND = auto()
    RELOAD = auto()
    TRUST = auto()


ADMIN_VERBS = (Verb.INVITE, Verb.KICK, Verb.BIND, Verb.UNBIND, Verb.RELOAD, Verb.TRUST)
URGENT_VERBS = (Verb.APPROVE, Verb.DENY, Verb.ANSWER, Verb.STOP)
"""These pass every rate limit, and wait for nobody else's message."""
_ON_BUTTONS = (*URGENT_VERBS, Verb.LOG, Verb.DIFF, Verb.PR, Verb.MODEL, Verb.MODE)
_TAKE_A_WORD = (
    Verb.HELP,
    Verb.LOG,
    Verb.FORGET,
    Verb.APPROVE,
    Verb.ANSWER,
    Verb.MODEL,
    Verb.MODE,
    Verb.INVITE,
    Verb.KICK,
    Verb.BIND,
)


@dataclass(frozen=True, slots=True)
class ChatCommand:
    """A command that someone typed, or sent by pressing a button."""

    verb: Verb
    argument: str = ""
    agents: tuple[str, ...] = ()
    """The agents mentioned before it, as in `@coder !stop`."""
    token: str = ""
    """For a button or a plain answer: the one request or turn that it belongs to."""

    def as_value(self) -> str:
        """Return the command as a button's value, which `read_button` reads."""
        addressed = "@".join([self.verb, *self.agents])
        return f"{addressed}:{self.token}:{self.argument}"


def read_button(value: str) -> ChatCommand | None:
    """Return the command that a button's value stands for, if any."""
    match value.split(":", 2):
        case [addressed, token, argument]:
            verb, *agents = addressed.split("@")
            names_its_target = token or (agents and verb not in URGENT_VERBS)
            if verb in _ON_BUTTONS and names_its_target:
                return ChatCommand(Verb(verb), argument, tuple(agents), token)
    return None


def read_command(text: str, agents: tuple[str, ...] = ()) -> ChatCommand | None:
    """Return the command that a text is, however it is formatted. An unknown `!word` is ordinary text."""
    text = visible(text)
    inside, after = split_enclosed(text)
    found = _COMMAND.fullmatch(inside)
    if not found or found[1].upper() not in Verb.__members__:
        return None
    verb, rest = Verb[found[1].upper()], found[2]
    written = _ARGUMENT.fullmatch(rest)
    if not written and without_ending(rest):
        return None
    argument = written[1] if written else ""
    if after:
        is_talk = bool(argument) or not _is_lone_argument(verb, bare(after))
        return None if is_talk else ChatCommand(verb, bare(after), agents)
    if verb is Verb.ANSWER:  # Only the question's form can tell which marks are part of the answer.
        return ChatCommand(verb, argument, agents)
    is_pasted_text = inside != text and "\n" in inside
    if is_pasted_text or _QUESTION.match(argument):
        return None
    if verb in (Verb.REMEMBER, Verb.SCHEDULE):  # Its text is kept as it is written.
        return ChatCommand(verb, argument, agents)
    return ChatCommand(verb, bare(argument), agents)


def read_verdict(text: str) -> bool | None:
    """Return whether a text says just yes or no, in English or French. None for any other text."""
    words = bare(text).lower().replace("’", "'").replace(",", " ").split()
    return _VERDICTS.get(" ".join(words))


def _is_lone_argument(verb: Verb, words: str) -> bool:
    """Return whether the words after a formatted command are its argument, and not a sentence about it."""
    if verb is Verb.DENY:
        return bool(_NUMBER.fullmatch(words))
    return verb in _TAKE_A_WORD and bool(_ONE_WORD.fullmatch(words))
