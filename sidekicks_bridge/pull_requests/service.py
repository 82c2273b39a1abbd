"""Builds and runs all that serves one platform's pull requests."""

from anyio.abc import TaskGroup

from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.pull_requests.approval import SubmissionApproval
from sidekicks_bridge.pull_requests.ended_turns import TurnEnding, TurnEndings
from sidekicks_bridge.pull_requests.fixes import FixTurns
from sidekicks_bridge.pull_requests.pushing import SubmissionPusher
from sidekicks_bridge.pull_requests.submission import SubmissionPreparer
from sidekicks_bridge.pull_requests.submitter import PullRequestSubmitter
from sidekicks_bridge.pull_requests.thread_locks import PullRequestLocks
from sidekicks_bridge.pull_requests.watcher import PullRequestWatcher
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces


class PullRequestService:
    """`submitter` takes `!pr`. `run` looks after the open pull requests, those of an earlier run too."""

    def __init__(
        self,
        connection: PlatformConnection,
        config: LiveConfig,
        store: Store,
        clients: ForgeClients,
        turns: TurnQueue,
        endings: TurnEndings,
        workplaces: ThreadWorkplaces,
        approvals: PendingApprovals,
        relay: Relay,
        audit: AuditRecorder,
        say: Translator,
        mask: Masker,
        tasks: TaskGroup,
    ) -> None:
        threads = PullRequestLocks(config, turns, endings, workplaces)
        preparer = SubmissionPreparer(config, store, threads, connection.adapter, say, mask)
        approval = SubmissionApproval(config, approvals, audit, say)
        pusher = SubmissionPusher(store.pull_requests, clients, approval, audit, say)
        self._fixes = FixTurns(store, turns, threads, preparer, approval, pusher, relay, say, mask)
        self._watcher = PullRequestWatcher(config, store, clients, threads, self._fixes, relay, say, tasks)
        self.submitter = PullRequestSubmitter(
            store, connection.access, threads, preparer, approval, pusher, self._watcher, relay, say, tasks
        )
        self._platform = connection.name
        self._store = store.pull_requests
        self._endings = endings
        self._tasks = tasks

    async def run(self) -> None:
        for row in self._store.opened(self._platform):
            self._watcher.watch(row)
            self._tasks.start_soon(self._fixes.finish, row.thread)
        async for ending in self._endings:
            if ending.proposes or self._store.of_thread(ending.turn.thread):
                self._tasks.start_soon(self._follow, ending)

    async def _follow(self, ending: TurnEnding) -> None:
        thread = ending.turn.thread
        await self._fixes.finish(thread)
        for row in self._store.of_thread(thread):
            self._watcher.watch(row)  # News may have waited for this turn.
        if ending.proposes:
            await self.submitter.propose(ending.turn)
