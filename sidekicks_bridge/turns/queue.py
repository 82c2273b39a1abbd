"""Holds the open turns of one platform, and runs each session's turns one at a time, in order."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Author
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.errors import first_of
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.phrases import ControlPhrase
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.mentions import is_agent_command
from sidekicks_bridge.store.evidence import CallRecord
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import BACKGROUND, TurnRow
from sidekicks_bridge.turns.background import BackgroundWork
from sidekicks_bridge.turns.call_log import CallLogWriter
from sidekicks_bridge.turns.events import QueuedInThread, TurnOutcome, TurnPhase
from sidekicks_bridge.turns.handoff import HandoffPlanner
from sidekicks_bridge.turns.metrics import TurnMetrics
from sidekicks_bridge.turns.reply_writer import ReplyWriter
from sidekicks_bridge.turns.runner import TurnRunner
from sidekicks_bridge.turns.status_line import show_status
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.turns.typing_notice import show_typing
from sidekicks_bridge.workspace.turn_changes import ChangeCount

_PAUSE_BETWEEN_TURNS = 0.3
"""So that late text from one turn does not land in the next."""
_NOTIFY_AFTER = 30.0
"""The requester of a turn that took longer is pinged when it ends."""
_INTERRUPT_TIMEOUT = 2.0


@dataclass(frozen=True, slots=True)
class FinishedTurn:
    """What a turn came to."""

    row: TurnRow
    outcome: TurnOutcome
    reply: str
    """All that the agent said, masked."""
    changes: ChangeCount
    check: CallRecord | None
    """The last run of `check` in this turn, after any attempts to fix it."""


TurnEndListener = Callable[[FinishedTurn], None]
"""Called inside the transaction that stores a turn's outcome."""


@dataclass(slots=True)
class _SessionQueue:
    """One session's turns, the running one first."""

    turns: list[Turn] = field(default_factory=list)
    steering: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))

    @property
    def open_turns(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.is_open]

    def tell_places(self) -> None:
        for place, turn in enumerate(self.open_turns[1:], 1):
            if turn.phase is TurnPhase.QUEUED:
                turn.emit(QueuedInThread(place))


class TurnQueue:
    """The one way to start a turn, and the one place where a turn ends. Iterating gives the open turns."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        runner: TurnRunner,
        handoffs: HandoffPlanner,
        background: BackgroundWork,
        end_listeners: Sequence[TurnEndListener],
        audit: AuditRecorder,
        adapter: ChatAdapter,
        relay: Relay,
        say: Translator,
        mask: Masker,
        tasks: TaskGroup,
    ) -> None:
        self._config = config
        self._store = store
        self._runner = runner
        self._handoffs = handoffs
        self._background = background
        self._end_listeners = end_listeners
        self._audit = audit
        self._adapter = adapter
        self._relay = relay
        self._say = say
        self._mask = mask
        self._tasks = tasks
        self._queues: dict[Thread, dict[str, _SessionQueue]] = {}
        self._replies: dict[Turn, ReplyWriter] = {}
        self._draining = False
        self._turn_ended = anyio.Event()

    def __iter__(self) -> Iterator[Turn]:
        return iter(list(self._replies))

    def open_in(self, thread: Thread) -> list[Turn]:
        return [turn for queue in self._queues.get(thread, {}).values() for turn in queue.open_turns]

    def add(self, row: TurnRow, *, may_steer: bool = False) -> None:
        """Store and queue a turn. With `may_steer` it may join its requester's running turn instead."""
        self._store.turns.add(row)
        turn = self._new_turn(row)
        queue = self._enqueue(turn)
        if self._draining:
            turn.move_to(TurnPhase.SUSPENDED)
        elif may_steer and not is_agent_command(row.prompt) and len(queue.open_turns) > 1:
            self._tasks.start_soon(self._steer_or_wait, queue, turn)
        else:
            queue.tell_places()

    def continue_after(self, earlier: TurnRow, origin: str, prompt: str) -> TurnRow:
        """Queue a turn of the bridge's own making, with the requester and the agent of an earlier one."""
        with self._store.transaction():
            entry = self._store.transcript.mark_turn(earlier.thread)
            row = replace(
                earlier, entry=entry, prompt=prompt, origin=origin, handed_by=None, state="queued", at=time.time()
            )
            self.add(row)
        return row

    async def run(self) -> None:
        """Give a turn to each agent that goes on by itself."""
        async for earlier in self._background.turns_wanted():
            self.continue_after(replace(earlier, chain=earlier.chain or earlier.id), BACKGROUND, "")

    def stop_background_work(self, thread: Thread, agents: Collection[str]) -> list[str]:
        """End what these agents still do after their turns, and return those that did anything."""
        return self._background.stop(thread, agents)

    def stop(self, turn: Turn, outcome: TurnOutcome) -> None:
        """End a turn that has not reached the agent, or ask the agent to end one that has."""
        if turn.is_before_agent:
            self._end(turn, outcome)
        else:
            self._runner.stop(turn, outcome)

    def stop_posting(self, thread: Thread, is_meant: Callable[[PostDraft], bool]) -> bool:
        """End the posting of long replies, whether or not their turns have ended. Return whether there are any."""
        return self._relay.cut_short(thread, is_meant)

    def recheck_access(self) -> None:
        """Check every open turn's requester again."""
        for turn in self:
            self._tasks.start_soon(self._recheck_access, turn)

    def recover(self, platform: str) -> None:
        """Queue the turns that an earlier run left waiting. One that may have reached its agent is not run again."""
        for row in self._store.turns.unfinished():
            if row.thread.platform != platform:
                continue
            turn = self._new_turn(row)
            if turn.is_before_agent:
                self._enqueue(turn)
            else:
                self._end(turn, TurnOutcome("interrupted", self._say(Phrase.INTERRUPTED)))

    async def drain(self, timeout: float, hurry: anyio.Event) -> None:
        """Let running turns finish, and interrupt those that do not. Waiting ones are kept for the next start."""
        self._draining = True
        for turn in self:
            if turn.is_before_agent:
                turn.move_to(TurnPhase.SUSPENDED)
        with anyio.move_on_after(timeout):
            await first_of(self._until_none_runs, hurry.wait)
        for turn in self:
            if not turn.is_before_agent:
                self._runner.stop(turn, TurnOutcome("interrupted", self._say(Phrase.INTERRUPTED)), shutting_down=True)
        with anyio.move_on_after(_INTERRUPT_TIMEOUT):
            await self._until_none_runs()
        self._background.end_all()

    async def _until_none_runs(self) -> None:
        while not all(turn.is_before_agent for turn in self):
            await self._turn_ended.wait()

    def _new_turn(self, row: TurnRow) -> Turn:
        agent = self._config.current.agents.get(row.agent)
        author = Author(agent.title, agent.icon, agent.name) if agent else Author(row.agent)
        metrics = TurnMetrics(row)
        reply = ReplyWriter(row, author, self._relay, self._say, self._mask, metrics.text_shown)
        turn = Turn(
            row, self._store.turns, [reply.handle, CallLogWriter(row, self._store, self._audit).handle, metrics.handle]
        )
        self._replies[turn] = reply
        return turn

    def _enqueue(self, turn: Turn) -> _SessionQueue:
        thread, agent = turn.key.thread, turn.key.agent
        queues = self._queues.setdefault(thread, {})
        if agent not in queues:
            queues[agent] = _SessionQueue()
            self._tasks.start_soon(self._work_through, thread, agent)
        queues[agent].turns.append(turn)
        return queues[agent]

    async def _work_through(self, thread: Thread, agent: str) -> None:
        queue = self._queues[thread][agent]
        while queue.turns:
            async with queue.steering:
                turn = queue.turns[0]
            if turn.phase is TurnPhase.QUEUED and not self._draining:
                queue.tell_places()
                await self._run(turn)
            if turn.is_open:
                return  # The bridge is stopping. The queue stays, so that `!stop` still finds its turns.
            del queue.turns[0]
            if queue.turns and queue.turns[0].is_open:
                await anyio.sleep(_PAUSE_BETWEEN_TURNS)
        del self._queues[thread][agent]
        if not self._queues[thread]:
            del self._queues[thread]

    async def _run(self, turn: Turn) -> None:
        reply = self._replies[turn]
        with structlog.contextvars.bound_contextvars(turn=turn.row.id):
            async with anyio.create_task_group() as typing:
                if self._adapter.features.typing:
                    typing.start_soon(show_typing, self._adapter, turn)
                if self._adapter.features.status:
                    typing.start_soon(show_status, self._adapter, turn, reply, self._say(ControlPhrase.STATUS))
                if outcome := await self._runner.run(turn):
                    if outcome.state == "done" and reply.offers_diff and await self._runner.has_remote(turn):
                        reply.offer_pull_request()
                    self._end(turn, outcome)
                typing.cancel_scope.cancel()

    async def _steer_or_wait(self, queue: _SessionQueue, turn: Turn) -> None:
        """Only the requester steers their turn, and never past a message that waits."""
        async with queue.steering:
            open_turns = queue.open_turns
            is_next = open_turns[1:2] == [turn] and turn.phase is TurnPhase.QUEUED
            if is_next and open_turns[0].row.requester == turn.row.requester:
                with structlog.contextvars.bound_contextvars(turn=turn.row.id):
                    if outcome := await self._runner.steer(turn, open_turns[0]):
                        self._end(turn, outcome)
        queue.tell_places()

    async def _recheck_access(self, turn: Turn) -> None:
        with structlog.contextvars.bound_contextvars(turn=turn.row.id):
            if outcome := await self._runner.recheck_access(turn):
                self._end(turn, outcome)
                if queue := self._queues.get(turn.key.thread, {}).get(turn.key.agent):
                    queue.tell_places()

    def _end(self, turn: Turn, outcome: TurnOutcome) -> None:
        """Store the outcome, all that the reply should say, and the turns that it hands over to, together."""
        if not turn.is_open:
            return
        reply = self._replies.pop(turn)
        with self._store.transaction():
            turn.end(outcome)
            handed_over = self._store_reply(turn, outcome, reply.text)
            is_unexpected = turn.row.origin == BACKGROUND and bool(reply.text or outcome.note or reply.summary.line())
            if not (outcome.quiet or handed_over) and (is_unexpected or turn.age > _NOTIFY_AFTER):
                reply.notify_requester()
            self._background.turn_ended(turn)
            for listener in self._end_listeners:
                listener(FinishedTurn(turn.row, outcome, reply.text, reply.summary.changes, reply.summary.last_check))
        self._turn_ended.set()
        self._turn_ended = anyio.Event()

    def _store_reply(self, turn: Turn, outcome: TurnOutcome, text: str) -> bool:
        """Add the reply to the transcript, and queue its handoffs. Return True if another agent goes on."""
        if not text:
            return False
        entry = self._store.transcript.add_reply(turn.row.thread, turn.row.agent, text)
        if outcome != TurnOutcome("done") or turn.stop_request or not turn.access:
            return False
        handed_over = False
        for row in self._handoffs.turns_after(turn.row, text, entry, turn.access.agents):
            self.add(row)
            handed_over = True
        return handed_over
