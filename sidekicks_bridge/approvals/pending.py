"""The requests that are open on one platform, and who may answer them."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from math import inf

import anyio
import structlog

from sidekicks_bridge import metrics
from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.posting import POST_OWNER, CardPoster
from sidekicks_bridge.approvals.request import OpenRequest, RequestAnswer, RequestDecision, find_request
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Phrase, Translator, UserFacingError, duration
from sidekicks_bridge.relay.relay import MAX_FILE, Relay
from sidekicks_bridge.routing.access import Needs, Role, refusal_to_answer
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.timing import wait_while_awake

_MAX_OPEN = 50
_SEND_TIMEOUT = 2.0

OUTCOMES = {"given": "approved", "denied": "denied", "timed out": "timed_out", "cancelled": "cancelled"}
"""The word for each outcome in metrics and the log."""

log = structlog.get_logger()


class PendingApprovals:
    """The one approval path: it keeps requests until a person answers them. Iterating gives the open requests."""

    def __init__(
        self, config: LiveConfig, poster: CardPoster, relay: Relay, audit: AuditRecorder, say: Translator
    ) -> None:
        self._config = config
        self._poster = poster
        self._relay = relay
        self._audit = audit
        self._say = say
        self._open: dict[Thread, list[OpenRequest]] = {}
        self._last_numbers: dict[Thread, int] = {}
        self._told_of_limit: set[Thread] = set()

    def __iter__(self) -> Iterator[OpenRequest]:
        return (request for requests in self._open.values() for request in requests)

    def recover(self) -> None:
        """Mark the cards that an earlier run left open as expired."""
        for post in self._relay.claim(POST_OWNER):
            if post.draft.open:
                post.close(self._say(Phrase.EXPIRED))

    async def ask(self, turn: TurnRow, agent: AgentConfig, card: RequestCard) -> RequestDecision:
        """Post the card and wait for its answer. Nothing is approved by default: an unanswered card times out."""
        if len(card.details.encode(errors="replace")) > MAX_FILE:
            self._relay.say(turn.thread, self._say(Phrase.TOO_BIG_TO_SHOW), turn=turn.id)
            return RequestDecision("denied")
        if len(self._open.get(turn.thread, ())) >= _MAX_OPEN:
            if turn.thread not in self._told_of_limit:
                self._told_of_limit.add(turn.thread)
                self._relay.say(turn.thread, self._say(Phrase.TOO_MANY_REQUESTS, limit=_MAX_OPEN), turn=turn.id)
            return RequestDecision("denied")
        timeout = self._config.current.bridge.approval_timeout
        request = self._add(turn, agent, card, timeout)
        try:
            with structlog.contextvars.bound_contextvars(turn=turn.id):
                async with anyio.create_task_group() as posting:
                    posting.start_soon(self._post, request)
                    await wait_while_awake(request.decided, timeout)
                    posting.cancel_scope.cancel()
            if not request.decided.is_set():
                self._audit.record("", "timed out", turn.thread, turn.agent, card.record)
                self._decide(request, RequestDecision("timed out"), self._say(Phrase.TIMED_OUT, time=duration(timeout)))
        finally:  # The agent may withdraw its request, or die.
            self._cancel(request)
        return request.decision

    def record_automatic(self, turn: TurnRow, record: str) -> None:
        """Audit a request that a rule approved."""
        self._audit.record(turn.requester, "auto-approved", turn.thread, turn.agent, record)

    async def until_cards_are_sent(self, room: RoomId) -> None:
        """Wait for cards on their way to the room. A quick answer can arrive before the card's send has returned."""

        def none_on_its_way() -> bool:
            posts = (request.post for request in self if request.turn.thread.room == room)
            return not any(post and post.calling_since and post.shown_at == inf for post in posts)

        with anyio.move_on_after(_SEND_TIMEOUT):
            await self._relay.until(none_on_its_way)

    def is_open(self, thread: Thread, message: MessageId) -> bool:
        """Return whether the message is the card of an open request."""
        return any(request.message == message for request in self._open.get(thread, ()))

    def open_in(self, thread: Thread) -> Sequence[OpenRequest]:
        return self._open.get(thread, ())

    def remind(self, thread: Thread, agents: Collection[str]) -> None:
        """Say how to answer the oldest request of these agents, if the thread has been shown one."""
        shown = (request for request in self.open_in(thread) if request.shown_at < inf)
        if request := next((request for request in shown if request.turn.agent in agents), None):
            self._relay.say(thread, self._say(Phrase.STILL_OPEN, title=request.card.title, choices=request.hints()))

    def may_answer(self, request: OpenRequest, verb: Verb, sender: UserId, role: Role) -> bool:
        """Return whether this person may give that answer. An approver may deny what only an admin may approve."""
        if verb is Verb.DENY and not self._refusal(request, sender, role, "anyone"):
            return True
        return not self._refusal(request, sender, role, request.card.needs)

    def answer(self, thread: Thread, answer: RequestAnswer) -> None:
        """Settle the request that the answer is for, or raise with what to tell its sender."""
        request, words = find_request(self._open.get(thread, ()), answer)
        card, who = request.card, plain(answer.sender_name)
        if not self.may_answer(request, answer.command.verb, answer.sender, answer.role):
            self._check_sender(request, answer, card.needs)
        if answer.command.verb is Verb.DENY:
            self._decide(request, RequestDecision("denied"), self._say(Phrase.DENIED, who=who))
            self._audit.record(answer.sender, "denied", thread, request.turn.agent, card.record)
            return
        choice = self._choice(request, answer, words)
        self._decide(
            request, RequestDecision("given", choice.value), self._say(choice.told, who=who, choice=choice.name)
        )
        if card.read:
            self._audit.record(answer.sender, "answered", thread, request.turn.agent, card.record)
        else:
            scope = f"({words}) " if words else ""
            self._audit.record(answer.sender, "approved", thread, request.turn.agent, scope + card.record)

    def expire(self, turn: TurnRow) -> None:
        """Cancel the requests of a turn that is ending."""
        for request in list(self._open.get(turn.thread, ())):
            if request.turn is turn:
                self._cancel(request)
        if turn.thread not in self._open:
            self._last_numbers.pop(turn.thread, None)
            self._told_of_limit.discard(turn.thread)

    async def _post(self, request: OpenRequest) -> None:
        with suppress(Unauthorized):  # The platform is stopping, which ends the turn.
            if not await self._poster.post(request):
                self._relay.say(request.turn.thread, self._say(Phrase.NOT_SHOWN_WHOLE), turn=request.turn.id)
                self._decide(request, RequestDecision("denied"), "")

    def _add(self, turn: TurnRow, agent: AgentConfig, card: RequestCard, timeout: float) -> OpenRequest:
        number = self._last_numbers[turn.thread] = self._last_numbers.get(turn.thread, 0) + 1
        request = OpenRequest(turn, agent, card, number, time.monotonic() + timeout)
        requests = self._open.setdefault(turn.thread, [])
        requests.append(request)
        if len(requests) > 1:
            for each in requests:
                each.shows_number = True
        log.info("request opened", turn=turn.id, agent=turn.agent)
        return request

    def _choice(self, request: OpenRequest, answer: RequestAnswer, words: str) -> CardChoice:
        card = request.card
        if answer.command.verb is card.verb:
            if choice := card.choices.get(" ".join(words.lower().split())):
                if choice.admins_only:
                    self._check_sender(request, answer, "admin")
                return choice
            if card.read and words:
                return card.read(words)
        raise UserFacingError(Phrase.ANSWER_USAGE, choices=request.hints())

    def _refusal(self, request: OpenRequest, sender: UserId, role: Role, needs: Needs) -> Phrase | None:
        settings = self._config.settings_of(request.agent)
        return refusal_to_answer(sender, role, request.turn.askers, settings, needs)

    def _check_sender(self, request: OpenRequest, answer: RequestAnswer, needs: Needs) -> None:
        if refusal := self._refusal(request, answer.sender, answer.role, needs):
            raise UserFacingError(refusal, who=plain(request.turn.requester_name))

    def _cancel(self, request: OpenRequest) -> None:
        self._decide(request, RequestDecision("cancelled"), self._say(Phrase.EXPIRED))

    def _decide(self, request: OpenRequest, decision: RequestDecision, footer: str) -> None:
        """Settle the request. The first decision stands."""
        if request.decided.is_set():
            return
        turn = request.turn
        self._open[turn.thread].remove(request)
        if not self._open[turn.thread]:
            del self._open[turn.thread]
        request.decision = decision
        request.decided.set()
        if request.post:
            request.post.close(footer)
        metrics.APPROVALS.labels(turn.agent, OUTCOMES[decision.outcome]).inc()
        log.info("request closed", turn=turn.id, agent=turn.agent, outcome=OUTCOMES[decision.outcome])
