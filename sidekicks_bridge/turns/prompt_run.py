"""A turn from its prompt to the agent's result: what the agent says and asks, and stopping it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import anyio

from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import CostReport, Json, ModeChange, PermissionRequest, Update
from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError, duration
from sidekicks_bridge.relay.reply import ReplyBuilder
from sidekicks_bridge.sessions.modes import keep_asking
from sidekicks_bridge.store.turns import TurnState
from sidekicks_bridge.supervisor.supervisor import AgentLease
from sidekicks_bridge.turns.access import TurnAccess
from sidekicks_bridge.turns.budgets import CostMeter

_CANCEL_GRACE = 10.0
_STOP_REASONS = {
    "refusal": Phrase.REFUSAL,
    "max_tokens": Phrase.MAX_TOKENS,
    "max_turn_requests": Phrase.MAX_REQUESTS,
    "cancelled": Phrase.CANCELLED,
}


@dataclass(frozen=True, slots=True)
class TurnOutcome:
    state: TurnState
    note: str = ""
    quiet: bool = False
    """The people concerned already know, so nobody is notified."""
    cause: Phrase | None = field(default=None, compare=False)
    """For the log, where the note cannot go: it may quote the agent."""


@dataclass(frozen=True, slots=True)
class Output:
    """Where a turn's updates go. It stays the session's listener afterwards, since text and cost can come late."""

    show: Callable[[Update | None], None]
    meter: CostMeter

    def update(self, update: Update | None) -> None:
        self.meter.report(update) if isinstance(update, CostReport) else self.show(update)

    async def permit(self, request: PermissionRequest) -> str | None:
        return None

    async def elicit(self, request: Json) -> Json:
        return {"action": "cancel"}


class PromptRun:
    def __init__(
        self,
        lease: AgentLease,
        session: AgentSession,
        reply: ReplyBuilder,
        output: Output,
        asker: PermissionHandler,
        clearance: TurnAccess,
        services: Services,
    ) -> None:
        self.lease = lease
        self.session = session
        self.ending: TurnOutcome | None = None
        """Why it is being stopped."""
        self._clearance = clearance
        self._reply = reply
        self._output = output
        self._asker = asker
        self._services = services
        self._say = services.say
        self._heard = anyio.current_time()
        self._news = anyio.Event()
        self._patient = True

    async def run(self, prompt: list[Json]) -> TurnOutcome:
        self.session.listener = self
        failure, reason = None, ""
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._watch, group.cancel_scope)
                try:
                    reason = await self.session.prompt(prompt)
                except (UserFacingError, ConnectionError) as error:
                    failure = error  # Raised below, so that it does not come out wrapped in a group.
                group.cancel_scope.cancel()
        finally:
            self.session.listener = self._output
            self._asker.close()
        if failure and not self.ending:
            raise failure
        return self.ending or self._ending_for(reason)

    @property
    def steerable(self) -> bool:
        """Not past a budget, and not in one of the agent's own commands, whose mode is in doubt."""
        fit = self.lease.client.can_be_steered and not (self.ending or self.session.ran_command)
        return fit and not self._output.meter.is_spent()

    async def steer(self, text: str) -> bool:
        self._asker.forget_grants()
        self._reply.pause()
        if taken := await self.session.steer(text):
            self._output.meter.count_turn()
        return taken

    def stop(self, ending: TurnOutcome, *, patient: bool = True) -> None:
        self.ending, self._patient = self.ending or ending, patient
        self._news.set()
        self._asker.close()

    def update(self, update: Update | None) -> None:
        self._heard = anyio.current_time()
        self._output.update(update)
        if isinstance(update, ModeChange):
            self._news.set()
        if self._reply.overflowed and not self.ending:
            self._fail(Phrase.TOO_LONG)

    async def permit(self, request: PermissionRequest) -> str | None:
        request = replace(request, call=self._reply.tool_call(request.call))
        await self._clearance.settle()
        return await self._asker.permit(request, self._asking)

    async def elicit(self, request: Json) -> Json:
        await self._clearance.settle()
        return await self._asker.elicit(request, self._asking)

    def _fail(self, cause: Phrase, **values: object) -> None:
        self.stop(TurnOutcome("failed", self._say(cause, **values), cause=cause))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        self._reply.pause()
        with self._services.supervisor.paused(self.lease):
            yield
        self._heard = anyio.current_time()
        if self._asker.timed_out:
            self._fail(Phrase.UNANSWERED)

    async def _watch(self, waiting: anyio.CancelScope) -> None:
        """Keeps the agent in a mode that asks, and stops it when told to or when it falls silent."""
        while not self.ending:
            limit = self._services.config.bridge.turn_silence
            with anyio.CancelScope(deadline=self._heard + limit):
                await self._news.wait()
            self._news = anyio.Event()
            if self.lease.ticket.paused:
                self._heard = anyio.current_time()
            elif anyio.current_time() >= self._heard + limit:
                self._fail(Phrase.SILENT, time=duration(limit))
            try:
                if not self.ending:
                    await keep_asking(self.session, self.lease.process.launch)
            except (UserFacingError, ConnectionError):
                self._fail(Phrase.MODE_UNSAFE, mode=code(shorten(self.session.mode or "", 60)))
        await self._cancel(self.ending)
        waiting.cancel()

    async def _cancel(self, ending: TurnOutcome) -> None:
        """Returns only if the agent ignores it. It then loses the session, and is restarted."""
        with anyio.move_on_after(_CANCEL_GRACE if self._patient else 0.5):
            await self.session.cancel()
            await anyio.sleep_forever()
        if self._patient:
            self.ending = replace(ending, note=f"{ending.note}\n\n{self._say(Phrase.IGNORED_CANCEL)}")
            self._services.store.threads.lose_session(self.lease.ticket.agent, self.session.id)
            self.lease.client.sessions.pop(self.session.id, None)
        self._services.supervisor.retire(self.lease)

    def _ending_for(self, reason: str) -> TurnOutcome:
        if reason == "end_turn":
            return TurnOutcome("done")
        phrase = _STOP_REASONS.get(reason, Phrase.OTHER_REASON)
        note = self._say(phrase, reason=code(shorten(self._services.mask(reason), 60)))
        return TurnOutcome("cancelled" if reason == "cancelled" else "done", note)
