"""The turns of one platform: one at a time, in order, for each thread and agent."""

from collections.abc import Iterator

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.conversation.approvals import OWNER, Approvals
from sidekicks_bridge.conversation.chat import Chat
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.conversation.turn import Ending, Turn, owner_of
from sidekicks_bridge.language import Say
from sidekicks_bridge.relay.post import Post
from sidekicks_bridge.store.turns import TurnRow

_SETTLE = 0.3
"""Between turns that follow at once, so that late text from the first does not land in the second."""


class TurnQueue:
    def __init__(self, chat: Chat, services: Services, tasks: TaskGroup) -> None:
        self.approvals = Approvals(services)
        self._chat = chat
        self._services = services
        self._tasks = tasks
        self._lines: dict[tuple[Thread, str], list[Turn]] = {}
        self._draining = False

    def __iter__(self) -> Iterator[Turn]:
        """The open turns."""
        return iter([turn for line in self._lines.values() for turn in line if turn.open])

    def open_in(self, thread: Thread) -> list[Turn]:
        lines = (self._lines.get((thread, agent), ()) for agent in self._services.config.agents)
        return [turn for line in lines for turn in line if turn.open]

    def add(self, row: TurnRow) -> None:
        self._services.store.turns.add(row)
        self._enqueue(self._turn(row))

    def recover(self) -> None:
        """Queued turns run. One that may have reached the agent, and had effects, is never run again by itself."""
        say, store = self._services.say, self._services.store
        with store.transaction():
            left_open = self._chat.relay.recover()
            replies = {post.draft.owner: post for post in left_open if post.draft.owner != OWNER}
            for row in store.turns.unfinished():
                if row.thread.platform != self._chat.name:
                    continue
                turn = self._turn(row, replies.pop(owner_of(row), None))
                if row.state == "running":
                    turn.finish(Ending("interrupted", say(Say.INTERRUPTED)))
                else:
                    self._enqueue(turn)
            for post in left_open:
                if post.draft.owner == OWNER:
                    post.close(say(Say.EXPIRED))

    async def drain(self, timeout: float) -> None:
        """Let running turns finish, and interrupt those that do not. Queued ones are kept for the next start."""
        self._draining = True
        for turn in self:
            if turn.row.state == "queued":
                turn.suspend()
        await self._until_none_runs(timeout)
        for turn in self:
            if turn.row.state == "running":
                turn.stop(Ending("interrupted", self._services.say(Say.INTERRUPTED)), patient=False)
        await self._until_none_runs(2)

    async def _until_none_runs(self, timeout: float) -> None:
        with anyio.move_on_after(timeout):
            while any(turn.row.state == "running" for turn in self):  # noqa: ASYNC110
                await anyio.sleep(0.02)

    def _turn(self, row: TurnRow, post: Post | None = None) -> Turn:
        return Turn(row, self._chat, self._services, self.approvals, post)

    def _enqueue(self, turn: Turn) -> None:
        key = (turn.row.thread, turn.row.agent)
        if key not in self._lines:
            self._tasks.start_soon(self._work, key)
        self._lines.setdefault(key, []).append(turn)

    async def _work(self, key: tuple[Thread, str]) -> None:
        line = self._lines[key]
        while line and not self._draining:
            turn = line[0]
            if turn.open:
                with structlog.contextvars.bound_contextvars(turn=turn.row.id):
                    await turn.run(lambda: {waiting.row.entry for waiting in line})
            del line[0]
            if line and line[0].open:
                await anyio.sleep(_SETTLE)
        del self._lines[key]
