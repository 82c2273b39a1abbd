"""The part of the API that GitHub, Gitea and Forgejo share."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from pydantic import AliasChoices, Field

from sidekicks_bridge.forges.api import ForgeApi
from sidekicks_bridge.forges.drafts import read_text
from sidekicks_bridge.forges.job_logs import end_of_log
from sidekicks_bridge.forges.port import CiJob, ForgeError, ForgeRepository, JobState, LineComment, PullRequest, Review

_STATES: dict[str, JobState] = {
    **dict.fromkeys(("success", "neutral", "skipped", "warning"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("cancelled", "action_required", "stale"), "stopped"),
}
_ASKS_FOR_WORK = ("CHANGES_REQUESTED", "COMMENTED", "REQUEST_CHANGES", "COMMENT")


@dataclass(frozen=True, slots=True)
class _Head:
    sha: str


@dataclass(frozen=True, slots=True)
class PullAnswer:
    """A pull request, as the API gives it."""

    number: int
    html_url: str
    state: str
    title: str
    head: _Head
    body: str | None = None
    merged: bool = False
    draft: bool = False
    mergeable_state: str = ""
    node_id: str = ""

    def read(self) -> PullRequest:
        text = read_text(self.title, self.body, self.draft)
        if self.state == "open":
            return PullRequest(self.number, self.html_url, "open", self.head.sha, text, self.mergeable_state == "dirty")
        return PullRequest(self.number, self.html_url, "merged" if self.merged else "closed", self.head.sha, text)


@dataclass(frozen=True, slots=True)
class _Permissions:
    push: bool = False
    admin: bool = False


@dataclass(frozen=True, slots=True)
class RepositoryAnswer:
    """A repository, as the API gives it."""

    private: bool
    permissions: _Permissions = _Permissions()


@dataclass(frozen=True, slots=True)
class AccountAnswer:
    """A user, as the API gives it."""

    login: str
    id: int


@dataclass(frozen=True, slots=True)
class _Status:
    context: str
    state: Annotated[str, Field(validation_alias=AliasChoices("state", "status"))]
    description: str | None = None
    target_url: str | None = None


@dataclass(frozen=True, slots=True)
class _CombinedStatus:
    statuses: list[_Status] | None


@dataclass(frozen=True, slots=True)
class _ActionsItem:
    """A workflow's run, or one of its jobs."""

    id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None


@dataclass(frozen=True, slots=True)
class _ActionsPage:
    items: Annotated[list[_ActionsItem], Field(validation_alias=AliasChoices("workflow_runs", "jobs"))]


@dataclass(frozen=True, slots=True)
class _ReviewAnswer:
    id: int
    state: str
    user: AccountAnswer | None
    body: str | None = None
    dismissed: bool = False
    official: bool = False


@dataclass(frozen=True, slots=True)
class _CommentAnswer:
    path: str
    body: str
    diff_hunk: str = ""
    line: int | None = None


@dataclass(frozen=True, slots=True)
class _CollaboratorPermission:
    permission: str


def job_state(word: str | None) -> JobState:
    return _STATES.get(word or "", "pending")


class GitHubStyleRepository(ForgeRepository):
    """Reads pull requests, statuses, Actions and reviews. A subclass does what differs between the forges."""

    def __init__(self, api: ForgeApi, name: str) -> None:
        self._api = api
        self._name = name
        self._path = f"/repos/{name}"

    async def get(self, number: int) -> PullRequest:
        return (await self._api.get(PullAnswer, f"{self._path}/pulls/{number}")).read()

    async def log_end(self, pull: PullRequest, job: CiJob) -> str:
        with suppress(ForgeError):  # The log may have expired, or need a right of its own. The failure still counts.
            if path := await self._log_path(pull, job):
                return end_of_log(await self._api.end_of(path))
        return ""

    async def reviews(self, number: int) -> list[Review]:
        found = await self._api.get_all(list[_ReviewAnswer], f"{self._path}/pulls/{number}/reviews", list)
        return [
            Review(review.id, review.user.login, review.user.id, review.body or "", review.official)
            for review in found
            if review.user and review.state in _ASKS_FOR_WORK and not review.dismissed
        ]

    async def line_comments(self, number: int, review: Review) -> list[LineComment]:
        path = f"{self._path}/pulls/{number}/reviews/{review.id}/comments"
        # Gitea ignores the number of the page here.
        found = dict.fromkeys(await self._api.get_all(list[_CommentAnswer], path, list))
        return [LineComment(comment.path, comment.line, comment.body, comment.diff_hunk) for comment in found]

    async def may_write(self, review: Review) -> bool | None:
        path = f"{self._path}/collaborators/{quote(review.author, safe='')}/permission"
        try:
            return (await self._api.get(_CollaboratorPermission, path)).permission in ("write", "admin", "owner")
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            return None if error.status == 403 else False

    async def _log_path(self, pull: PullRequest, job: CiJob) -> str:
        return job.log_path

    async def _statuses(self, commit: str) -> list[CiJob]:
        path = f"{self._path}/commits/{commit}/status"
        found = await self._api.get_all(_CombinedStatus, path, lambda page: page.statuses or [])
        return [CiJob(s.context, job_state(s.state), s.target_url or "", s.description or "") for s in found]

    async def _actions_jobs(self, commit: str) -> list[CiJob]:
        path = f"{self._path}/actions"
        runs = await self._api.get_all(_ActionsPage, f"{path}/runs", lambda page: page.items, head_sha=commit)
        jobs = []
        for run in runs:
            found = await self._api.get_all(_ActionsPage, f"{path}/runs/{run.id}/jobs", lambda page: page.items)
            for job in found or [run]:  # A run has no jobs while it is queued, or if its file is wrong.
                log_path = f"{path}/jobs/{job.id}/logs" if found else ""
                jobs.append(CiJob(job.name or "", job_state(job.conclusion), job.html_url or "", log_path=log_path))
        return jobs
