"""Puts an agent's permission requests to the thread, and takes the answers."""

import re
from dataclasses import dataclass, field
from string import ascii_lowercase
from uuid import uuid4

import anyio
import structlog

from sidekicks_bridge.agents.updates import Option, PermissionRequest
from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.chat.markdown import plain, shorten
from sidekicks_bridge.chat.outgoing import Button
from sidekicks_bridge.conversation.requests import details_of, title_of, touches
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Explained, Say, duration
from sidekicks_bridge.relay.post import Draft, Post
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.relay.reply import MAX_REPLY
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Command, Verb
from sidekicks_bridge.store.turns import TurnRow

OWNER = "request"
_ARGUMENT = re.compile(r"#?(\d{1,9})?\s*(.*)", re.DOTALL)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Decision:
    option: str | None
    """None cancels the request."""
    timed_out: bool = False


@dataclass(frozen=True, slots=True)
class Answer:
    command: Command
    sender: UserId
    sender_name: str
    role: Role
    at: float
    """When it arrived. It cannot be meant for a request that was shown later."""
    card: MessageId | None = None
    """The message of the bridge's own that it replies to."""


@dataclass(eq=False, slots=True)
class _Request:
    turn: TurnRow
    token: str
    number: int
    title: str
    allow: dict[str, Option]
    """By the letter that chooses it, which is empty when there is no choice."""
    reject: str | None
    admins_only: bool
    post: Post
    decision: Decision = Decision(None)
    decided: anyio.Event = field(default_factory=anyio.Event)


class Approvals:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._open: dict[Thread, list[_Request]] = {}
        self._numbers: dict[Thread, int] = {}

    async def ask(self, turn: TurnRow, asked: PermissionRequest, relay: Relay) -> Decision:
        """Nothing is approved by default: an unanswered request is rejected."""
        say, config = self._services.say, self._services.config
        rejections = asked.of_kind("reject_once") or asked.of_kind("reject_always")
        reject = rejections[0].id if rejections else None
        details = details_of(asked.call)
        if len(details) > MAX_REPLY:
            relay.say(turn.thread, say(Say.TOO_BIG_TO_SHOW))
            return Decision(reject)
        request = self._record(turn, asked, reject, relay)
        heading = say(Say.ASKS, agent=plain(config.agents[turn.agent].title), title=request.title)
        request.post.append(f"{heading}\n\n{details}".rstrip())
        how = say(Say.HOW_TO_ANSWER, choices=self._choices(request))
        request.post.set_footer(f"{how}. {say(Say.ADMINS_ONLY)}" if request.admins_only else how)
        try:
            with anyio.move_on_after(config.bridge.approval_timeout):
                await request.decided.wait()
            told = say(Say.TIMED_OUT, time=duration(config.bridge.approval_timeout))
            self._decide(request, Decision(reject, timed_out=True), told)
        finally:  # The agent may withdraw its request, or die.
            self._decide(request, Decision(None), say(Say.EXPIRED))
        return request.decision

    def answer(self, thread: Thread, answer: Answer) -> None:
        """Raises, with what to tell the sender, if it settles nothing."""
        parsed = _ARGUMENT.fullmatch(answer.command.argument)
        assert parsed
        request = self._meant(thread, answer, int(parsed[1]) if parsed[1] else None)
        sender, who = answer.sender, plain(answer.sender_name)
        if answer.role < Role.ADMIN and sender != request.turn.requester:
            raise Explained(Say.NOT_YOURS, who=plain(request.turn.requester_name))
        if answer.command.verb is Verb.DENY:
            self._decide(request, Decision(request.reject), self._services.say(Say.DENIED, who=who))
        elif request.admins_only and answer.role < Role.ADMIN:
            raise Explained(Say.ADMINS_ONLY)
        elif option := request.allow.get(parsed[2].lower()):
            self._decide(request, Decision(option.id), self._services.say(Say.APPROVED, who=who))
        else:
            raise Explained(Say.ANSWER_USAGE, choices=self._choices(request))
        log.info("request answered", turn=request.turn.id, answer=answer.command.verb, by=sender)

    def expire(self, turn: TurnRow) -> None:
        """Cancel the requests of a turn that is ending."""
        for request in [request for request in self._open.get(turn.thread, ()) if request.turn is turn]:
            self._decide(request, Decision(None), self._services.say(Say.EXPIRED))
        if turn.thread not in self._open:
            self._numbers.pop(turn.thread, None)

    def _record(self, turn: TurnRow, asked: PermissionRequest, reject: str | None, relay: Relay) -> _Request:
        config = self._services.config
        once = asked.of_kind("allow_once")
        options = once or asked.of_kind("allow_always")  # "Always" binds everyone, so it is the last resort.
        self._numbers[turn.thread] = self._numbers.get(turn.thread, 0) + 1
        allow = dict(zip([""] if len(once) == 1 else ascii_lowercase[:20], options, strict=False))
        token = uuid4().hex
        draft = Draft(turn.thread, OWNER, notify=(turn.requester,), buttons=self._buttons(token, allow), urgent=True)
        request = _Request(
            turn=turn,
            token=token,
            number=self._numbers[turn.thread],
            title=title_of(asked.call, self._services.mask),
            allow=allow,
            reject=reject,
            admins_only=not once or touches(asked.call, config.files, config.agents[turn.agent].workspace),
            post=relay.open(draft),
        )
        self._open.setdefault(turn.thread, []).append(request)
        return request

    def _meant(self, thread: Thread, answer: Answer, number: int | None) -> _Request:
        requests = [request for request in self._open.get(thread, ()) if request.post.first_call_at <= answer.at]
        if answer.command.token:
            requests = [request for request in requests if request.token == answer.command.token]
            if not requests:
                raise Explained(Say.EXPIRED)
        elif number is not None:
            requests = [request for request in requests if request.number == number]
        elif answer.card:
            requests = [request for request in requests if request.post.draft.message == answer.card]
        if answer.command.agents:
            requests = [request for request in requests if request.turn.agent in answer.command.agents]
        if not requests:
            raise Explained(Say.NO_REQUEST)
        if len(requests) > 1:
            lines = (f"\n- `!{answer.command.verb} {request.number}`: {request.title}" for request in requests)
            raise Explained(Say.WHICH_REQUEST, choices="".join(lines))
        return requests[0]

    def _choices(self, request: _Request) -> str:
        number = f" {request.number}" if len(self._open[request.turn.thread]) > 1 else ""
        allow = [
            f"`!approve{number} {letter}` ({plain(self._name(option))})" if letter else f"`!approve{number}`"
            for letter, option in request.allow.items()
        ]
        return " · ".join([*allow, f"`!deny{number}`"])

    def _buttons(self, token: str, allow: dict[str, Option]) -> tuple[Button, ...]:
        say = self._services.say
        approvals = (
            Button(
                self._name(option) if letter else say(Say.APPROVE),
                Command(Verb.APPROVE, letter, (), token).as_value(),
                "go",
            )
            for letter, option in allow.items()
        )
        return (*approvals, Button(say(Say.DENY), Command(Verb.DENY, token=token).as_value(), "stop"))

    def _name(self, option: Option) -> str:
        return shorten(self._services.mask(option.name or option.id), 60)

    def _decide(self, request: _Request, decision: Decision, told: str) -> None:
        """The first decision stands."""
        if request.decided.is_set():
            return
        others = self._open[request.turn.thread]
        others.remove(request)
        if not others:
            del self._open[request.turn.thread]
        request.decision = decision
        request.decided.set()
        request.post.close(told)
