"""An open request, and which open request an answer is meant for."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal
from uuid import uuid4

import anyio

from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.chat.events import MessageId, UserId
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.relay.post import Post
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.store.turns import TurnRow

_NUMBERED = re.compile(r"#?(\d{1,9})(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class RequestDecision:
    """How a request was settled."""

    outcome: Literal["given", "denied", "timed out", "cancelled"]
    value: object = None
    """That of the chosen `CardChoice`."""
    by: str = ""
    """The name of the person who answered."""
    reason: str = ""
    """What they wrote after `!deny`."""


@dataclass(frozen=True, slots=True)
class RequestAnswer:
    """A person's `!approve`, `!deny` or `!answer`, or a click or reaction that stands for one."""

    command: ChatCommand
    sender: UserId
    sender_name: str
    role: Role
    sent: float
    """When it was sent, by `steady_time`. It cannot be meant for a card that was shown later."""
    message: MessageId | None = None
    """The message of the bridge's own that it replies or reacts to."""


@dataclass(eq=False, slots=True)
class OpenRequest:
    """A permission request or question that waits for an answer."""

    turn: TurnRow
    agent: AgentConfig
    card: RequestCard
    number: int
    deadline: float
    """When it times out, by `time.monotonic`."""
    token: str = field(default_factory=lambda: uuid4().hex)
    """Names it in its buttons."""
    shows_number: bool = False
    """It has been open beside another, so people may have been told its number."""
    pings: bool = True
    """False within a run of requests, while someone is answering."""
    post: Post | None = None
    reminder: Post | None = None
    decision: RequestDecision = RequestDecision("cancelled")
    decided: anyio.Event = field(default_factory=anyio.Event)
    last_message_at: float = -inf
    """When the latest message in its thread arrived, by `steady_time`."""

    @property
    def expires(self) -> float:
        """When it times out, on the wall clock as that is set now."""
        return time.time() + self.deadline - time.monotonic()

    @property
    def shown_at(self) -> float:
        """When its card was shown, by `steady_time`. Infinite until then."""
        return self.post.shown_at if self.post else inf

    @property
    def message(self) -> MessageId | None:
        return self.post.draft.message if self.post else None

    def is_shown_by(self, message: MessageId | None) -> bool:
        """Return whether the message is its card, or the reminder of it."""
        return message is not None and any(
            post and post.draft.message == message for post in (self.post, self.reminder)
        )

    def hints(self) -> str:
        """Return the commands that answer it, as Markdown."""
        return " · ".join(self.card.hints(str(self.number) if self.shows_number else ""))

    def short_answers(self) -> list[str]:
        """Return the quickest ways to answer on the card itself: a reaction, or an option's letter."""
        if self.card.verb is Verb.APPROVE:
            return ["👍"] if "" in self.card.choices else []
        return [] if self.shows_number else [code(letter) for letter in self.card.choices]


def find_request(requests: Sequence[OpenRequest], answer: RequestAnswer) -> tuple[OpenRequest, str]:
    """Return the request that the answer is for, and the answer's words without a number. Raise if it is unclear."""
    command, words = answer.command, answer.command.argument
    shown = [request for request in requests if request.post and (command.token or request.shown_at <= answer.sent)]
    numbered = _NUMBERED.fullmatch(words)
    if numbered and len(shown) == 1 and not (shown[0].shows_number and numbered[2]):
        is_reason = command.verb is Verb.DENY and numbered[2]
        if is_reason or command.verb is Verb.ANSWER:
            numbered = None  # An answer to the only question, or a reason, may itself begin with a number.
    if command.token:
        meant = [request for request in shown if request.token == command.token]
    elif numbered:
        meant = [request for request in shown if request.number == int(numbered[1])]
        words = numbered[2] or ""
    elif answer.message:
        meant = [request for request in shown if request.is_shown_by(answer.message)]
    elif command.agents and command.verb is not Verb.ANSWER:  # An answer to a question may well mention an agent.
        meant = [request for request in shown if request.turn.agent in command.agents]
    else:
        meant = shown
    if not meant:
        raise UserFacingError(Phrase.EXPIRED if command.token else Phrase.NO_REQUEST)
    if len(meant) > 1:
        lines = (f"\n- `!{command.verb} {request.number}`: {request.card.title}" for request in meant)
        raise UserFacingError(Phrase.WHICH_REQUEST, choices="".join(lines))
    return meant[0], words
