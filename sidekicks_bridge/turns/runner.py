"""Takes a turn from its first access check to the agent's result."""

from collections.abc import Collection
from contextlib import suppress

import anyio
import structlog

from sidekicks_bridge.agents.errors import PromptTooLong, SessionNotFound
from sidekicks_bridge.boundary.workplace import Workplace
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.lookups import LookupFailed
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.store.turns import BACKGROUND
from sidekicks_bridge.supervisor.supervisor import AgentLease, Supervisor
from sidekicks_bridge.turns.access import TurnAccess
from sidekicks_bridge.turns.agent_stage import AgentStageRunner
from sidekicks_bridge.turns.background import BackgroundWork
from sidekicks_bridge.turns.budgets import BudgetChecker
from sidekicks_bridge.turns.events import TurnOutcome, TurnPhase
from sidekicks_bridge.turns.prompt import ThreadContext, write_prompt
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces

_COMPACT_COMMANDS = ("compact", "compress", "summarize")
_REMOTE_TIMEOUT = 2.0

log = structlog.get_logger()


class TurnRunner:
    """Runs, steers and stops turns. It returns their outcomes, and `TurnQueue` stores them."""

    def __init__(
        self,
        threads: ThreadStore,
        supervisor: Supervisor,
        access: TurnAccess,
        budgets: BudgetChecker,
        workplaces: ThreadWorkplaces,
        worker: AgentStageRunner,
        background: BackgroundWork,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._threads = threads
        self._supervisor = supervisor
        self._access = access
        self._budgets = budgets
        self._workplaces = workplaces
        self._worker = worker
        self._runs = worker.runs
        self._background = background
        self._say = say
        self._mask = mask

    async def run(self, turn: Turn) -> TurnOutcome | None:
        """Return the outcome, or None if the turn was stopped or suspended before it reached the agent."""
        if turn.row.origin == BACKGROUND and not self._background.has_begun(turn.key):
            return TurnOutcome("steered", quiet=True)  # Another turn has taken that work over.
        turn.move_to(TurnPhase.PREPARING)
        try:
            with turn.preparation:
                return await self._run(turn)
        except UserFacingError as error:
            return self._failure(error)
        except Unauthorized:  # The platform is shutting down.
            if turn.is_before_agent:
                turn.move_to(TurnPhase.SUSPENDED)
        except StateError:
            raise
        except Exception:
            log.exception("a turn failed inside the bridge")
            return self._failure(UserFacingError(Phrase.INTERNAL))
        return None

    def stop(self, turn: Turn, outcome: TurnOutcome, *, shutting_down: bool = False) -> None:
        """Ask the agent to end a turn that has reached it."""
        if run := self._runs.get(turn):
            run.stop(outcome, shutting_down=shutting_down)
        turn.stop_request = turn.stop_request or outcome

    async def steer(self, turn: Turn, running: Turn) -> TurnOutcome | None:
        """Pass the turn's message to the running one. Return None if the agent does not take it, and it must wait."""
        run = self._runs.get(running)
        if not (run and run.can_be_steered) or self._budgets.spent_budget(running.row, run.meter.channel):
            return None
        turn.move_to(TurnPhase.STEERING)
        try:
            taken = await run.steer(self._mask(write_prompt(turn.row, ThreadContext())))
        except (UserFacingError, ConnectionError):
            return TurnOutcome("interrupted", self._say(Phrase.MAYBE_STEERED), quiet=True)
        if taken or turn.stop_request:
            return turn.stop_request or TurnOutcome("steered", self._say(Phrase.STEERED), quiet=True)
        turn.move_to(TurnPhase.QUEUED)
        return None

    async def recheck_access(self, turn: Turn) -> TurnOutcome | None:
        """Return the outcome for a waiting turn whose requester has lost access. A running one loses its requests."""
        if turn.is_before_agent:
            try:
                reaches_agent = await self._access.reaches_agent(turn)
            except (Unauthorized, LookupFailed):  # It is checked again before it runs.
                return None
            if turn.is_before_agent and not reaches_agent:
                return self._failure(UserFacingError(Phrase.NO_LONGER_ALLOWED))
        if run := self._runs.get(turn):
            await self._access.recheck_running(turn, run.permissions)
        return None

    async def has_remote(self, turn: Turn) -> bool:
        """Return whether the work of a turn that has run could be pushed. Any doubt is False."""
        row = turn.row
        channel = turn.access and turn.access.agents.get(row.agent)
        if channel and row.agent in self._supervisor.launches:
            with anyio.move_on_after(_REMOTE_TIMEOUT), suppress(UserFacingError, Unauthorized, OSError):
                workplace = await self._workplaces.find(row.thread, row.agent, channel, direct=row.direct)
                await self._workplaces.work(row.thread, workplace)
                return True
        return False

    async def _run(self, turn: Turn) -> TurnOutcome:
        may_reopen = True
        while True:
            await self._access.until_it_can_be_seen(turn)
            channel, workplace = await self._admit(turn)
            async with (
                self._workplaces.occupy(turn, workplace, channel) as cwd,
                self._supervisor.lease(workplace, await workplace.checkout(cwd), turn.set_position) as lease,
            ):
                if await lease.retire_if_hung():
                    continue
                channel, now_needed = await self._admit(turn)  # The wait may have been long.
                if now_needed.key != workplace.key or not self._access.can_be_seen(turn):
                    continue  # The room has changed meanwhile.
                try:
                    return await self._worker.run(turn, lease, workplace, cwd, channel)
                except SessionNotFound:
                    self._close_session(turn, lease)
                    if not (may_reopen and turn.is_before_agent):
                        raise
                    may_reopen = False
                except PromptTooLong as error:
                    raise _context_full(turn.row.agent, lease.client.commands) from error

    def _close_session(self, turn: Turn, lease: AgentLease) -> None:
        """Let go of a session that the agent has lost, so that it is reopened."""
        stored = self._threads.session(turn.row.thread, turn.row.agent)
        if stored and stored.id:
            self._supervisor.close_session(turn.row.agent, lease.key.room, stored.id)

    async def _admit(self, turn: Turn) -> tuple[str, Workplace]:
        """Check access and budgets. Return the channel through which the turn reaches its agent, and the workplace."""
        row = turn.row
        channel = await self._access.admit(turn)
        self._budgets.refuse_if_spent(row, channel)
        return channel, await self._workplaces.find(row.thread, row.agent, channel, direct=row.direct)

    def _failure(self, error: UserFacingError) -> TurnOutcome:
        return TurnOutcome("failed", error.translated(self._say), cause=error.phrase)


def _context_full(agent: str, commands: Collection[str]) -> UserFacingError:
    compact = next((name for name in _COMPACT_COMMANDS if name in commands), None)
    if compact is None:
        return UserFacingError(Phrase.CONTEXT_FULL)
    return UserFacingError(Phrase.CONTEXT_FULL_COMPACT, command=code(f"!{agent}:{compact}"))
