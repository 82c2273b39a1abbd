"""The interface to one repository on a forge, and the values and errors that it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from sidekicks_bridge.language import BasePhrase, UserFacingError

JobState = Literal["pending", "passed", "failed", "stopped"]
"""A job that was skipped, or that may fail, has passed. One that was cancelled or needs a person has stopped."""


class ForgeError(UserFacingError):
    """A call to a forge failed."""

    def __init__(self, phrase: BasePhrase, status: int = 0, /, **values: object) -> None:
        super().__init__(phrase, **values)
        self.status = status
        """The HTTP status of a refusal. 0 for a failure that may pass by itself: an outage or a rate limit."""


@dataclass(frozen=True, slots=True)
class RepositoryAccess:
    """What the token may do in a repository."""

    can_push: bool
    can_check_reviewers: bool = True
    """Whether it can always find out if a reviewer has write access."""
    can_read_logs: bool = True
    """Whether it can read the logs of the forge's own CI."""


@dataclass(frozen=True, slots=True)
class PullRequestText:
    """The parts of a pull request that its author sets."""

    title: str
    """Without any prefix that marks a draft."""
    body: str
    draft: bool


@dataclass(frozen=True, slots=True)
class PullRequest:
    """A pull request, or GitLab's merge request, as the forge has it now."""

    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    head: str
    """The id of its last commit."""
    text: PullRequestText
    has_conflicts: bool = False


@dataclass(frozen=True, slots=True)
class CiJob:
    """One job or status of a pull request's last commit."""

    name: str
    state: JobState
    url: str = ""
    summary: str = ""
    log_path: str = ""
    """Where the API has its log, if that is known."""


@dataclass(frozen=True, slots=True)
class Review:
    """A review that asks for changes or makes comments. On GitLab, one note of a review."""

    id: int
    author: str
    author_id: int
    body: str
    is_official: bool = False
    """The forge itself says that the author's verdict counts."""


@dataclass(frozen=True, slots=True)
class LineComment:
    """A review's comment on a file."""

    path: str
    line: int | None
    body: str
    hunk: str = ""
    """The part of the diff that ends at the line."""


class ForgeRepository(ABC):
    """One repository on a forge. Every method raises `ForgeError`. None of them can merge."""

    @abstractmethod
    async def access(self) -> RepositoryAccess: ...

    @abstractmethod
    async def find(self, branch: str, base: str) -> PullRequest | None:
        """Return the open pull request from this repository's branch, if there is one."""

    @abstractmethod
    async def create(self, branch: str, base: str, text: PullRequestText) -> PullRequest: ...

    @abstractmethod
    async def update(self, number: int, text: PullRequestText) -> PullRequest: ...

    @abstractmethod
    async def get(self, number: int) -> PullRequest: ...

    @abstractmethod
    async def jobs(self, pull: PullRequest) -> list[CiJob]:
        """Return the latest run of each job for the pull request's head."""

    @abstractmethod
    async def log_end(self, pull: PullRequest, job: CiJob) -> str:
        """Return the last lines of a job's log, or nothing if the forge has none."""

    @abstractmethod
    async def reviews(self, number: int) -> list[Review]:
        """Return the submitted reviews, oldest first. Approvals and dismissed reviews are left out."""

    @abstractmethod
    async def line_comments(self, number: int, review: Review) -> list[LineComment]: ...

    @abstractmethod
    async def may_write(self, review: Review) -> bool | None:
        """Return whether the review's author has write access, or None if the token may not find that out."""
