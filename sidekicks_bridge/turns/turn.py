"""One turn: from its place in line to the end of its reply."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import anyio
import structlog

from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat.port import ChatError, Unauthorized
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.relay.post import Post
from sidekicks_bridge.rooms.connection import PlatformConnection, UserAccess
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.turns import OPEN, TurnRow
from sidekicks_bridge.supervisor.slots import QueuePosition, WaitReason
from sidekicks_bridge.turns.access import TurnAccess
from sidekicks_bridge.turns.budgets import CostMeter, refuse_if_spent
from sidekicks_bridge.turns.checkouts import make_folder
from sidekicks_bridge.turns.files import pass_out
from sidekicks_bridge.turns.metrics import TurnMetrics
from sidekicks_bridge.turns.preparation import prepare
from sidekicks_bridge.turns.prompt import ThreadContext, write_prompt
from sidekicks_bridge.turns.prompt_run import Output, PromptRun, TurnOutcome
from sidekicks_bridge.turns.reply_writer import ReplyWriter

_NOTIFY_AFTER = 30.0
_LATE_TEXT = 10.0
"""For this long after its end, text still joins the reply's last message."""

_WAITS = {
    WaitReason.SLOT: Phrase.WAIT_SLOT,
    WaitReason.BUSY: Phrase.WAIT_BUSY,
    WaitReason.CHECKOUT: Phrase.WAIT_CHECKOUT,
    WaitReason.BACKOFF: Phrase.WAIT_BACKOFF,
}

HandOver = Callable[[TurnRow, int, str, UserAccess], bool]
"""Given a turn that is done, its reply's entry and text, and the requester's access. True if another agent goes on."""

log = structlog.get_logger()


class Turn:
    def __init__(
        self,
        row: TurnRow,
        chat: PlatformConnection,
        services: Services,
        desk: PendingApprovals,
        hand_over: HandOver,
        post: Post | None = None,
    ) -> None:
        """`post` is what an earlier run had begun to say for this turn."""
        self.row = row
        self.dialogue: PromptRun | None = None
        """While the agent works on it."""
        self.begun = False
        """No other turn of its thread is ahead of it."""
        self.wait: QueuePosition | None = None
        """Its place in the supervisor's line."""
        self.record = TurnMetrics(row)
        self.clearance = TurnAccess(row, chat, services)
        self._chat = chat
        self._services = services
        self._say = services.say
        self._desk = desk
        self._hand_over = hand_over
        self._voice = ReplyWriter(row, chat, services, post, self.record.spoke)
        self._reply = self._voice.reply
        self._scope = anyio.CancelScope()
        self._stopped: TurnOutcome | None = None
        self._notes: list[UserFacingError] = []

    @property
    def open(self) -> bool:
        return self.row.state in OPEN

    @property
    def asking(self) -> bool:
        return bool(self.dialogue and self.dialogue.lease.ticket.paused)

    async def run(self) -> None:
        self.begun = True
        self._reply.status("")  # From now on the pacer keeps a call in reserve for this reply.
        async with anyio.create_task_group() as helpers:
            if self._chat.adapter.features.typing:
                helpers.start_soon(self._show_typing)
            try:
                with self._scope:
                    self.finish(await self._run())
            except UserFacingError as failure:
                self.finish(TurnOutcome("failed", failure.translated(self._say), cause=failure.phrase))
            except Unauthorized:
                pass  # It has not reached the agent, and stays queued while the platform shuts down.
            except StateError:
                raise
            except Exception:
                log.exception("a turn failed inside the bridge")
                self.finish(TurnOutcome("failed", self._say(Phrase.INTERNAL), cause=Phrase.INTERNAL))
            helpers.cancel_scope.cancel()

    async def steer_into(self, dialogue: PromptRun) -> None:
        """Pass this message to a turn under way. If the agent does not take it, it stays queued."""
        if self.row.state != "queued":
            return
        self._services.store.turns.set_state(self.row, "running")
        try:
            taken = await dialogue.steer(self._services.mask(write_prompt(self.row, ThreadContext())))
        except (UserFacingError, ConnectionError):
            self.finish(TurnOutcome("interrupted", self._say(Phrase.MAYBE_STEERED), quiet=True))
            return
        if taken or self._stopped:
            self.finish(self._stopped or TurnOutcome("steered", self._say(Phrase.STEERED), quiet=True))
        else:
            self._services.store.turns.set_state(self.row, "queued")

    def tell_queued(self, place: int) -> None:
        self._reply.status(self._say(Phrase.WAIT_THREAD, place=place))

    def stop(self, ending: TurnOutcome, *, patient: bool = True) -> None:
        """End a turn that has not reached the agent; ask the agent to end one that has."""
        self._stopped = self._stopped or ending
        if self.dialogue:
            self.dialogue.stop(ending, patient=patient)
        elif self.row.state == "queued":
            self.suspend()
            self.finish(ending)

    def suspend(self) -> None:
        """Leave a turn that has not reached the agent for the bridge's next start."""
        self._scope.cancel()

    def finish(self, ending: TurnOutcome) -> None:
        """The turn's state, all that its reply should say, and any turn that it hands over to are stored together."""
        if not self.open:
            return
        row, store = self.row, self._services.store
        with store.transaction():
            store.turns.set_state(row, ending.state)
            self._reply.finish(ending.note, *(note.translated(self._say) for note in self._notes))
            goes_on = False
            if text := self._reply.text:
                entry = store.transcript.add_reply(row.thread, row.agent, text)
                if ending == TurnOutcome("done") and (access := self.clearance.access) and not self._stopped:
                    goes_on = self._hand_over(row, entry, text, access)
            if not (ending.quiet or goes_on) and self.record.age > _NOTIFY_AFTER:
                finished = self._say(Phrase.FINISHED, agent=plain(self._voice.author.title))
                self._chat.relay.notify(row.thread, finished, row.requester, row.id)  # Edits notify nobody.
        asyncio.get_running_loop().call_later(_LATE_TEXT, self._reply.forget)
        self.record.ended(ending)

    async def vet(self) -> None:
        """After a doubt. A turn that has not reached the agent ends if its requester no longer does."""
        await self.clearance.settle()
        access = self.clearance.access
        if self.row.state == "queued" and access and self.row.agent not in access.agents:
            self.stop(TurnOutcome("failed", self._say(Phrase.NO_LONGER_ALLOWED), cause=Phrase.NO_LONGER_ALLOWED))

    async def _run(self) -> TurnOutcome:
        row, services = self.row, self._services
        channel = await self.clearance.admit()
        agent = services.config.agents[row.agent]
        cwd = await make_folder(
            row.thread, agent, channel, services, lambda: self._reply.status(self._say(Phrase.PREPARING))
        )
        async with services.supervisor.lease(row.agent, cwd, self._tell_place) as lease:
            await self.clearance.admit()
            ready = await prepare(row, lease, cwd, channel, self._chat, services)
            await anyio.lowlevel.checkpoint_if_cancelled()
            refuse_if_spent(row, channel, services)  # With no wait before it is counted, so that two cannot slip by.
            meter = CostMeter(services, row, channel, ready.session, ready.stored.cost, lease.client.version)
            with services.store.transaction():
                services.store.turns.set_state(row, "running")
                services.store.threads.set_session(row.thread, row.agent, ready.stored)
                meter.count_turn()
            self._notes += ready.notes
            self._reply.move_down(self._chat.relay.is_last)
            self._reply.status("")
            asker = PermissionHandler(row, agent, cwd, self._desk, services)
            output = Output(self._voice.show, meter)
            self.dialogue = PromptRun(lease, ready.session, self._reply, output, asker, self.clearance, services)
            self.clearance.guard(agent, asker)
            self.record.prompted()
            try:
                ending = await self.dialogue.run(ready.prompt)
            finally:
                self.dialogue = None
            if lease.client.commands:
                services.offers.note(row.agent, replace(services.offers.of(row.agent), commands=lease.client.commands))
            self._notes += await pass_out(ready.exchange, self._voice.upload)
            return ending

    def _tell_place(self, wait: QueuePosition | None) -> None:
        self.wait = wait
        self._reply.status(self._say(_WAITS[wait.reason], place=wait.place) if wait else "")

    async def _show_typing(self) -> None:
        """Not at once: the call would compete with the first words, which often need no announcing."""
        await anyio.sleep(0.3)
        try:
            while True:
                with suppress(ChatError):
                    await self._chat.adapter.typing(self.row.thread, not self.asking)
                await anyio.sleep(1)
        finally:
            with anyio.move_on_after(1, shield=True), suppress(ChatError):
                await self._chat.adapter.typing(self.row.thread, False)
