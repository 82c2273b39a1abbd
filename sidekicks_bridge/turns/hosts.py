"""Asks the right thread whether its agent may connect to a host."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup
from cachetools import TTLCache

from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.approvals.permission_cards import host_card
from sidekicks_bridge.boundary.sharing import room_name
from sidekicks_bridge.config.hosts import WEB_PORTS, with_port
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Translator
from sidekicks_bridge.network.gate import HostRequest
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.turns.background import BackgroundWork
from sidekicks_bridge.turns.events import TurnPhase
from sidekicks_bridge.turns.prompt_run import PromptRun
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.workspace.layout import WORKTREES

_NOT_AT_WORK = (TurnPhase.QUEUED, TurnPhase.STEERING, TurnPhase.WAITING, TurnPhase.SUSPENDED)


@dataclass(slots=True)
class _HostQuestion:
    settled: anyio.Event = field(default_factory=anyio.Event)
    is_approved: bool = False


class HostQuestions:
    """Asks once for each host and turn, however many connections there are. A refusal holds for that turn."""

    def __init__(
        self,
        config: LiveConfig,
        turns: TurnQueue,
        runs: Mapping[Turn, PromptRun],
        background: BackgroundWork,
        approvals: PendingApprovals,
        say: Translator,
        tasks: TaskGroup,
    ) -> None:
        self._config = config
        self._turns = turns
        self._runs = runs
        self._background = background
        self._approvals = approvals
        self._say = say
        self._tasks = tasks
        self._questions: TTLCache[tuple[int, str], _HostQuestion] = TTLCache(10_000, 24 * 3600)

    def turn_behind(self, request: HostRequest) -> TurnRow | None:
        """Return the turn in whose checkout the program runs. If that is not known, the room's latest turn."""
        rows = [*self._background, *(turn.row for turn in self._turns if turn.phase not in _NOT_AT_WORK)]
        in_room = [
            row
            for row in rows
            if row.agent == request.agent and room_name(row.thread.platform, row.thread.room) == request.room
        ]
        parts = request.folder.parts if request.folder else ()
        in_folder = [row for row in in_room if worktree_name(row.thread) in parts]
        if not in_folder and WORKTREES in parts:
            return None  # What another thread has left running gets none of this one's approvals.
        return max(in_folder or in_room, key=lambda row: row.id, default=None)

    async def allows(self, request: HostRequest, row: TurnRow | None) -> bool:
        """With no turn there is nobody to ask, and only what an admin has allowed for good is reached."""
        agent = self._config.current.agents.get(request.agent)
        if agent is None:
            return False
        address = request.host if request.port in WEB_PORTS.values() else with_port(request.host, request.port)
        card = host_card(address, agent.title, self._say)
        if self._approvals.grants.covers(row, agent, card.subject):
            return True
        if row is None:
            return False
        question = self._questions.get((row.id, address))
        if question is None or question.is_approved:  # An approval that no grant covers has been withdrawn.
            question = self._questions[row.id, address] = _HostQuestion()
            self._tasks.start_soon(self._ask, row, agent, card, question)
        await question.settled.wait()
        return question.is_approved

    async def _ask(self, row: TurnRow, agent: AgentConfig, card: RequestCard, question: _HostQuestion) -> None:
        run = next((run for turn, run in self._runs.items() if turn.row is row), None)
        try:
            decision = await (run.ask(card) if run else self._approvals.ask(row, agent, card))
            question.is_approved = decision.outcome == "given"
        finally:
            question.settled.set()
