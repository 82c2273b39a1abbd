"""The turns of one platform: one at a time, in order, for each thread and agent."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.approvals.pending import OWNER, PendingApprovals
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase
from sidekicks_bridge.relay.post import Post
from sidekicks_bridge.rooms.connection import PlatformConnection, UserAccess
from sidekicks_bridge.routing.mentions import handovers, is_agent_command
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.prompt_run import TurnOutcome
from sidekicks_bridge.turns.reply_writer import owner_of
from sidekicks_bridge.turns.turn import Turn

_SETTLE = 0.3
"""Between turns that follow at once, so that late text from the first does not land in the second."""


@dataclass(slots=True)
class _Line:
    turns: list[Turn] = field(default_factory=list)
    steering: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))


class TurnQueue:
    def __init__(self, chat: PlatformConnection, services: Services, tasks: TaskGroup) -> None:
        self.desk = PendingApprovals(chat, services)
        self._chat = chat
        self._services = services
        self._tasks = tasks
        self._lines: dict[Thread, dict[str, _Line]] = {}
        self._draining = False

    def __iter__(self) -> Iterator[Turn]:
        """The open turns."""
        return iter([turn for thread in self._lines for turn in self.open_in(thread)])

    def open_in(self, thread: Thread) -> list[Turn]:
        return [turn for line in self._lines.get(thread, {}).values() for turn in line.turns if turn.open]

    def add(self, row: TurnRow, *, may_steer: bool = False) -> None:
        self._services.store.turns.add(row)
        turn = self._turn(row)
        line = self._enqueue(turn)
        if may_steer and not is_agent_command(row.prompt) and len([t for t in line.turns if t.open]) > 1:
            self._tasks.start_soon(self._steer_or_wait, line, turn)
        else:
            self._tell_places(line)

    def reconsider(self) -> None:
        """After anything that may have taken access away."""
        for turn in self:
            turn.clearance.doubt()
            self._tasks.start_soon(self._vet, turn)

    def recover(self) -> None:
        """Queued turns run. One that may have reached the agent, and had effects, is never run again by itself."""
        say, store = self._services.say, self._services.store
        with store.transaction():
            left_open = self._chat.relay.recover()
            replies = {post.draft.owner: post for post in left_open if post.draft.owner != OWNER}
            for post in left_open:
                if post.draft.owner == OWNER:
                    post.close(say(Phrase.EXPIRED))
            for row in store.turns.unfinished():
                if row.thread.platform != self._chat.name:
                    continue
                turn = self._turn(row, replies.pop(owner_of(row), None))
                if row.state == "running":
                    turn.finish(TurnOutcome("interrupted", say(Phrase.INTERRUPTED)))
                else:
                    self._enqueue(turn)

    async def drain(self, timeout: float) -> None:
        """Let running turns finish, and interrupt those that do not. Queued ones are kept for the next start."""
        self._draining = True
        for turn in self:
            if turn.row.state == "queued":
                turn.suspend()
        await self._until_none_runs(timeout)
        for turn in self:
            if turn.row.state == "running":
                turn.stop(TurnOutcome("interrupted", self._services.say(Phrase.INTERRUPTED)), patient=False)
        await self._until_none_runs(2)

    async def _vet(self, turn: Turn) -> None:
        with structlog.contextvars.bound_contextvars(turn=turn.row.id):
            await turn.vet()
        if not turn.open and (line := self._lines.get(turn.row.thread, {}).get(turn.row.agent)):
            self._tell_places(line)

    async def _until_none_runs(self, timeout: float) -> None:
        with anyio.move_on_after(timeout):
            while any(turn.row.state == "running" for turn in self):  # noqa: ASYNC110
                await anyio.sleep(0.02)

    def _turn(self, row: TurnRow, post: Post | None = None) -> Turn:
        return Turn(row, self._chat, self._services, self.desk, self._hand_over, post)

    def _enqueue(self, turn: Turn) -> _Line:
        lines = self._lines.setdefault(turn.row.thread, {})
        if turn.row.agent not in lines:
            lines[turn.row.agent] = _Line()
            self._tasks.start_soon(self._work, turn.row.thread, turn.row.agent)
        lines[turn.row.agent].turns.append(turn)
        return lines[turn.row.agent]

    async def _work(self, thread: Thread, agent: str) -> None:
        line = self._lines[thread][agent]
        while line.turns and not self._draining:
            async with line.steering:
                turn = line.turns[0]
            if turn.open:
                self._tell_places(line)
                with structlog.contextvars.bound_contextvars(turn=turn.row.id):
                    await turn.run()
            del line.turns[0]
            if line.turns and line.turns[0].open:
                await anyio.sleep(_SETTLE)
        del self._lines[thread][agent]
        if not self._lines[thread]:
            del self._lines[thread]

    async def _steer_or_wait(self, line: _Line, turn: Turn) -> None:
        """Only the requester steers their turn, and never past a message that waits."""
        async with line.steering:
            running, following, *_ = [*(other for other in line.turns if other.open), turn, turn]
            theirs = following is turn and running.row.requester == turn.row.requester
            if theirs and running.dialogue and running.dialogue.steerable:
                with structlog.contextvars.bound_contextvars(turn=turn.row.id):
                    await turn.steer_into(running.dialogue)
        self._tell_places(line)

    def _tell_places(self, line: _Line) -> None:
        waiting = [turn for turn in line.turns if turn.open][1:]
        for place, turn in enumerate(waiting, 1):
            if turn.row.state == "queued":
                turn.tell_queued(place)

    def _hand_over(self, row: TurnRow, entry: int, reply: str, access: UserAccess) -> bool:
        """With the requester's rights, and at most `maxHandoffs` times for one of their turns."""
        services, chain, went_on = self._services, row.chain or row.id, False
        limit = services.config.bridge.max_handoffs
        others = access.agents.keys() - {row.agent}
        for agent, request in handovers(reply, others).items() if limit and others else ():
            if services.store.turns.handovers(chain) >= limit:
                told = services.say(Phrase.HANDOFF_LIMIT, agent=code(f"@{agent}"), limit=limit)
                self._chat.relay.say(row.thread, told, turn=row.id)
                break
            services.audit(row.requester, "handed over", row.thread, agent, f"by {row.agent}")
            services.store.threads.set_partner(row.thread, agent, services.store.threads.state(row.thread).partner)
            self.add(
                replace(
                    row,
                    agent=agent,
                    entry=entry,
                    prompt=request,
                    handed_by=row.agent,
                    chain=chain,
                    at=time.time(),
                    state="queued",
                )
            )
            went_on = True
        return went_on
