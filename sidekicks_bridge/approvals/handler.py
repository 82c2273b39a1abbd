"""Answers one turn's requests: by rule where one applies, else by asking the thread."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from sidekicks_bridge.agents.updates import Json, PermissionRequest, ToolCall
from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.approvals.details import touches
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.approvals.permissions import (
    PermissionGrant,
    is_listed,
    kind_of,
    permission_card,
    record_of,
    rejection,
)
from sidekicks_bridge.approvals.questions import question_card
from sidekicks_bridge.approvals.request import RequestDecision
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
        cwd: Path,
        approvals: PendingApprovals,
        config: LiveConfig,
        say: Translator,
        mask: Masker,
    ) -> None:
        self.agent = agent
        self.timed_out = False
        self.is_closed = False
        self._turn = turn
        self._cwd = cwd
        self._approvals = approvals
        self._config = config
        self._say = say
        self._mask = mask
        self._grants: dict[str, object] = {}
        """The kinds of call that `!approve turn` allowed, each with who could have allowed it then."""

    def forget_grants(self) -> None:
        """Ask again from now on. `!approve turn` was given for what had been asked of the agent then."""
        self._grants.clear()

    def close(self) -> None:
        """Cancel the turn's open requests, and all that it makes later."""
        self.is_closed = True
        self._approvals.expire(self._turn)

    async def permit(self, request: PermissionRequest, while_asking: WhileAsking) -> str | None:
        """Return the id of the chosen option, or None to cancel the request."""
        call, allow_once = request.call, request.of_kind("allow_once")
        admins_only = self._changes_configuration(call)
        is_allowed = request.stays_inside or self._is_allowed_by_rule(call)
        if is_allowed and len(allow_once) == 1 and not (admins_only or self.is_closed):
            self._approvals.record_automatic(self._turn, record_of(call))
            return allow_once[0].id
        card = permission_card(request, self.agent.title, self._cwd, self._say, self._mask, admins_only=admins_only)
        decision = await self._ask(card, while_asking)
        if not isinstance(decision.value, PermissionGrant):
            return None if decision.outcome == "cancelled" else rejection(request)
        if decision.value.for_turn:
            self._grants[kind_of(call)] = self._approvers()
        return decision.value.option

    async def elicit(self, request: Json, while_asking: WhileAsking) -> Json:
        """Return the answer to an ACP elicitation."""
        decision = await self._ask(question_card(request, self.agent.title, self._say, self._mask), while_asking)
        if decision.outcome != "given":
            return {"action": "decline" if decision.outcome == "denied" else "cancel"}
        if decision.value is None:
            return {"action": "accept"}
        return {"action": "accept", "content": decision.value}

    def _changes_configuration(self, call: ToolCall) -> bool:
        files = self._config.current.files
        return touches(call, [*files, *map(self.agent.inside, files)], self._cwd)

    def _is_allowed_by_rule(self, call: ToolCall) -> bool:
        """A grant for the turn ends with any change to who could have given it."""
        is_granted = self._grants.get(kind_of(call)) == self._approvers()
        return is_granted or is_listed(call, self._config.settings_of(self.agent).auto_approve)

    def _approvers(self) -> object:
        settings, platform = self._config.settings_of(self.agent), self._config.platform(self._turn.thread.platform)
        return platform.users, platform.admins, settings.approvers, settings.four_eyes

    async def _ask(self, card: RequestCard, while_asking: WhileAsking) -> RequestDecision:
        if self.is_closed:
            return RequestDecision("cancelled")
        with while_asking():
            decision = await self._approvals.ask(self._turn, self.agent, card)
            self.timed_out |= decision.outcome == "timed out"
        return decision
