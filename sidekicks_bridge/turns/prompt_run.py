"""One ACP prompt, from its sending to the agent's result: updates, requests, silence and cancellation."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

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
from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.language import Phrase, Translator, UserFacingError, duration
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.reply import MAX_REPLY
from sidekicks_bridge.sessions.modes import keep_asking
from sidekicks_bridge.supervisor.supervisor import AgentLease
from sidekicks_bridge.timing import step_for
from sidekicks_bridge.turns.budgets import CostMeter
from sidekicks_bridge.turns.events import AgentUpdated, ReplyInterrupted, TurnOutcome, TurnPhase
from sidekicks_bridge.turns.turn import Turn

_CANCEL_GRACE = 10.0
_CANCEL_GRACE_AT_SHUTDOWN = 0.5
_MEDIA_LENGTH = 50
"""The most characters that stand in the reply for content that is not text."""
_STOP_REASONS = {
    "refusal": Phrase.REFUSAL,
    "max_tokens": Phrase.MAX_TOKENS,
    "max_turn_requests": Phrase.MAX_REQUESTS,
    "cancelled": Phrase.CANCELLED,
}


@dataclass(frozen=True, slots=True)
class UpdateForwarder:
    """Passes updates to the turn and cost to the meter. It stays the session's listener, since both can come late."""

    turn: Turn
    meter: CostMeter

    def update(self, update: Update | None) -> None:
        if isinstance(update, CostReport):
            self.meter.report(update)
        elif update is not None:
            self.turn.emit(AgentUpdated(update))

    async def permit(self, request: PermissionRequest) -> str | None:
        return None

    async def elicit(self, request: Json) -> Json:
        return {"action": "cancel"}


class PromptRun:
    """Sends a turn's prompt, and is the session's listener until the agent has answered it."""

    def __init__(
        self,
        turn: Turn,
        lease: AgentLease,
        session: AgentSession,
        meter: CostMeter,
        permissions: PermissionHandler,
        recheck_access: Callable[[], Awaitable[None]],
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
        self._turn = turn
        self._lease = lease
        self._session = session
        self._recheck_access = recheck_access
        self._config = config
        self._say = say
        self._mask = mask
        self._forwarder = UpdateForwarder(turn, meter)
        self._running_calls: dict[str, ToolCall] = {}
        self._reply_length = 0
        self._open_requests = 0
        self._cancel_grace = _CANCEL_GRACE
        self._silent_for = 0.0
        self._wake = anyio.Event()

    @property
    def can_be_steered(self) -> bool:
        """Not while it stops, and not during one of the agent's own commands, which may have changed the mode."""
        is_working = self._turn.phase in (TurnPhase.RUNNING, TurnPhase.ASKING)
        return is_working and self._lease.client.can_be_steered and not self._session.ran_command

    async def run(self, prompt: list[Json]) -> TurnOutcome:
        self._session.listener = self
        stop_reason = ""
        try:
            with ungrouped(UserFacingError, ConnectionError):
                async with anyio.create_task_group() as group:
                    group.start_soon(self._watch, group.cancel_scope)
                    stop_reason = await self._session.prompt(prompt)
                    group.cancel_scope.cancel()
        except (UserFacingError, ConnectionError):
            if not self._turn.stop_request:
                raise
        finally:
            self._session.listener = self._forwarder
            self.permissions.close()
        outcome = self._turn.stop_request or self._outcome_for(stop_reason)
        if self.abandoned_session:
            return replace(outcome, note=f"{outcome.note}\n\n{self._say(Phrase.IGNORED_CANCEL)}")
        return outcome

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
        self.permissions.close()

    def update(self, update: Update | None) -> None:
        self._silent_for = 0.0
        self.was_heard |= isinstance(update, TextChunk | MediaChunk | ToolCall)
        self._forwarder.update(update)
        match update:
            case TextChunk(text):
                self._count_length(len(text))
            case MediaChunk():
                self._count_length(_MEDIA_LENGTH)
            case ToolCall(status="completed" | "failed"):
                self._running_calls.pop(update.id, None)
            case ToolCall():
                self._running_calls[update.id] = self._with_earlier_details(update)
            case ModeChange():
                self._wake.set()

    async def permit(self, request: PermissionRequest) -> str | None:
        request = replace(request, call=self._with_earlier_details(request.call))
        await self._recheck_access()
        return await self.permissions.permit(request, self._asking)

    async def elicit(self, request: Json) -> Json:
        await self._recheck_access()
        return await self.permissions.elicit(request, self._asking)

    def _with_earlier_details(self, call: ToolCall) -> ToolCall:
        """A permission request often only names a call that an earlier update described."""
        earlier = self._running_calls.get(call.id)
        return earlier.merged(call) if earlier else call

    def _count_length(self, length: int) -> None:
        self._reply_length += length
        if self._reply_length > MAX_REPLY:
            self._fail(Phrase.TOO_LONG)

    def _fail(self, cause: Phrase, **values: object) -> None:
        if self._turn.phase in (TurnPhase.RUNNING, TurnPhase.ASKING):
            self.stop(TurnOutcome("failed", self._say(cause, **values), cause=cause))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Keep the turn in ASKING, and let other turns work, while a person is waited for."""
        self.was_heard = True
        self._turn.emit(ReplyInterrupted())
        self._turn.move_to(TurnPhase.ASKING)
        self._open_requests += 1
        try:
            with self._lease.paused():
                yield
        finally:
            self._open_requests -= 1
            self._silent_for = 0.0
            if self._turn.phase is TurnPhase.ASKING and not self._open_requests:
                self._turn.move_to(TurnPhase.RUNNING)
        if self.permissions.timed_out:
            self._fail(Phrase.UNANSWERED)

    async def _watch(self, prompt_scope: anyio.CancelScope) -> None:
        """Keep the agent in a mode that asks, and cancel the prompt when told to or when the agent falls silent."""
        while not self._turn.stop_request:
            limit = self._config.current.bridge.turn_silence
            with anyio.move_on_after(step_for(limit)) as step:
                await self._wake.wait()
            self._wake = anyio.Event()
            if step.cancelled_caught and self._turn.phase is not TurnPhase.ASKING:
                self._silent_for += step_for(limit)
            if self._silent_for > limit:
                self._fail(Phrase.SILENT, time=duration(limit))
            if not self._turn.stop_request:
                await self._restore_asking_mode()
        await self._cancel()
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
