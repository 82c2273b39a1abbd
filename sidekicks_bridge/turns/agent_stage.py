"""Runs a turn once it has a process: opens the session, prompts, checks the changes, and posts the outbox."""

from functools import partial
from pathlib import Path

import anyio

from sidekicks_bridge.agents.errors import SessionNotFound
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.approvals.location import CallLocator
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.boundary.workplace import Workplace
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.errors import both
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import BACKGROUND, LATE_ANSWER
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import AgentLease
from sidekicks_bridge.turns.access import TurnAccess
from sidekicks_bridge.turns.background import BackgroundWork
from sidekicks_bridge.turns.budgets import BudgetChecker, CostMeter
from sidekicks_bridge.turns.checks import ChangeChecker, TurnCheckout
from sidekicks_bridge.turns.events import JobsLeft, TurnOutcome, TurnPhase
from sidekicks_bridge.turns.files import post_outbox
from sidekicks_bridge.turns.preparation import PreparedPrompt, PromptPreparer
from sidekicks_bridge.turns.prompt_run import PromptRun
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.workspace.turn_changes import mark_checkout


class AgentStageRunner:
    """Prompts the agent, has its changes checked, and posts its files."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        access: TurnAccess,
        budgets: BudgetChecker,
        preparer: PromptPreparer,
        checker: ChangeChecker,
        background: BackgroundWork,
        capabilities: CapabilityCache,
        approvals: PendingApprovals,
        say: Translator,
        mask: Masker,
    ) -> None:
        self.runs: dict[Turn, PromptRun] = {}
        """Of each turn that has reached its agent."""
        self._config = config
        self._store = store
        self._access = access
        self._budgets = budgets
        self._preparer = preparer
        self._checker = checker
        self._background = background
        self._capabilities = capabilities
        self._approvals = approvals
        self._say = say
        self._mask = mask

    async def run(self, turn: Turn, lease: AgentLease, workplace: Workplace, cwd: Path, channel: str) -> TurnOutcome:
        preparing = self._preparer.prepare(turn, lease, cwd, workplace.files_folder(cwd), channel)
        if lease.request.checkout is None:
            prepared, mark = await preparing, None
        else:
            prepared, mark = await both(preparing, mark_checkout(lease.process.runtime, cwd, lease.process.shell))
        await anyio.lowlevel.checkpoint_if_cancelled()
        checkout = TurnCheckout(lease.process.runtime, cwd, mark, worktree_name(turn.row.thread) in cwd.parts)
        run = self.runs[turn] = self._begin(turn, lease, channel, prepared, checkout)
        try:
            outcome = await run.run(prepared.prompt)
            outcome = await self._checker.after_prompt(turn, run, lease, checkout, outcome)
        except SessionNotFound:
            if not run.was_heard:
                self._take_back(turn, run, prepared)
            raise
        finally:
            del self.runs[turn]
            self._finish(turn, lease, run, prepared)
        turn.move_to(TurnPhase.COLLECTING)
        await post_outbox(prepared.exchange, turn.emit)
        return outcome

    def _begin(
        self, turn: Turn, lease: AgentLease, channel: str, prepared: PreparedPrompt, checkout: TurnCheckout
    ) -> PromptRun:
        row, session, launch = turn.row, prepared.session, lease.process.launch
        # Checked with no wait before the turn is counted, so that two turns cannot both take a budget's last one.
        self._budgets.refuse_if_spent(row, channel)
        meter = CostMeter(self._store, row, channel, session, prepared.stored.cost, lease.client.version)
        with self._store.transaction():
            turn.move_to(TurnPhase.RUNNING)
            self._store.threads.set_session(row.thread, row.agent, prepared.stored)
            if row.origin not in (BACKGROUND, LATE_ANSWER):
                self._store.grants.remove_late(row.thread, row.agent)
            self._checker.note_start(row.thread, launch, checkout)
            meter.count_turn()
        is_shared = lease.request.checkout is not None and checkout.cwd == launch.agent.workspace_for(channel)
        locator = CallLocator(checkout.runtime, checkout.cwd, self._say, is_shared=is_shared)
        permissions = PermissionHandler(
            row, launch.agent, locator, self._approvals, self._config, self._say, self._mask
        )
        recheck = partial(self._access.recheck_running, turn, permissions)
        watcher = partial(self._background.watcher, turn, lease, session, meter, self._background.take_over(turn))
        return PromptRun(
            turn, lease, session, meter, permissions, watcher, recheck, self._config, self._say, self._mask
        )

    def _take_back(self, turn: Turn, run: PromptRun, prepared: PreparedPrompt) -> None:
        """Undo `_begin`, for a prompt that the agent refused unread."""
        with self._store.transaction():
            turn.move_to(TurnPhase.PREPARING)
            self._store.threads.set_session(turn.row.thread, turn.row.agent, prepared.stored_before)
            run.meter.count_turn(-1)

    def _finish(self, turn: Turn, lease: AgentLease, run: PromptRun, prepared: PreparedPrompt) -> None:
        row, session = turn.row, prepared.session
        run.permissions.expire()
        run.permissions.close()
        if run.abandoned_session:
            self._store.threads.lose_session(row.agent, lease.key.room, session.id)
        if run.permissions.has_approved_plan and session.mode:  # Else the next turn would be put back in plan mode.
            self._store.threads.choose(row.thread, row.agent, "mode", _mode_after_plan(session, lease))
        if lease.client.commands:
            self._capabilities.set_commands(row.agent, lease.client.commands)
        if not turn.stop_request:
            turn.emit(JobsLeft(len(session.jobs)))


def _mode_after_plan(session: AgentSession, lease: AgentLease) -> str:
    """Return the mode in which the agent was left, if it asks there, and else its usual asking mode."""
    launch = lease.process.launch
    if session.mode and session.mode != "plan" and launch.allows_mode(session.mode, session.first_mode):
        return session.mode
    return (launch.known.ask_mode if launch.known else None) or ""
