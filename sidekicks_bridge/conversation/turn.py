"""One turn: from its place in line to the end of its reply."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import anyio
import structlog

from sidekicks_bridge.agents.session import Session
from sidekicks_bridge.agents.updates import PermissionRequest, Update
from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.chat.outgoing import Author, Button
from sidekicks_bridge.chat.port import ChatError, Unauthorized
from sidekicks_bridge.conversation.approvals import Approvals
from sidekicks_bridge.conversation.chat import Chat
from sidekicks_bridge.conversation.context import gather
from sidekicks_bridge.conversation.prompts import write_prompt
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.conversation.sessions import open_session
from sidekicks_bridge.language import Explained, Say, duration
from sidekicks_bridge.relay.post import Draft, Post
from sidekicks_bridge.relay.reply import Reply
from sidekicks_bridge.routing.commands import Command, Verb
from sidekicks_bridge.store.database import StateError
from sidekicks_bridge.store.turns import OPEN, State, TurnRow
from sidekicks_bridge.supervisor.slots import Reason, Wait
from sidekicks_bridge.supervisor.supervisor import Lease

_CANCEL_GRACE = 10.0
_NOTIFY_AFTER = 30.0
_LATE_TEXT = 10.0
"""For this long after its end, text still joins the reply's last message."""

_WAITS = {
    Reason.SLOT: Say.WAIT_SLOT,
    Reason.BUSY: Say.WAIT_BUSY,
    Reason.CHECKOUT: Say.WAIT_CHECKOUT,
    Reason.BACKOFF: Say.WAIT_BACKOFF,
}
_STOP_REASONS = {
    "refusal": Say.REFUSAL,
    "max_tokens": Say.MAX_TOKENS,
    "max_turn_requests": Say.MAX_REQUESTS,
    "cancelled": Say.CANCELLED,
}

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Ending:
    state: State
    note: str = ""
    quiet: bool = False
    """The people concerned already know, so nobody is notified."""


def owner_of(row: TurnRow) -> str:
    return f"turn {row.id}"


class Turn:
    def __init__(
        self, row: TurnRow, chat: Chat, services: Services, approvals: Approvals, post: Post | None = None
    ) -> None:
        """`post` is what an earlier run had begun to say for this turn."""
        self.row = row
        self._chat = chat
        self._services = services
        self._say = services.say
        self._approvals = approvals
        agent = services.config.agents.get(row.agent)
        self._author = author = Author(agent.title, agent.icon) if agent else Author(row.agent)
        stop = Button(self._say(Say.STOP), Command(Verb.STOP, token=str(row.id)).as_value())
        draft = partial(Draft, row.thread, owner_of(row), row.agent, author, buttons=(stop,))
        announce = not chat.adapter.features.typing
        self._reply = Reply(post, lambda: chat.relay.open(draft()), self._say, services.mask, announce=announce)
        self._began = self._heard = anyio.current_time()
        self._lease: Lease | None = None
        self._scope = anyio.CancelScope()
        self._stopping = anyio.Event()
        self._ending: Ending | None = None
        self._patient = True
        self._notes: list[str] = []

    @property
    def open(self) -> bool:
        return self.row.state in OPEN

    async def run(self, prompts: Callable[[], Collection[int]]) -> None:
        """`prompts` gives the transcript entries that are, or wait to be, turns of this session."""
        self._reply.status("")  # From now on the pacer keeps a call in reserve for this reply.
        async with anyio.create_task_group() as helpers:
            if self._chat.adapter.features.typing:
                helpers.start_soon(self._show_typing)
            try:
                with self._scope:
                    self.finish(await self._run(prompts))
            except Explained as failure:
                self.finish(self._ending or Ending("failed", failure.told_in(self._say)))
            except Unauthorized:
                pass  # It has not reached the agent, and stays queued while the platform shuts down.
            except StateError:
                raise
            except Exception:
                log.exception("a turn failed inside the bridge")
                self.finish(Ending("failed", self._say(Say.INTERNAL)))
            helpers.cancel_scope.cancel()

    def stop(self, ending: Ending, *, patient: bool = True) -> None:
        """End a turn that has not reached the agent; ask the agent to end one that has."""
        if self.row.state == "queued":
            self.suspend()
            self.finish(ending)
        elif self.open:
            self._ending, self._patient = self._ending or ending, patient
            self._stopping.set()
            self._approvals.expire(self.row)

    def suspend(self) -> None:
        """Leave a turn that has not reached the agent for the bridge's next start."""
        self._scope.cancel()

    def finish(self, ending: Ending) -> None:
        """The turn's state and all that its reply should say are stored together."""
        if not self.open:
            return
        row, store = self.row, self._services.store
        with store.transaction():
            store.turns.set_state(row, ending.state)
            if text := self._reply.text:
                store.transcript.add_reply(row.thread, row.agent, text)
            self._approvals.expire(row)
            self._reply.finish(ending.note, *self._notes)
            if not ending.quiet and anyio.current_time() - self._began > _NOTIFY_AFTER:  # Edits notify nobody.
                finished = self._say(Say.FINISHED, agent=plain(self._author.title))
                self._chat.relay.notify(row.thread, finished, row.requester)
        asyncio.get_running_loop().call_later(_LATE_TEXT, self._reply.forget)
        log.info("turn ended", turn=row.id, agent=row.agent, state=ending.state)

    def update(self, update: Update | None) -> None:
        self._heard = anyio.current_time()
        self._reply.update(update)
        if self._reply.overflowed and not self._ending:
            self.stop(Ending("failed", self._say(Say.TOO_LONG)))

    async def permit(self, request: PermissionRequest) -> str | None:
        if self._ending or not self._lease:
            return None
        asked = replace(request, call=self._reply.tool_call(request.call))
        self._reply.pause()
        with self._services.supervisor.paused(self._lease):
            decision = await self._approvals.ask(self.row, asked, self._chat.relay)
        self._heard = anyio.current_time()
        if decision.timed_out:
            self.stop(Ending("cancelled", self._say(Say.UNANSWERED)))
        return decision.option

    async def _run(self, prompts: Callable[[], Collection[int]]) -> Ending:
        row, chat, store = self.row, self._chat, self._services.store
        if not await chat.admits(row.requester) or row.agent not in await chat.rooms.agents(
            row.thread.room, row.requester
        ):
            raise Explained(Say.NO_LONGER_ALLOWED)
        async with self._services.supervisor.lease(row.agent, self._tell_place) as lease:
            opened = await open_session(row, lease.client, store.threads)
            if mode := lease.process.launch.ask_mode:
                await opened.session.ensure_mode(mode)
            context, seen = await gather(row, opened.seen, prompts(), chat, store)
            await anyio.lowlevel.checkpoint_if_cancelled()
            if opened.replaces_lost:
                self._notes.append(self._say(Say.SESSION_LOST))
            with store.transaction():
                store.turns.set_state(row, "running")
                store.threads.set_session(row.thread, row.agent, opened.session.id, seen)
            prompt = write_prompt(context, row.requester_name, row.requester, row.prompt)
            return await self._converse(lease, opened.session, self._services.mask(prompt))

    async def _converse(self, lease: Lease, session: Session, prompt: str) -> Ending:
        self._lease, session.listener = lease, self
        failure = None
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._stop_when_asked, lease, session, group.cancel_scope)
                try:
                    reason = await session.prompt([prompt])
                except (Explained, ConnectionError) as error:
                    failure = error  # Raised below, so that it does not come out wrapped in a group.
                group.cancel_scope.cancel()
        finally:
            self._lease, session.listener = None, _AfterTheTurn(self._reply)
        if failure:
            raise failure
        return self._ending or self._ending_for(reason)

    async def _stop_when_asked(self, lease: Lease, session: Session, waiting: anyio.CancelScope) -> None:
        """Also when the agent falls silent. One that ignores the cancel loses the session, and is restarted."""
        limit = self._services.config.bridge.turn_silence
        self._heard = anyio.current_time()
        while not self._stopping.is_set():
            with anyio.CancelScope(deadline=self._heard + limit):
                await self._stopping.wait()
            if lease.ticket.paused:
                self._heard = anyio.current_time()
            elif anyio.current_time() >= self._heard + limit:
                self.stop(Ending("failed", self._say(Say.SILENT, time=duration(limit))))
        with anyio.move_on_after(_CANCEL_GRACE if self._patient else 0.5):
            await session.cancel()
            await anyio.sleep_forever()
        if self._patient:
            self._notes.append(self._say(Say.IGNORED_CANCEL))
            self._services.store.threads.lose_session(self.row.agent, session.id)
            lease.client.sessions.pop(session.id, None)
        self._services.supervisor.retire(lease)
        waiting.cancel()

    def _ending_for(self, reason: str) -> Ending:
        if reason == "end_turn":
            return Ending("done")
        phrase = _STOP_REASONS.get(reason, Say.OTHER_REASON)
        note = self._say(phrase, reason=code(shorten(self._services.mask(reason), 60)))
        return Ending("cancelled" if reason == "cancelled" else "done", note)

    def _tell_place(self, wait: Wait | None) -> None:
        self._reply.status(self._say(_WAITS[wait.reason], place=wait.place) if wait else "")

    async def _show_typing(self) -> None:
        """Not at once: the call would compete with the first words, which often need no announcing."""
        await anyio.sleep(0.3)
        try:
            while True:
                asking = self._lease is not None and self._lease.ticket.paused
                with suppress(ChatError):
                    await self._chat.adapter.typing(self.row.thread, not asking)
                await anyio.sleep(1)
        finally:
            with anyio.move_on_after(1, shield=True), suppress(ChatError):
                await self._chat.adapter.typing(self.row.thread, False)


@dataclass(frozen=True, slots=True)
class _AfterTheTurn:
    """Text that follows the prompt's result is still its turn's. Nobody is there to allow a tool."""

    reply: Reply

    def update(self, update: Update | None) -> None:
        self.reply.update(update)

    async def permit(self, request: PermissionRequest) -> str | None:
        return None
