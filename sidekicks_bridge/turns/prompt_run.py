"""A turn's ACP prompts, from their sending to the agent's result: updates, requests, silence and cancellation."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import anyio

from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import (
    CostReport,
    Json,
    MediaChunk,
    ModeChange,
    PermissionRequest,
    TextChunk,
    ToolCall,
    Update,
)
from sidekicks_bridge.approvals.card import RequestCard
from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.approvals.phrases import RequestPhrase
from sidekicks_bridge.approvals.request import RequestDecision
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.language import BasePhrase, Phrase, Translator, UserFacingError, duration
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.reply import MAX_REPLY
from sidekicks_bridge.sessions.modes import keep_asking
from sidekicks_bridge.supervisor.supervisor import AgentLease
from sidekicks_bridge.timing import step_for
from sidekicks_bridge.turns.budgets import CostMeter
from sidekicks_bridge.turns.events import AgentUpdated, ReplyInterrupted, RequestOpened, TurnOutcome, TurnPhase
from sidekicks_bridge.turns.prompt import write_from_bridge
from sidekicks_bridge.turns.session_watcher import SessionWatcher
from sidekicks_bridge.turns.tool_calls import ToolCallTracker
from sidekicks_bridge.turns.turn import Turn

_CANCEL_GRACE = 10.0
_CANCEL_GRACE_AT_SHUTDOWN = 0.5
_QUIET, _QUIET_UNLESS_COST = 3.0, 60.0
"""After how many silent seconds work that had no prompt counts as over."""
_WORK_POLL = 0.2
_TIME_FOR_REJECTION = 0.2
"""If a cancellation comes together with a rejection, goose forgets that it made the call."""
_MEDIA_LENGTH = 50
"""The most characters that stand in the reply for content that is not text."""
_STOP_REASONS = {
    "refusal": Phrase.REFUSAL,
    "max_tokens": Phrase.MAX_TOKENS,
    "max_turn_requests": Phrase.MAX_REQUESTS,
    "cancelled": Phrase.CANCELLED,
}


class PromptRun:
    """Sends a turn's prompts, and is the session's listener while the agent works on one."""

    def __init__(
        self,
        turn: Turn,
        lease: AgentLease,
        session: AgentSession,
        meter: CostMeter,
        permissions: PermissionHandler,
        between_prompts: Callable[[ToolCallTracker], SessionWatcher],
        recheck_access: Callable[[], Awaitable[bool]],
        config: LiveConfig,
        say: Translator,
        mask: Masker,
    ) -> None:
        self.meter = meter
        self.permissions = permissions
        self.abandoned_session = False
        """The agent ignored a cancellation, so the session must never be used again."""
        self.was_heard = False
        """The agent has shown that it works on the prompt."""
        self.has_used_tools = False
        self._turn = turn
        self._lease = lease
        self._session = session
        self._recheck_access = recheck_access
        self._config = config
        self._say = say
        self._mask = mask
        self._between_prompts = between_prompts
        self._calls = ToolCallTracker(mask)
        self._work_has_ended = False
        """The agent's last word was a report of its cost."""
        self._unanswered = 0
        self._stopped = anyio.Event()
        self._reply_length = 0
        self._open_requests = 0
        self._cancel_grace = _CANCEL_GRACE
        self._silent_for = 0.0
        self._heard_at = anyio.current_time()
        self._wake = anyio.Event()

    @property
    def can_be_steered(self) -> bool:
        """Not while it stops, and not during one of the agent's own commands, which may have changed the mode."""
        is_working = self._turn.phase in (TurnPhase.RUNNING, TurnPhase.ASKING)
        return is_working and self._lease.client.can_be_steered and not self._session.ran_command

    async def run(self, prompt: list[Json]) -> TurnOutcome:
        """Run a prompt, and another for each denial that has a reason. With none, follow the agent's own work."""
        self._turn.move_to(TurnPhase.RUNNING)
        stop_reason = await self._run_once(prompt)
        while self.permissions.denials and not self._turn.stop_request:
            reasons, self.permissions.denials = self.permissions.denials, []
            self.permissions.forget_grants()
            stop_reason = await self._run_once(self.from_bridge("\n\n".join(reasons)))
        if not self._turn.stop_request:
            self._turn.move_to(TurnPhase.CHECKING)
        outcome = self._turn.stop_request or self._outcome_for(stop_reason)
        if self.abandoned_session:
            return replace(outcome, note=f"{outcome.note}\n\n{self._say(Phrase.IGNORED_CANCEL)}")
        return outcome

    def from_bridge(self, text: str) -> list[Json]:
        """Return a further prompt for this turn, in the bridge's own name."""
        return [{"type": "text", "text": self._mask(write_from_bridge(self._turn.row, text))}]

    async def until_stopped(self) -> None:
        await self._stopped.wait()

    async def ask(self, card: RequestCard) -> RequestDecision:
        """Put a request to the thread that does not come over ACP."""
        if not await self._recheck_access():
            return RequestDecision("cancelled")
        return await self.permissions.ask(card, self._asking)

    async def _run_once(self, prompt: list[Json]) -> str:
        """Return the stop reason."""
        watcher, self._session.listener = self._session.listener, self
        self._silent_for = 0.0
        has_work = isinstance(watcher, SessionWatcher) and watcher.hand_over(self)
        stop_reason = "end_turn"
        try:
            with ungrouped(UserFacingError, ConnectionError):
                async with anyio.create_task_group() as group:
                    group.start_soon(self._watch, group.cancel_scope, bool(prompt))
                    if prompt:
                        stop_reason = await self._session.prompt(prompt)
                    elif has_work:
                        await self._until_work_ends()
                    group.cancel_scope.cancel()
        except (UserFacingError, ConnectionError):
            if not (self._turn.stop_request or self.permissions.denials):
                raise
        finally:
            self._session.listener = self._between_prompts(self._calls)
            self.permissions.expire()
            for ended in self._calls.end_all():
                self._turn.emit(ended)
        return stop_reason

    async def _until_work_ends(self) -> None:
        """ACP marks no end of work that had no prompt. Claude reports its cost then; any other agent falls quiet."""
        quiet = _QUIET_UNLESS_COST if self._session.has_reported_cost else _QUIET
        while True:
            await anyio.sleep(_WORK_POLL)
            if self._lease.process.failure:
                raise self._lease.process.failure
            is_quiet = anyio.current_time() - self._heard_at > quiet and not self._calls.has_running_call
            if (self._work_has_ended or is_quiet) and not (self._unanswered or self._open_requests):
                return

    async def steer(self, text: str) -> bool:
        """Add a message to the running prompt. Return False if the agent did not take it."""
        self.permissions.forget_grants()
        self._turn.emit(ReplyInterrupted())
        taken = await self._session.steer(text)
        if taken:
            self.meter.count_turn()
        return taken

    def stop(self, outcome: TurnOutcome, *, shutting_down: bool = False) -> None:
        """Cancel the prompt. The turn ends with this outcome, unless it was already being stopped."""
        self._turn.stop_request = self._turn.stop_request or outcome
        if shutting_down:
            self._cancel_grace = _CANCEL_GRACE_AT_SHUTDOWN
        self._turn.move_to(TurnPhase.STOPPING)
        self._wake.set()
        self._stopped.set()
        self.permissions.close()

    def update(self, update: Update | None) -> None:
        self._silent_for, self._heard_at = 0.0, anyio.current_time()
        if isinstance(update, TextChunk | MediaChunk | ToolCall):
            self.was_heard, self._work_has_ended = True, False
        match update:
            case None:
                return
            case CostReport():
                self.meter.report(update)
                self._work_has_ended = True
                return
            case ToolCall():
                if not self._calls.is_current(update):
                    return
                self.has_used_tools = True
                if ended := self._calls.update(update):
                    self._turn.emit(ended)
            case ModeChange():
                self._wake.set()
        self._turn.emit(AgentUpdated(update))
        if isinstance(update, TextChunk | MediaChunk):
            self._count_length(len(update.text) if isinstance(update, TextChunk) else _MEDIA_LENGTH)

    async def permit(self, request: PermissionRequest) -> str | None:
        request = replace(request, call=self._calls.with_details(request.call))
        self._calls.note_decision(request.call, is_allowed=False)  # In case the turn ends while it is open.
        with self._handling_request():
            option = await self.permissions.permit(request, self._asking) if await self._recheck_access() else None
        if any(choice.id == option and choice.kind.startswith("allow") for choice in request.options):
            self._calls.note_decision(request.call, is_allowed=True)
        return option

    async def elicit(self, request: Json) -> Json:
        with self._handling_request():
            if not await self._recheck_access():
                return {"action": "cancel"}
            return await self.permissions.elicit(request, self._asking)

    @contextmanager
    def _handling_request(self) -> Iterator[None]:
        self._unanswered += 1
        self._work_has_ended = False
        try:
            yield
        finally:
            self._unanswered -= 1

    def _count_length(self, length: int) -> None:
        self._reply_length += length
        if self._reply_length > MAX_REPLY:
            self._fail(Phrase.TOO_LONG)

    def _fail(self, cause: BasePhrase, **values: object) -> None:
        if self._turn.phase in (TurnPhase.RUNNING, TurnPhase.ASKING):
            self.stop(TurnOutcome("failed", self._say(cause, **values), cause=cause))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Keep the turn in ASKING, and let other turns work, while a person is waited for."""
        self.was_heard = True
        self._turn.emit(RequestOpened())
        if self._turn.phase is TurnPhase.RUNNING:  # A check can ask for a host, too.
            self._turn.move_to(TurnPhase.ASKING)
        self._open_requests += 1
        try:
            with self._lease.paused():
                yield
        finally:
            self._open_requests -= 1
            self._silent_for, self._heard_at = 0.0, anyio.current_time()
            if self._turn.phase is TurnPhase.ASKING and not self._open_requests:
                self._turn.move_to(TurnPhase.RUNNING)
        if self.permissions.denials:
            self._wake.set()
        if (card := self.permissions.timed_out) and self._session.listener is self:
            self._fail(RequestPhrase.PAUSED if card.subject else Phrase.UNANSWERED)
        self.permissions.timed_out = None

    async def _watch(self, prompt_scope: anyio.CancelScope, has_prompt: bool) -> None:
        """Keep the agent in a mode that asks, and cancel the prompt when told to or when the agent falls silent."""
        is_interrupted = False
        while not self._turn.stop_request:
            limit = self._config.current.bridge.turn_silence
            with anyio.move_on_after(step_for(limit)) as step:
                await self._wake.wait()
            self._wake = anyio.Event()
            if step.cancelled_caught and self._turn.phase is not TurnPhase.ASKING:
                self._silent_for += step_for(limit)
            if self._silent_for > limit:
                self._fail(Phrase.SILENT, time=duration(limit))
            if self.permissions.denials and not is_interrupted:  # So that the agent hears the reason before it goes on.
                is_interrupted = True
                self.permissions.expire()
                await anyio.sleep(_TIME_FOR_REJECTION)
                await self._session.cancel()
                if not has_prompt:
                    prompt_scope.cancel()
            if not self._turn.stop_request:
                await self._restore_asking_mode()
        await (self._cancel() if has_prompt else self._session.cancel())
        prompt_scope.cancel()

    async def _restore_asking_mode(self) -> None:
        try:
            await keep_asking(self._session, self._lease.process.launch)
        except (UserFacingError, ConnectionError):
            self._fail(Phrase.MODE_UNSAFE, mode=code(shorten(self._session.mode or "", 60)))

    async def _cancel(self) -> None:
        """Send the cancellation. This returns only if the agent ignores it, and the agent is then restarted."""
        grace = self._cancel_grace
        with anyio.move_on_after(grace):
            await self._session.cancel()
            await anyio.sleep_forever()
        if self._cancel_grace == _CANCEL_GRACE:
            self.abandoned_session = True
            self._lease.client.sessions.pop(self._session.id, None)
        self._lease.retire()

    def _outcome_for(self, stop_reason: str) -> TurnOutcome:
        if stop_reason == "end_turn":
            return TurnOutcome("done")
        phrase = _STOP_REASONS.get(stop_reason, Phrase.OTHER_REASON)
        note = self._say(phrase, reason=code(shorten(self._mask(stop_reason), 60)))
        return TurnOutcome("cancelled" if stop_reason == "cancelled" else "done", note)
