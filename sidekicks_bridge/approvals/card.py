"""What is put to a thread, whether a request for permission or a question."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import BasePhrase, Phrase
from sidekicks_bridge.routing.access import Needs
from sidekicks_bridge.routing.commands import ChatCommand, Verb, read_verdict


class GrantScope(StrEnum):
    """For how long an approval covers its card's subject."""

    TURN = auto()
    THREAD = auto()
    ALWAYS = auto()


@dataclass(frozen=True, slots=True)
class CardChoice:
    """One way to answer a card."""

    value: object
    label: str = ""
    """For its button. With none, it is not advertised."""
    name: str = ""
    """As Markdown, where the command alone does not say what it chooses."""
    told: BasePhrase = Phrase.APPROVED
    admins_only: bool = False
    scope: GrantScope | None = None
    """None for an approval of this one request."""


@dataclass(frozen=True, slots=True)
class RequestCard:
    """The text of a request or question, its choices, and who may answer it."""

    title: str
    heading: str
    details: str
    verb: Verb
    choices: dict[str, CardChoice] = field(default_factory=dict)
    """By what follows the command."""
    read: Callable[[str], CardChoice] | None = None
    """For any other answer. Raises `UserFacingError` if it is none."""
    example: str = ""
    needs: Needs = "anyone"
    record: str = ""
    """For the audit trail."""
    subject: str = ""
    """Stands for exactly what is asked, so that a grant can cover it. With one, the card can be approved late."""
    outlives_turn: bool = False
    """The agent does not wait for the answer, so the end of its turn leaves the card to be approved late."""
    is_plain_answer: Callable[[str], bool] | None = None
    """For a question: whether a text is clearly its answer, even without `!answer`."""

    def choice_for(self, words: str) -> CardChoice | None:
        return self.choices.get(" ".join(words.lower().split()))

    def hints(self, number: str = "") -> list[str]:
        """Return the commands that answer it, as Markdown. `number` tells it from other open requests."""
        if self.read:
            return [code(f"!{self.verb} {number} {self.example}"), code(f"!deny {number}")]
        approvals = (
            code(f"!{self.verb} {number} {words}") + (f" ({choice.name})" if choice.name else "")
            for words, choice in self.choices.items()
            if choice.label
        )
        return [*approvals, code(f"!deny {number}")]

    def plain_answer(self, text: str) -> ChatCommand | None:
        """Return the command that a text such as "yes", "no" or "staging" stands for, if any."""
        if self.is_plain_answer and self.is_plain_answer(text):
            return ChatCommand(Verb.ANSWER, text)
        verdict = read_verdict(text)
        if verdict is False:
            return ChatCommand(Verb.DENY)
        return ChatCommand(Verb.APPROVE) if verdict and self.verb is Verb.APPROVE else None
