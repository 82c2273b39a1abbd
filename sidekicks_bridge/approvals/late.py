"""Requests that can still be approved after their turn has ended."""

import time
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from sidekicks_bridge.approvals.card import CardChoice, GrantScope, RequestCard
from sidekicks_bridge.approvals.request import OpenRequest, RequestAnswer
from sidekicks_bridge.chat.events import MessageId, Thread
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.routing.access import Needs
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.grants import StoredLateRequest
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.timing import steady_time

_LONGEST_RECORD = 2000


@dataclass(frozen=True, slots=True)
class LateRequest:
    """An unanswered request, and the turn that made it."""

    turn: TurnRow
    card: RequestCard
    message: MessageId | None


@dataclass(frozen=True, slots=True)
class _StoredCard:
    title: str
    record: str
    subject: str
    needs: Needs
    scopes: dict[str, GrantScope]
    """By the words that follow `!approve`."""


_CARD = TypeAdapter(_StoredCard)


class LateRequests:
    """Stores unanswered requests, until they are answered or their session gets another prompt."""

    def __init__(self, store: Store, mask: Masker) -> None:
        self._store = store
        self._mask = mask

    def add(self, request: OpenRequest) -> None:
        card, turn = request.card, request.turn
        scopes = {words: choice.scope for words, choice in card.choices.items() if choice.scope}
        record = self._mask(card.record)[:_LONGEST_RECORD]
        stored = _StoredCard(card.title, record, card.subject, card.needs, {**scopes, "": GrantScope.TURN})
        shown = time.time() - max(0.0, steady_time() - request.shown_at)
        text = _CARD.dump_json(stored).decode()
        self._store.grants.set_late(
            StoredLateRequest(turn.thread, turn.agent, card.subject, turn.id, text, request.message, shown)
        )

    def has_card(self, thread: Thread, message: MessageId) -> bool:
        return any(stored.message == message for stored in self._store.grants.late_in(thread))

    def that_fit(self, thread: Thread, answer: RequestAnswer) -> list[LateRequest]:
        """Return those that were shown before the answer was sent, and are of an agent that it may be meant for."""
        agents, sent = answer.command.agents, time.time() - (steady_time() - answer.sent)
        return [
            LateRequest(self._store.turns.get(each.turn), _card_from(_CARD.validate_json(each.card)), each.message)
            for each in self._store.grants.late_in(thread)
            if each.at <= sent and (not agents or each.agent in agents)
        ]

    def remove(self, request: LateRequest) -> None:
        self._store.grants.remove_late(request.turn.thread, request.turn.agent, request.card.subject)


def _card_from(stored: _StoredCard) -> RequestCard:
    approval = CardChoice(None, label="late")
    choices = {
        words: replace(approval, scope=scope, admins_only=scope is GrantScope.ALWAYS)
        for words, scope in sorted(stored.scopes.items())
    }
    return RequestCard(
        stored.title, "", "", Verb.APPROVE, choices, needs=stored.needs, record=stored.record, subject=stored.subject
    )
