"""Answers one turn's requests: by rule where one applies, else by asking the thread."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from sidekicks_bridge.agents.updates import Json, PermissionRequest
from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.approvals.details import touches
from sidekicks_bridge.approvals.pending import PendingApprovals, RequestDecision
from sidekicks_bridge.approvals.permissions import (
    PermissionGrant,
    is_listed,
    kind_of,
    permission_card,
    record_of,
    rejection,
)
from sidekicks_bridge.approvals.questions import question_card
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.store.turns import TurnRow

Waiting = Callable[[], AbstractContextManager[None]]
"""Entered for as long as a person is waited for."""


class PermissionHandler:
    def __init__(
        self, turn: TurnRow, agent: AgentConfig, cwd: Path, desk: PendingApprovals, services: Services
    ) -> None:
        self.timed_out = False
        self._turn = turn
        self._agent = agent
        self._cwd = cwd
        self._desk = desk
        self._services = services
        self._allowed_kinds: set[str] = set()
        self._closed = False

    def forget_grants(self) -> None:
        """`!approve turn` was given for what had been asked then."""
        self._allowed_kinds.clear()

    def close(self) -> None:
        self._closed = True
        self._desk.expire(self._turn)

    async def permit(self, request: PermissionRequest, waiting: Waiting) -> str | None:
        services, call, once = self._services, request.call, request.of_kind("allow_once")
        rules, files = services.rules_for(self._agent), services.config.files
        admins_only = touches(call, [*files, *map(self._agent.inside, files)], self._cwd)
        by_rule = kind_of(call) in self._allowed_kinds or is_listed(call, rules.auto_approve)
        if by_rule and len(once) == 1 and not (admins_only or self._closed):
            services.audit(self._turn.requester, "auto-approved", self._turn.thread, self._turn.agent, record_of(call))
            return once[0].id
        card = permission_card(
            request, self._agent.title, self._cwd, services.say, services.mask, admins_only=admins_only
        )
        decision = await self._ask(card, waiting)
        if not isinstance(decision.value, PermissionGrant):
            return None if decision.outcome == "cancelled" else rejection(request)
        if decision.value.for_turn:
            self._allowed_kinds.add(kind_of(call))
        return decision.value.option

    async def elicit(self, request: Json, waiting: Waiting) -> Json:
        card = question_card(request, self._agent.title, self._services.say, self._services.mask)
        decision = await self._ask(card, waiting)
        if decision.outcome == "given":
            return {"action": "accept"} | ({} if decision.value is None else {"content": decision.value})
        return {"action": "decline" if decision.outcome == "denied" else "cancel"}

    async def _ask(self, card: RequestCard, waiting: Waiting) -> RequestDecision:
        if self._closed:
            return RequestDecision("cancelled")
        with waiting():
            decision = await self._desk.ask(self._turn, self._agent, card)
            self.timed_out |= decision.outcome == "timed out"
        return decision
