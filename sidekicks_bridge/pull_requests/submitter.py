"""Carries out `!pr`, whether a person typed it or an agent proposed it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple
from uuid import uuid4

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.pull_requests.approval import CommandSender, SubmissionApproval
from sidekicks_bridge.pull_requests.error_isolation import explaining_failures
from sidekicks_bridge.pull_requests.history import WorkHistory
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.pushing import SubmissionPusher
from sidekicks_bridge.pull_requests.submission import SubmissionPreparer, TurnCameBetween
from sidekicks_bridge.pull_requests.thread_locks import PullRequestLocks
from sidekicks_bridge.pull_requests.watcher import PullRequestWatcher
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow

_UNDER_WAY = "!pr "
"""The start of the key under which a command is noted until it has its answer."""


class PullRequestSubmitter:
    """Waits for the thread's turns, prepares its work, gets the approval, and pushes."""

    def __init__(
        self,
        store: Store,
        access: AccessControl,
        threads: PullRequestLocks,
        preparer: SubmissionPreparer,
        approval: SubmissionApproval,
        pusher: SubmissionPusher,
        watcher: PullRequestWatcher,
        relay: Relay,
        say: Translator,
        tasks: TaskGroup,
    ) -> None:
        self._store = store
        self._access = access
        self._threads = threads
        self._preparer = preparer
        self._approval = approval
        self._pusher = pusher
        self._watcher = watcher
        self._relay = relay
        self._say = say
        self._tasks = tasks

    def request(self, thread: Thread, channels: Mapping[str, str], title: str, sender: CommandSender) -> str | None:
        """Begin a person's `!pr`, for the work of one of these agents. Return what to tell them meanwhile."""
        key = _UNDER_WAY + uuid4().hex
        self._store.values.set(thread.platform, key, json.dumps(astuple(thread)))
        self._tasks.start_soon(self._carry_out, key, thread, channels, title, sender)
        return None if self._threads.is_idle(thread) else self._say(PullRequestPhrase.AFTER_TURN)

    async def propose(self, turn: TurnRow) -> None:
        """Put an agent's proposal to the thread, once its check and any fixes are done."""
        thread = turn.thread
        with explaining_failures(thread, self._relay, self._say):
            await self._threads.until_idle(thread)
            access = await self._access.in_room(turn.requester, thread.room, direct=turn.direct)
            if turn.agent in access.agents:
                await self._submit_when_idle(thread, access.agents, "", None)

    def recover(self, platform: str) -> None:
        """Tell the threads whose `!pr` an earlier run did not finish."""
        for thread in dict.fromkeys(self._store.values.take(platform, _UNDER_WAY).values()):
            self._relay.say(Thread(*json.loads(thread)), self._say(PullRequestPhrase.INTERRUPTED))

    async def _carry_out(
        self, key: str, thread: Thread, channels: Mapping[str, str], title: str, sender: CommandSender
    ) -> None:
        with explaining_failures(thread, self._relay, self._say):
            if not await self._submit_when_idle(thread, channels, title, sender):
                raise UserFacingError(PullRequestPhrase.TURN_UNFINISHED)
        self._store.values.take(thread.platform, key)

    async def _submit_when_idle(
        self, thread: Thread, channels: Mapping[str, str], title: str, sender: CommandSender | None
    ) -> bool:
        """Begin again whenever a turn comes between. Return False if a turn that was waited for did not finish."""
        has_waited = sender is None or not self._threads.is_idle(thread)
        while True:
            await self._threads.until_idle(thread)
            if has_waited and not self._has_finished(thread):
                return False
            with suppress(TurnCameBetween):
                async with self._threads.exclusive(thread) as superseded:
                    await self._submit(thread, channels, title, sender, superseded)
                return True
            has_waited = True

    async def _submit(
        self,
        thread: Thread,
        channels: Mapping[str, str],
        title: str,
        sender: CommandSender | None,
        superseded: anyio.Event,
    ) -> None:
        author = WorkHistory(self._store, thread).author(channels)
        if author is None:
            raise UserFacingError(PullRequestPhrase.NOTHING)
        submission = await self._preparer.prepare(author, channels[author.agent], title)
        if sender is None and (submission is None or submission.is_published):
            return
        if submission is None:
            raise UserFacingError(PullRequestPhrase.NOTHING)
        if await self._approval.is_given(submission, sender, superseded):
            row = submission.row
            row.ci_attempts, row.review_attempts, row.fix_turn = 0, 0, None
            if line := await self._pusher.push(submission, superseded):
                self._relay.say(thread, line)
            self._watcher.watch(row)

    def _has_finished(self, thread: Thread) -> bool:
        last = WorkHistory(self._store, thread).last_turn
        return last is not None and last.state == "done"
