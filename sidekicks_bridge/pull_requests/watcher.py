"""Polls each open pull request, tells its thread what happens, and cleans up after its end."""

from collections.abc import Callable
from dataclasses import replace

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.config.forge_remotes import RepositoryAddress, match_remote
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.forges.port import ForgeError, PullRequest
from sidekicks_bridge.language import Translator
from sidekicks_bridge.pull_requests.error_isolation import explaining_failures
from sidekicks_bridge.pull_requests.fixes import FixTurns
from sidekicks_bridge.pull_requests.links import link_to
from sidekicks_bridge.pull_requests.news import NewsReader, PullRequestNews, head_key, review_key
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.thread_locks import PullRequestLocks
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.store.pull_requests import PullRequestRow
from sidekicks_bridge.store.store import Store

_SLOWEST = 10
"""The longest pause between two polls, in units of `pollInterval`."""
_QUIET_POLLS_PER_STEP = 20
_WITHOUT_FORGE = 60.0
"""How often a pull request whose forge has left the configuration looks for it again."""
_REFUSED = "refused"

log = structlog.get_logger()


class PullRequestWatcher:
    """Runs a task for each open pull request. What it tells is stored with a note of that, so nothing is told twice."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        clients: ForgeClients,
        threads: PullRequestLocks,
        fixes: FixTurns,
        relay: Relay,
        say: Translator,
        tasks: TaskGroup,
    ) -> None:
        self._config = config
        self._store = store
        self._clients = clients
        self._threads = threads
        self._fixes = fixes
        self._relay = relay
        self._say = say
        self._tasks = tasks
        self._nudges: dict[tuple[Thread, str], anyio.Event] = {}

    def watch(self, row: PullRequestRow) -> None:
        """Begin to poll the row's pull request, if it has one. One that is polled already is read at once."""
        key = row.thread, row.remote
        if key in self._nudges:
            self._nudges[key].set()
        elif row.number is not None:
            self._nudges[key] = anyio.Event()
            self._tasks.start_soon(self._poll_until_ended, row, NewsReader(row.number))

    async def _poll_until_ended(self, first: PullRequestRow, reader: NewsReader) -> None:
        key, failures = (first.thread, first.remote), 0
        while (row := self._store.pull_requests.get(*key)) and row.number == first.number:
            nudge = self._nudges[key] = anyio.Event()
            pause = _WITHOUT_FORGE
            if address := match_remote(row.remote, self._config.current.bridge.forges):
                failures += 1
                with explaining_failures(row.thread, self._relay, self._say):
                    if await self._poll(row, address, reader):
                        failures = 0
                if not self._store.pull_requests.get(*key):
                    break
                steps = max(2 ** min(failures, 4), 1 + reader.unchanged_polls // _QUIET_POLLS_PER_STEP)
                pause = address.forge.poll_interval * min(steps, _SLOWEST)
            with anyio.move_on_after(pause):
                await nudge.wait()
        del self._nudges[key]

    async def _poll(self, row: PullRequestRow, address: RepositoryAddress, reader: NewsReader) -> bool:
        """Return False if the forge could not be read."""
        try:
            async with self._clients.polling(address.forge):
                news = await reader.read(self._clients.repository(address), row.handled, may_wake=self._may_wake(row))
        except ForgeError as error:
            log.warning("a pull request cannot be read", url=row.url, reason=str(error))
            if error.status:
                line = f"{error.translated(self._say)} {self._say(PullRequestPhrase.NOT_WATCHED, link=link_to(row))}"
                self._change_if_current(row, lambda: self._tell_once(row, _REFUSED, line))
            return False
        if news.pull.state != "open":
            await self._end(row, news.pull)
            return True
        self._change_if_current(row, lambda: self._tell(row, news))
        if self._fixes.is_due(row) and self._is_current(row):  # It made way for a `!pr` that pushed nothing.
            self._tasks.start_soon(self._fixes.finish, row.thread)
        if (news.failures or news.reviews) and self._may_wake(row) and self._is_current(row):
            async with self._threads.exclusive(row.thread):
                await self._fixes.start(row, news)
        return True

    def _may_wake(self, row: PullRequestRow) -> bool:
        return self._threads.is_idle(row.thread) and not self._fixes.is_due(row)

    def _is_current(self, row: PullRequestRow) -> bool:
        """Return False if a push has come between, or is under way. The next poll then finds the same or later news."""
        return not self._threads.is_locked(row.thread) and self._store.pull_requests.get(row.thread, row.remote) == row

    def _change_if_current(self, row: PullRequestRow, change: Callable[[], None]) -> None:
        if self._is_current(row):
            before = replace(row, handled=list(row.handled))
            with self._store.transaction():
                change()
                if row != before:
                    self._store.pull_requests.save(row)

    def _tell(self, row: PullRequestRow, news: PullRequestNews) -> None:
        say, pull, link = self._say, news.pull, link_to(row)
        if _REFUSED in row.handled:
            row.handled.remove(_REFUSED)
        row.handled += map(review_key, news.ignored)
        for review in news.unverified:
            who = plain(shorten(review.author, 80))
            self._tell_once(row, review_key(review), say(PullRequestPhrase.UNKNOWN_REVIEWER, who=who, link=link))
        if news.is_green and head_key("green", pull) not in row.handled:
            row.ci_attempts = 0
            self._tell_once(row, head_key("green", pull), say(PullRequestPhrase.GREEN, link=link))
        if pull.has_conflicts:
            line = say(PullRequestPhrase.CONFLICTS, link=link, base=code(row.base), branch=code(row.branch))
            self._tell_once(row, head_key("conflicts", pull), line)

    def _tell_once(self, row: PullRequestRow, key: str, line: str) -> None:
        if key not in row.handled:
            row.handled.append(key)
            self._relay.say(row.thread, line)

    async def _end(self, polled: PullRequestRow, pull: PullRequest) -> None:
        store, thread = self._store.pull_requests, polled.thread
        async with self._threads.exclusive(thread):
            row = store.get(thread, polled.remote) or polled
            phrase = PullRequestPhrase.MERGED if pull.state == "merged" else PullRequestPhrase.CLOSED
            with self._store.transaction():
                self._tell_once(row, "ended", self._say(phrase, link=link_to(row)))
                row.fix_turn = None
                store.save(row)
            await self._threads.until_idle(thread)
            line = ""
            with explaining_failures(thread, self._relay, self._say):
                work = await self._threads.work_of(self._store.turns.get(row.turn), row.channel)
                is_cleared = await work.remove(row.pushed or pull.head)
                if work.is_own:
                    line = self._say(PullRequestPhrase.CLEANED if is_cleared else PullRequestPhrase.KEPT)
            with self._store.transaction():
                store.remove(row)
                if line:
                    self._relay.say(thread, line)
