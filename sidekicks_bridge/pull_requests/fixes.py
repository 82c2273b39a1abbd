"""Wakes an agent for a failed CI job or a review, and pushes its fix."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code, plain, quoted, shorten
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.pull_requests.approval import SubmissionApproval
from sidekicks_bridge.pull_requests.error_isolation import explaining_failures
from sidekicks_bridge.pull_requests.fix_prompt import write_fix_prompt
from sidekicks_bridge.pull_requests.history import WorkHistory
from sidekicks_bridge.pull_requests.links import link, link_to
from sidekicks_bridge.pull_requests.news import PullRequestNews, head_key, review_key
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.pushing import SubmissionPusher
from sidekicks_bridge.pull_requests.submission import SubmissionPreparer, TurnCameBetween
from sidekicks_bridge.pull_requests.thread_locks import PullRequestLocks
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.store.pull_requests import PullRequestRow
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.workspace.errors import BranchRewritten, MergeConflict

FORGE = "forge"
"""The origin of these turns."""
_MAX_NAMED = 5


@dataclass(slots=True)
class _CheckoutState:
    """What a fix starts from."""

    is_clean: bool = False
    """The checkout had no unpushed work."""
    branch_head: str | None = None
    unmerged: str | None = None
    """The branch's commit, if it conflicts."""


class FixTurns:
    """A pull request's approval covers its fixes, and nothing else: if the checkout holds more, a card is posted."""

    def __init__(
        self,
        store: Store,
        turns: TurnQueue,
        threads: PullRequestLocks,
        preparer: SubmissionPreparer,
        approval: SubmissionApproval,
        pusher: SubmissionPusher,
        relay: Relay,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._store = store
        self._turns = turns
        self._threads = threads
        self._preparer = preparer
        self._approval = approval
        self._pusher = pusher
        self._relay = relay
        self._say = say
        self._mask = mask

    async def start(self, row: PullRequestRow, news: PullRequestNews) -> None:
        """Tell the thread of failures and reviews, and queue a turn if attempts are left. Needs the thread's lock."""
        author = self._store.turns.get(row.turn)
        agent = self._threads.find_agent(author)
        limit = agent.settings.max_fix_attempts if agent else 0
        for_ci = bool(news.failures) and row.ci_attempts < limit
        for_review = bool(news.reviews) and row.review_attempts < limit
        lines = list(self._describe(row, news))
        prompt = None
        if agent and (for_ci or for_review):
            last_turn = self._last_turn(row.thread)
            checkout = await self._bring_up_to_date(row, author)
            if checkout.branch_head not in (None, news.pull.head) or self._last_turn(row.thread) != last_turn:
                self._store.pull_requests.save(row)
                return  # Someone has pushed, or spoken to the agent, meanwhile. The next poll sees what is left to do.
            row.ci_attempts += for_ci
            row.review_attempts += for_review
            row.fix_is_for_review = for_review
            if not checkout.is_clean:
                self._store.pull_requests.set_fix_needs_approval(row.thread)
            attempt = max(row.ci_attempts * for_ci, row.review_attempts * for_review)
            lines.append(self._say(PullRequestPhrase.FIXING, agent=plain(agent.title), attempt=attempt, limit=limit))
            prompt = write_fix_prompt(news.pull.number, news.failures, news.reviews, checkout.unmerged, self._mask)
        else:
            lines.append(self._say(PullRequestPhrase.NO_ATTEMPTS_LEFT, limit=limit))

        row.handled += [review_key(trusted.review) for trusted in news.reviews]
        if news.failures:
            row.handled.append(head_key("failed", news.pull))
        with self._store.transaction():
            self._relay.say(row.thread, "\n\n".join(lines))
            if prompt:
                row.fix_turn = self._turns.continue_after(author, FORGE, prompt).id
            self._store.pull_requests.save(row)

    def is_due(self, row: PullRequestRow) -> bool:
        """Return whether a fix is ready to be pushed. One that failed or was interrupted waits for `!retry`."""
        last = self._last_turn(row.thread) if row.fix_turn else None
        return last is not None and last.state in ("done", "cancelled") and self._threads.is_idle(row.thread)

    async def finish(self, thread: Thread) -> None:
        """Push the thread's fixes that are due. One that has to make way for a turn or another task stays due."""
        store = self._store.pull_requests
        if not any(map(self.is_due, store.of_thread(thread))):
            return
        async with self._threads.exclusive(thread) as superseded:
            for row in filter(self.is_due, store.of_thread(thread)):
                line = ""
                with explaining_failures(thread, self._relay, self._say):
                    try:
                        line = await self._push(row, superseded)
                    except TurnCameBetween:
                        return
                    if superseded.is_set() and not line:
                        return
                with self._store.transaction():
                    store.save(replace(store.get(thread, row.remote) or row, fix_turn=None))
                    if line:
                        self._relay.say(thread, line)

    async def _push(self, row: PullRequestRow, superseded: anyio.Event) -> str:
        """Return what to tell the thread."""
        last = self._last_turn(row.thread)
        if last is None or last.state != "done":
            return self._say(PullRequestPhrase.TURN_UNFINISHED)
        author = self._store.turns.get(row.turn)
        subject = self._say(PullRequestPhrase.FIX_REVIEW if row.fix_is_for_review else PullRequestPhrase.FIX_CI)
        submission = await self._preparer.prepare(author, row.channel, subject=subject)
        was_begun = row.pushed_turn >= (row.fix_turn or 0)  # By a run that stopped before it had told the thread.
        if submission is None or (submission.is_published and not was_begun):
            return self._say(PullRequestPhrase.FIX_IS_EMPTY, link=link_to(row))
        if submission.failed_check:
            return self._say(PullRequestPhrase.FIX_FAILS_CHECK, command=submission.failed_check)
        later = WorkHistory(self._store, row.thread).turns_after(row.fix_turn or 0)
        work = submission.work
        row = self._store.pull_requests.get(row.thread, row.remote) or row  # A terminal may have been opened since.
        has_other_work = row.fix_needs_approval or any(turn.origin != FORGE for turn in later)
        if work.is_own and work.remote.url == row.remote and not (has_other_work or submission.is_check_outdated):
            self._approval.record_automatic(submission)
        elif not await self._approval.is_given(submission, None, superseded):
            return ""
        return await self._pusher.push(submission, superseded)

    async def _bring_up_to_date(self, row: PullRequestRow, author: TurnRow) -> _CheckoutState:
        """Merge others' commits."""
        state = _CheckoutState()
        # The agent can still work, and the push will say what is wrong.
        with suppress(UserFacingError, TurnCameBetween):
            submission = await self._preparer.prepare(author, row.channel)
            state.is_clean = submission is not None and submission.is_published
            work = await self._threads.work_of(author, row.channel)
            try:
                state.branch_head = await work.take_in(row.branch, row.pushed or "")
                row.pushed = state.branch_head or row.pushed
            except MergeConflict as conflict:
                state.branch_head = state.unmerged = conflict.commit
            except BranchRewritten as rewritten:  # `pushed` stays, so that the push finds this too.
                state.branch_head = rewritten.commit
        return state

    def _describe(self, row: PullRequestRow, news: PullRequestNews) -> Iterator[str]:
        if jobs := [failure.job for failure in news.failures[:_MAX_NAMED]]:
            names = ", ".join(link(code(shorten(self._mask(job.name), 80)), job.url) for job in jobs)
            yield self._say(PullRequestPhrase.CI_FAILED, link=link_to(row), jobs=names)
        for trusted in news.reviews[:_MAX_NAMED]:
            quote = quoted(plain(shorten(self._mask(trusted.words), 300)))
            who = plain(shorten(trusted.review.author, 80))
            yield self._say(PullRequestPhrase.REVIEWED, who=who, link=link_to(row), quote=quote)

    def _last_turn(self, thread: Thread) -> TurnRow | None:
        return WorkHistory(self._store, thread).last_turn
