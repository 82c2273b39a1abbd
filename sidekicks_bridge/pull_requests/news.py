"""Reads from a forge what has happened to a pull request and has not been handled yet."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sidekicks_bridge.forges.port import CiJob, ForgeRepository, PullRequest, Review
from sidekicks_bridge.pull_requests.fix_prompt import MAX_LOGS, FailedJob, TrustedReview

_MAX_REVIEWS = 20
"""For one poll. The rest are read in the next."""
_POLLS_FOR_OTHER_JOBS = 10
"""How long a failure waits for the jobs that still run, so that one fix can cover them all."""


@dataclass(slots=True)
class PullRequestNews:
    """One poll's findings."""

    pull: PullRequest
    is_green: bool = False
    failures: list[FailedJob] = field(default_factory=list)
    reviews: list[TrustedReview] = field(default_factory=list)
    unverified: list[Review] = field(default_factory=list)
    """Reviews whose authors may or may not have write access."""
    ignored: list[Review] = field(default_factory=list)
    """Reviews that say nothing, or whose authors have no write access."""


def review_key(review: Review) -> str:
    return f"review {review.id}"


def head_key(event: str, pull: PullRequest) -> str:
    """Name something that is handled once for each commit."""
    return f"{event} {pull.head}"


class NewsReader:
    """Polls one pull request."""

    def __init__(self, number: int) -> None:
        self.unchanged_polls = 0
        """How often in a row the pull request and its jobs were found as before."""
        self._number = number
        self._last: object = None

    async def read(self, repository: ForgeRepository, handled: Collection[str], *, may_wake: bool) -> PullRequestNews:
        """Without `may_wake`, what only an agent would need is left for a later poll."""
        pull = await repository.get(self._number)
        news = PullRequestNews(pull)
        if pull.state != "open":
            return news
        jobs = await repository.jobs(pull)
        seen = pull.head, sorted((job.name, job.state) for job in jobs)
        self.unchanged_polls = self.unchanged_polls + 1 if seen == self._last else 0
        self._last = seen
        # Seen twice, since a quick job can pass before the others are announced.
        news.is_green = self.unchanged_polls > 0 and {job.state for job in jobs} == {"passed"}
        if may_wake:
            await self._read_reviews(repository, handled, news)
            if head_key("failed", pull) not in handled:
                news.failures = await self._failures(repository, pull, jobs)
        return news

    async def _failures(self, repository: ForgeRepository, pull: PullRequest, jobs: list[CiJob]) -> list[FailedJob]:
        if any(job.state == "pending" for job in jobs) and self.unchanged_polls < _POLLS_FOR_OTHER_JOBS:
            return []
        failed = [job for job in jobs if job.state == "failed"]
        with_logs = [FailedJob(job, await repository.log_end(pull, job)) for job in failed[:MAX_LOGS]]
        return [*with_logs, *map(FailedJob, failed[MAX_LOGS:])]

    async def _read_reviews(self, repository: ForgeRepository, handled: Collection[str], news: PullRequestNews) -> None:
        new = [review for review in await repository.reviews(self._number) if review_key(review) not in handled]
        for review in new[:_MAX_REVIEWS]:
            may_write = await repository.may_write(review)
            if may_write is None:
                news.unverified.append(review)
                continue
            trusted = may_write and TrustedReview(review, await repository.line_comments(self._number, review))
            if trusted and trusted.words:
                news.reviews.append(trusted)
            else:
                news.ignored.append(review)
