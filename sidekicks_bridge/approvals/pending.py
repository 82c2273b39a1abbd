"""The requests that are open on one platform, and who may answer them."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from math import inf

import anyio
import structlog
from cachetools import TTLCache

from sidekicks_bridge import metrics
from sidekicks_bridge.approvals.agent_messages import tell_of_denial, tell_of_late_approval
from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.grants import GrantBook
from sidekicks_bridge.approvals.late import LateRequest, LateRequests
from sidekicks_bridge.approvals.phrases import RequestPhrase
from sidekicks_bridge.approvals.posting import POST_OWNER, STILL_THERE_FOR, CardPoster
from sidekicks_bridge.approvals.request import OpenRequest, RequestAnswer, RequestDecision, find_request
from sidekicks_bridge.approvals.rights import choose, refusal_of
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Phrase, Translator, UserFacingError, duration
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import MAX_FILE, Relay
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.turns import LATE_ANSWER, TurnRow
from sidekicks_bridge.timing import wait_while_awake

_MAX_OPEN = 50
_SEND_TIMEOUT = 2.0

OUTCOMES = {"given": "approved", "denied": "denied", "timed out": "timed_out", "cancelled": "cancelled"}
"""The word for each outcome in metrics and the log."""

TurnContinuer = Callable[[TurnRow, str, str], TurnRow]
"""Queues a turn that continues an earlier one, with an origin and a prompt, and returns it."""

log = structlog.get_logger()


class PendingApprovals:
    """The one approval path: it keeps requests until a person answers them. Iterating gives the open requests."""

    def __init__(
        self,
        config: LiveConfig,
        poster: CardPoster,
        grants: GrantBook,
        late: LateRequests,
        relay: Relay,
        audit: AuditRecorder,
        say: Translator,
    ) -> None:
        self.grants = grants
        self._late = late
        self._config = config
        self._poster = poster
        self._relay = relay
        self._audit = audit
        self._say = say
        self._open: dict[Thread, list[OpenRequest]] = {}
        self._last_numbers: dict[Thread, int] = {}
        self._told_of_limit: set[Thread] = set()
        self._answering: TTLCache[Thread, UserId] = TTLCache(10_000, STILL_THERE_FOR)
        """Who has just answered in each thread."""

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
                self._time_out(request, timeout)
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
        """Return whether the message is the card of a request that can be answered."""
        is_waited_for = any(request.is_shown_by(message) for request in self._open.get(thread, ()))
        return is_waited_for or self._late.has_card(thread, message)

    def open_in(self, thread: Thread) -> Sequence[OpenRequest]:
        return self._open.get(thread, ())

    def remind(self, thread: Thread, agents: Collection[str]) -> None:
        """Say how to answer the oldest request of these agents, if the thread has been shown one."""
        shown = (request for request in self.open_in(thread) if request.shown_at < inf)
        if request := next((request for request in shown if request.turn.agent in agents), None):
            request.reminder = self._relay.open(PostDraft(thread))
            request.reminder.append(self._say(Phrase.STILL_OPEN, title=request.card.title, choices=request.hints()))
            request.reminder.close()

    def may_answer(self, request: OpenRequest, verb: Verb, sender: UserId, role: Role) -> bool:
        settings = self._config.settings_of(request.agent)
        return not refusal_of(verb, sender, role, request.turn, settings, request.card.needs)

    def answer(self, thread: Thread, answer: RequestAnswer, continue_turn: TurnContinuer) -> str | None:
        """Settle the request that the answer is for, or raise with what to tell its sender. Return any reply to it."""
        requests = self._open.get(thread, ())
        if late := self._late_request_meant(thread, requests, answer):
            return self._answer_late(late, answer, continue_turn)
        request, words = find_request(requests, answer)
        turn, card, who = request.turn, request.card, plain(answer.sender_name)
        choice = choose(card, turn, self._config.settings_of(request.agent), answer, words, request.hints())
        self._record(turn, card, answer, choice, words)
        self._answering[thread] = answer.sender
        if choice is None:
            denial = RequestDecision("denied", by=answer.sender_name, reason=words)
            self._decide(request, denial, self._say(Phrase.DENIED, who=who))
            return None
        if choice.scope:
            self.grants.add(turn, request.agent, card.subject, choice.scope, answer.sender)
        decision = RequestDecision("given", choice.value, answer.sender_name)
        self._decide(request, decision, self._say(choice.told, who=who, choice=choice.name))
        return None

    def expire(self, turn: TurnRow, *, was_stopped: bool) -> None:
        """Settle the requests of a turn whose prompt has ended."""
        for request in list(self._open.get(turn.thread, ())):
            if request.turn is not turn:
                continue
            if request.card.outlives_turn and not was_stopped:
                self._leave_for_later(request, RequestDecision("cancelled"))
            else:
                self._cancel(request)
        if turn.thread not in self._open:
            self._last_numbers.pop(turn.thread, None)
            self._told_of_limit.discard(turn.thread)

    def cancel_host_requests(self, thread: Thread, agents: Collection[str]) -> None:
        """Cancel what these agents' programs have asked for, also outside any prompt."""
        for request in list(self._open.get(thread, ())):
            if request.card.outlives_turn and request.turn.agent in agents:
                self._cancel(request)

    async def _post(self, request: OpenRequest) -> None:
        with suppress(Unauthorized):  # The platform is stopping, which ends the turn.
            if not await self._poster.post(request, self._answering.get(request.turn.thread)):
                self._relay.say(request.turn.thread, self._say(Phrase.NOT_SHOWN_WHOLE), turn=request.turn.id)
                self._decide(request, RequestDecision("denied"), "")
            while not request.pings:
                await anyio.sleep(STILL_THERE_FOR)
                others = self._open.get(request.turn.thread, ())
                if request.turn.thread not in self._answering and not any(other.pings for other in others):
                    await self._poster.ping(request)

    def _late_request_meant(
        self, thread: Thread, requests: Sequence[OpenRequest], answer: RequestAnswer
    ) -> LateRequest | None:
        """Return None if the answer is for an open request. Raise if it could be for either, or for several."""
        command = answer.command
        names_open_request = any(request.is_shown_by(answer.message) for request in requests)
        if command.token or command.verb is Verb.ANSWER or names_open_request:
            return None
        late = self._late.that_fit(thread, answer)
        if named := [request for request in late if answer.message and request.message == answer.message]:
            return named[0]
        asking = {
            request.turn.agent for request in requests if not command.agents or request.turn.agent in command.agents
        }
        late = [request for request in late if request.turn.agent not in asking]
        if not late or (asking and (answer.message or command.argument[:1].isdigit())):
            return None
        if asking or len(late) > 1:
            titles = [*(request.card.title for request in late), *(request.card.title for request in requests)]
            raise UserFacingError(RequestPhrase.WHICH_CARD, titles=", ".join(titles))
        return late[0]

    def _answer_late(self, late: LateRequest, answer: RequestAnswer, continue_turn: TurnContinuer) -> str:
        """Have the session go on, with that one request allowed, or with the reason for its denial."""
        turn, card, words = late.turn, late.card, answer.command.argument
        agent = self._config.current.agents.get(turn.agent)
        if agent is None:
            raise UserFacingError(Phrase.EXPIRED)
        choice = choose(card, turn, agent.settings, answer, words, " · ".join(card.hints()))
        self._record(turn, card, answer, choice, words)
        self._late.remove(late)
        if choice and choice.scope:
            continued = continue_turn(turn, LATE_ANSWER, tell_of_late_approval(answer.sender_name, card.record))
            self.grants.add(continued, agent, card.subject, choice.scope, answer.sender)
        elif words:
            continue_turn(turn, LATE_ANSWER, tell_of_denial(answer.sender_name, card.record, words))
        told = self._say(Phrase.APPROVED if choice else Phrase.DENIED, who=plain(answer.sender_name))
        return f"{card.title} · {told}"

    def _record(
        self, turn: TurnRow, card: RequestCard, answer: RequestAnswer, choice: CardChoice | None, words: str
    ) -> None:
        action = "answered" if card.read else "approved"
        scope = f"({words}) " if words and choice and not card.read else ""
        self._audit.record(answer.sender, action if choice else "denied", turn.thread, turn.agent, scope + card.record)

    def _time_out(self, request: OpenRequest, timeout: float) -> None:
        self._audit.record("", "timed out", request.turn.thread, request.turn.agent, request.card.record)
        if request.card.subject:
            self._leave_for_later(request, RequestDecision("timed out"))
        else:
            self._decide(request, RequestDecision("timed out"), self._say(Phrase.TIMED_OUT, time=duration(timeout)))

    def _leave_for_later(self, request: OpenRequest, decision: RequestDecision) -> None:
        """Stop waiting. The card stays whole, so that it still shows what a late answer would approve."""
        if request.post is None:
            self._decide(request, decision, "")
            return
        self._late.add(request)
        self._decide(request, decision, self._say(RequestPhrase.CAN_BE_LATE), shrinks=False)

    def _add(self, turn: TurnRow, agent: AgentConfig, card: RequestCard, timeout: float) -> OpenRequest:
        number = self._last_numbers[turn.thread] = self._last_numbers.get(turn.thread, 0) + 1
        request = OpenRequest(turn, agent, card, number, time.monotonic() + timeout)
        requests = self._open.setdefault(turn.thread, [])
        request.pings = not any(other.pings and other.card.needs == card.needs for other in requests)
        requests.append(request)
        if len(requests) > 1:
            for each in requests:
                each.shows_number = True
        log.info("request opened", turn=turn.id, agent=turn.agent)
        return request

    def _cancel(self, request: OpenRequest) -> None:
        self._decide(request, RequestDecision("cancelled"), self._say(Phrase.EXPIRED))

    def _decide(self, request: OpenRequest, decision: RequestDecision, line: str, *, shrinks: bool = True) -> None:
        """Settle the request. The first decision stands."""
        if request.decided.is_set():
            return
        turn = request.turn
        self._open[turn.thread].remove(request)
        if not self._open[turn.thread]:
            del self._open[turn.thread]
        request.decision = decision
        request.decided.set()
        if request.post and shrinks:
            request.post.shrink_to(f"{request.card.title} · {line}")
        elif request.post:
            request.post.close(line)
        metrics.APPROVALS.labels(turn.agent, OUTCOMES[decision.outcome]).inc()
        log.info("request closed", turn=turn.id, agent=turn.agent, outcome=OUTCOMES[decision.outcome])
