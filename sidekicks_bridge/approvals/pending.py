"""The cards that are open on one platform, and who may answer them."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Literal
from uuid import uuid4

import anyio
import structlog

from sidekicks_bridge import metrics
from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.chat.events import MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.chat.outgoing import Button
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError, duration
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.split import with_fence_closed
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.routing.access import Role, refusal_to_answer
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.files import MAX_FILE

OWNER = "request"
_SHOWN_WHOLE, _SHOWN_OF_MORE = 4000, 1500
_MAX_OPEN = 50
_MAX_NOTIFIED = 10
_NUMBERED = re.compile(r"#?(\d{1,9})(?:\s+(.*))?", re.DOTALL)

OUTCOMES = {"given": "approved", "denied": "denied", "timed out": "timed_out", "cancelled": "cancelled"}

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class RequestDecision:
    outcome: Literal["given", "denied", "timed out", "cancelled"]
    value: object = None


@dataclass(frozen=True, slots=True)
class RequestAnswer:
    command: ChatCommand
    sender: UserId
    sender_name: str
    role: Role
    at: float
    """When it was sent. It cannot be meant for a card that was shown later."""
    message: MessageId | None = None
    """The message of the bridge's own that it replies or reacts to."""


@dataclass(frozen=True, slots=True)
class RequestSummary:
    """What an onlooker may know of an open card."""

    turn: int
    question: bool
    expires: float


@dataclass(eq=False, slots=True)
class _OpenRequest:
    turn: TurnRow
    agent: AgentConfig
    card: RequestCard
    number: int
    expires: float
    token: str = field(default_factory=lambda: uuid4().hex)
    numbered: bool = False
    """It has been open beside another, so people may have been told its number."""
    post: Post | None = None
    decision: RequestDecision = RequestDecision("cancelled")
    decided: anyio.Event = field(default_factory=anyio.Event)


class PendingApprovals:
    def __init__(self, chat: PlatformConnection, services: Services) -> None:
        self._chat = chat
        self._services = services
        self._say = services.say
        self._open: dict[Thread, list[_OpenRequest]] = {}
        self._numbers: dict[Thread, int] = {}

    def pending(self) -> Iterator[RequestSummary]:
        for requests in self._open.values():
            yield from (RequestSummary(r.turn.id, r.card.verb is Verb.ANSWER, r.expires) for r in requests)

    async def ask(self, turn: TurnRow, agent: AgentConfig, card: RequestCard) -> RequestDecision:
        """Nothing is approved by default: a card that nobody answers times out."""
        if len(card.details.encode(errors="replace")) > MAX_FILE:
            self._chat.relay.say(turn.thread, self._say(Phrase.TOO_BIG_TO_SHOW), turn=turn.id)
            return RequestDecision("denied")
        if len(self._open.get(turn.thread, ())) >= _MAX_OPEN:
            return RequestDecision("denied")
        self._numbers[turn.thread] = self._numbers.get(turn.thread, 0) + 1
        limit = self._services.config.bridge.approval_timeout
        request = _OpenRequest(turn, agent, card, self._numbers[turn.thread], time.time() + limit)
        self._open.setdefault(turn.thread, []).append(request)
        for other in self._open[turn.thread]:
            other.numbered |= len(self._open[turn.thread]) > 1
        log.info("request opened", turn=turn.id, agent=turn.agent)
        try:
            with anyio.move_on_after(limit), structlog.contextvars.bound_contextvars(turn=turn.id):
                self._show(request, await self._present(request))
                await request.decided.wait()
            if not request.decided.is_set():
                self._services.audit("", "timed out", turn.thread, turn.agent, card.record)
                self._decide(request, RequestDecision("timed out"), self._say(Phrase.TIMED_OUT, time=duration(limit)))
        finally:  # The agent may withdraw its request, or die.
            self._decide(request, RequestDecision("cancelled"), self._say(Phrase.EXPIRED))
        return request.decision

    async def until_shown(self, room: RoomId) -> None:
        """A quick answer can arrive before the call that posted its card has returned."""

        def on_their_way() -> bool:
            posts = (r.post for thread, requests in self._open.items() if thread.room == room for r in requests)
            return any(post and post.calling_since and post.shown_at == inf for post in posts)

        with anyio.move_on_after(2):
            while on_their_way():  # noqa: ASYNC110
                await anyio.sleep(0.002)

    def is_open(self, thread: Thread, message: MessageId) -> bool:
        return any(request.post and request.post.draft.message == message for request in self._open.get(thread, ()))

    def answer(self, thread: Thread, answer: RequestAnswer) -> None:
        """Raises, with what to tell the sender, if it settles nothing."""
        request, words = self._meant(thread, answer)
        card, turn, who = request.card, request.turn, plain(answer.sender_name)
        denied = answer.command.verb is Verb.DENY
        choice = card.choices.get(" ".join(words.lower().split())) if answer.command.verb is card.verb else None
        check = partial(
            refusal_to_answer, answer.sender, answer.role, turn.askers, self._services.rules_for(request.agent)
        )
        refusal = check(card.needs) or (check("admin") if choice and choice.admins_only else None)
        if refusal and not (denied and check() is None):
            raise UserFacingError(refusal, who=plain(turn.requester_name))
        if denied:
            self._decide(request, RequestDecision("denied"), self._say(Phrase.DENIED, who=who))
        else:
            if choice is None and card.read and words and answer.command.verb is card.verb:
                choice = card.read(words)
            if choice is None:
                raise UserFacingError(Phrase.ANSWER_USAGE, choices=self._hints(request))
            self._decide(
                request, RequestDecision("given", choice.value), self._say(choice.told, who=who, choice=choice.name)
            )
        action = "denied" if denied else "answered" if card.read else "approved"
        scope = f"({words}) " if action == "approved" and words else ""
        self._services.audit(answer.sender, action, thread, turn.agent, scope + card.record)

    def expire(self, turn: TurnRow) -> None:
        """Cancel the cards of a turn that is ending."""
        for request in [request for request in self._open.get(turn.thread, ()) if request.turn is turn]:
            self._decide(request, RequestDecision("cancelled"), self._say(Phrase.EXPIRED))
        if turn.thread not in self._open:
            self._numbers.pop(turn.thread, None)

    async def _present(self, request: _OpenRequest) -> list[UserId]:
        """Who may answer, and is in the room. Admins are not called when the requester can answer."""
        turn, rules, chat = request.turn, self._services.rules_for(request.agent), self._chat
        present = []
        for user in map(UserId, dict.fromkeys([turn.requester, *(rules.approvers or ()), *chat.settings.admins])):
            role = (await chat.access(user)).role
            if refusal_to_answer(user, role, turn.askers, rules, request.card.needs):
                continue
            here = turn.direct and user == turn.requester
            if here or await with_retries(partial(chat.adapter.is_member, turn.thread.room, user)):
                present.append(user)
            if present == [turn.requester] and rules.approvers is None:
                break
        return present[:_MAX_NOTIFIED]

    def _show(self, request: _OpenRequest, present: list[UserId]) -> None:
        """What does not fit is attached whole."""
        if request.decided.is_set():
            return
        card, thread, relay, say = request.card, request.turn.thread, self._chat.relay, self._say
        details = self._services.mask(card.details)
        if len(details) > _SHOWN_WHOLE:
            refused = say(Phrase.UPLOAD_REFUSED, name=code("request.md"))
            draft = PostDraft(thread, if_refused=refused, turn=request.turn.id)
            relay.upload(draft, "request.md", details.encode(errors="replace"))
            details = f"{with_fence_closed(details[:_SHOWN_OF_MORE])}\n\n{say(Phrase.REST_ATTACHED)}"
        buttons = [
            Button(
                choice.label, ChatCommand(card.verb, words, token=request.token).as_value(), "plain" if words else "go"
            )
            for words, choice in card.choices.items()
            if choice.label
        ]
        buttons.append(Button(say(Phrase.DENY), ChatCommand(Verb.DENY, token=request.token).as_value(), "stop"))
        draft = PostDraft(
            thread, OWNER, notify=tuple(present), buttons=tuple(buttons), urgent=True, turn=request.turn.id
        )
        request.post = relay.open(draft)
        request.post.append(f"{card.heading}\n\n{details}".rstrip())
        lines = [say(Phrase.HOW_TO_ANSWER, choices=self._hints(request))]
        lines += [say(Phrase.ADMINS_ONLY)] if card.needs != "anyone" else []
        lines += [] if present else [say(Phrase.NOBODY_HERE)]
        request.post.set_footer("\n\n".join(lines))

    def _hints(self, request: _OpenRequest) -> str:
        card = request.card
        number = f" {request.number}" if request.numbered else ""
        hints = [
            code(f"!{card.verb}{number} {words}") + (f" ({choice.name})" if choice.name else "")
            for words, choice in card.choices.items()
            if choice.label and not card.read
        ]
        hints += [code(f"!{card.verb}{number} {card.example}")] if card.read else []
        return " · ".join([*hints, code(f"!deny{number}")])

    def _meant(self, thread: Thread, answer: RequestAnswer) -> tuple[_OpenRequest, str]:
        """The card, and the words of the answer without its number."""
        command, words = answer.command, answer.command.argument
        shown = [r for r in self._open.get(thread, ()) if r.post and (command.token or r.post.shown_at <= answer.at)]
        numbered = _NUMBERED.fullmatch(words)
        if numbered and command.verb is Verb.ANSWER and len(shown) == 1 and not (shown[0].numbered and numbered[2]):
            numbered = None  # An answer to the only question may itself be a number.
        if command.token:
            meant = [request for request in shown if request.token == command.token]
        elif numbered:
            meant, words = [request for request in shown if request.number == int(numbered[1])], numbered[2] or ""
        elif answer.message:
            meant = [request for request in shown if request.post and request.post.draft.message == answer.message]
        else:
            named = () if command.verb is Verb.ANSWER else command.agents  # An answer may well mention an agent.
            meant = [request for request in shown if not named or request.turn.agent in named]
        if not meant:
            raise UserFacingError(Phrase.EXPIRED if command.token else Phrase.NO_REQUEST)
        if len(meant) > 1:
            lines = (f"\n- `!{command.verb} {request.number}`: {request.card.title}" for request in meant)
            raise UserFacingError(Phrase.WHICH_REQUEST, choices="".join(lines))
        return meant[0], words

    def _decide(self, request: _OpenRequest, decision: RequestDecision, told: str) -> None:
        """The first decision stands."""
        if request.decided.is_set():
            return
        others = self._open[request.turn.thread]
        others.remove(request)
        if not others:
            del self._open[request.turn.thread]
        request.decision = decision
        request.decided.set()
        if request.post:
            request.post.close(told)
        metrics.APPROVALS.labels(request.turn.agent, OUTCOMES[decision.outcome]).inc()
        log.info("request closed", turn=request.turn.id, agent=request.turn.agent, outcome=OUTCOMES[decision.outcome])
