"""Answers one turn's requests: by rule where one applies, else by asking the thread."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from sidekicks_bridge.agents.updates import Json, PermissionRequest, ToolCall
from sidekicks_bridge.approvals.agent_messages import tell_of_denial
from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.approvals.details import touches
from sidekicks_bridge.approvals.location import CallLocator
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.approvals.permission_cards import PermissionGrant, permission_card, record_of, rejection
from sidekicks_bridge.approvals.questions import question_card
from sidekicks_bridge.approvals.request import RequestDecision
from sidekicks_bridge.approvals.rules import is_listed, kind_of, subject_of
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.turns import TurnRow

WhileAsking = Callable[[], AbstractContextManager[None]]
"""Entered for as long as a person is waited for."""


class PermissionHandler:
    """Handles the permission requests and questions of one turn, and remembers what was approved for that turn."""

    def __init__(
        self,
        turn: TurnRow,
        agent: AgentConfig,
        locator: CallLocator,
        approvals: PendingApprovals,
        config: LiveConfig,
        say: Translator,
        mask: Masker,
    ) -> None:
        self.agent = agent
        self.timed_out: RequestCard | None = None
        self.is_closed = False
        self.has_approved_plan = False
        self.denials: list[str] = []
        """The reasons for denials that the agent has yet to be told."""
        self._turn = turn
        self._locator = locator
        self._cwd = locator.cwd
        self._approvals = approvals
        self._config = config
        self._say = say
        self._mask = mask
        self._kinds_allowed: dict[str, str] = {}
        """The kinds of call that `!approve turn` allowed, each with the terms under which it did."""

    def forget_grants(self) -> None:
        """Ask again from now on. `!approve turn` was given for what had been asked of the agent then."""
        self._kinds_allowed.clear()

    def expire(self) -> None:
        """Settle the open requests, because the prompt is over."""
        self._approvals.expire(self._turn, was_stopped=self.is_closed)

    def close(self) -> None:
        """Cancel the turn's open requests, and all that it makes later."""
        self.is_closed = True
        self.expire()

    async def permit(self, request: PermissionRequest, while_asking: WhileAsking) -> str | None:
        """Return the id of the chosen option, or None to cancel the request."""
        call, allow_once = request.call, request.of_kind("allow_once")
        if request.is_chat_tool and allow_once and self._is_open_to_requests:
            return allow_once[0].id
        admins_only = self._changes_configuration(call)
        if len(allow_once) == 1 and self._is_open_to_requests and self._needs_no_asking(request, admins_only):
            self._approvals.record_automatic(self._turn, record_of(call))
            self.has_approved_plan |= call.kind == "switch_mode"
            return allow_once[0].id
        where = await self._locator.describe(call)
        card = permission_card(
            request, self.agent.title, self._cwd, where, self._say, self._mask, admins_only=admins_only
        )
        decision = await self.ask(card, while_asking)
        if not isinstance(decision.value, PermissionGrant):
            return None if decision.outcome == "cancelled" else rejection(request)
        if decision.value.for_turn:
            self._kinds_allowed[kind_of(call)] = self._approvals.grants.terms(self._turn, self.agent)
        self.has_approved_plan |= call.kind == "switch_mode"
        return decision.value.option

    async def elicit(self, request: Json, while_asking: WhileAsking) -> Json:
        """Return the answer to an ACP elicitation."""
        decision = await self.ask(question_card(request, self.agent.title, self._say, self._mask), while_asking)
        if decision.outcome != "given":
            return {"action": "decline" if decision.outcome == "denied" else "cancel"}
        if decision.value is None:
            return {"action": "accept"}
        return {"action": "accept", "content": decision.value}

    async def ask(self, card: RequestCard, while_asking: WhileAsking) -> RequestDecision:
        if not self._is_open_to_requests:
            return RequestDecision("cancelled")
        with while_asking():
            decision = await self._approvals.ask(self._turn, self.agent, card)
            if decision.outcome == "timed out":
                self.timed_out = card
            if decision.reason:
                self.denials.append(tell_of_denial(decision.by, card.record, decision.reason))
        return decision

    @property
    def _is_open_to_requests(self) -> bool:
        """Nothing more is allowed until the agent has heard why it was denied."""
        return not (self.is_closed or self.denials)

    def _changes_configuration(self, call: ToolCall) -> bool:
        files = self._config.current.files
        return touches(call, [*files, *map(self.agent.inside, files)], self._cwd)

    def _needs_no_asking(self, request: PermissionRequest, admins_only: bool) -> bool:
        """Only a late approval of this very call covers a change to the configuration."""
        call, grants = request.call, self._approvals.grants
        if not admins_only:
            if request.stays_inside or is_listed(call, self._config.settings_of(self.agent).auto_approve, self._cwd):
                return True
            if self._kinds_allowed.get(kind_of(call)) == grants.terms(self._turn, self.agent):
                return True
        return grants.covers(self._turn, self.agent, subject_of(call, self._cwd), use_up=True)
