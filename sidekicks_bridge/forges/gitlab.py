"""GitLab, on gitlab.com or self-managed."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import quote

from sidekicks_bridge.forges.api import ForgeApi
from sidekicks_bridge.forges.drafts import marked_title, read_text
from sidekicks_bridge.forges.job_logs import end_of_log
from sidekicks_bridge.forges.port import (
    CiJob,
    ForgeError,
    ForgeRepository,
    JobState,
    LineComment,
    PullRequest,
    PullRequestText,
    RepositoryAccess,
    Review,
)

_DEVELOPER = 30
"""The lowest access level that may push."""
_STATES: dict[str, JobState] = {
    "success": "passed",
    "failed": "failed",
    **dict.fromkeys(("canceled", "skipped", "manual"), "stopped"),
}
_SAME_REVIEW = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class _Member:
    access_level: int


@dataclass(frozen=True, slots=True)
class _Project:
    path_with_namespace: str


@dataclass(frozen=True, slots=True)
class _Pipeline:
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    web_url: str = ""
    yaml_errors: str | None = None


@dataclass(frozen=True, slots=True)
class _MergeRequest:
    iid: int
    web_url: str
    state: str
    title: str
    sha: str | None
    source_project_id: int | None
    target_project_id: int
    description: str | None = None
    draft: bool = False
    has_conflicts: bool = False
    head_pipeline: _Pipeline | None = None

    def read(self) -> PullRequest:
        text, head = read_text(self.title, self.description, self.draft), self.sha or ""
        if self.state in ("opened", "locked"):  # It is locked while it is being merged.
            return PullRequest(self.iid, self.web_url, "open", head, text, self.has_conflicts)
        return PullRequest(self.iid, self.web_url, "merged" if self.state == "merged" else "closed", head, text)


@dataclass(frozen=True, slots=True)
class _PipelineJob:
    id: int
    name: str
    status: str
    allow_failure: bool = False
    web_url: str = ""
    failure_reason: str = ""


@dataclass(frozen=True, slots=True)
class _Commit:
    parent_ids: list[str]


@dataclass(frozen=True, slots=True)
class _User:
    id: int
    username: str


@dataclass(frozen=True, slots=True)
class _Position:
    new_path: str | None = None
    new_line: int | None = None


@dataclass(frozen=True, slots=True)
class _Note:
    id: int
    body: str
    author: _User
    created_at: datetime
    system: bool
    type: str | None = None
    resolved: bool | None = None
    position: _Position | None = None


@dataclass(frozen=True, slots=True)
class _Discussion:
    notes: list[_Note]


class GitLabRepository(ForgeRepository):
    """A project on GitLab."""

    def __init__(self, api: ForgeApi, name: str) -> None:
        self._api = api
        self._path = f"/projects/{quote(name, safe='')}"
        self._requests = f"{self._path}/merge_requests"

    async def access(self) -> RepositoryAccess:
        await self._api.get(_Project, self._path)
        return RepositoryAccess(await self._is_developer((await self._api.get(_User, "/user")).id))

    async def find(self, branch: str, base: str) -> PullRequest | None:
        found = await self._api.get(list[_MergeRequest], self._requests, source_branch=branch, state="opened")
        # Anyone can open one from a fork's branch of the same name.
        return next((each.read() for each in found if each.source_project_id == each.target_project_id), None)

    async def create(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        fields = {"source_branch": branch, "target_branch": base, **_fields(text)}
        return (await self._api.send(_MergeRequest, "POST", self._requests, fields)).read()

    async def update(self, number: int, text: PullRequestText) -> PullRequest:
        return (await self._api.send(_MergeRequest, "PUT", f"{self._requests}/{number}", _fields(text))).read()

    async def get(self, number: int) -> PullRequest:
        return (await self._api.get(_MergeRequest, f"{self._requests}/{number}")).read()

    async def jobs(self, pull: PullRequest) -> list[CiJob]:
        """The pipeline's own status stands for all but its failed jobs. It covers child pipelines and outside CI."""
        pipeline = (await self._api.get(_MergeRequest, f"{self._requests}/{pull.number}")).head_pipeline
        if pipeline is None or not await self._is_for(pipeline, pull.head):
            return []
        state = _STATES.get(pipeline.status, "pending")
        whole = CiJob("pipeline", state, pipeline.web_url, pipeline.yaml_errors or "")
        if state != "failed":
            return [whole]
        path = f"/projects/{pipeline.project_id}"
        jobs = await self._api.get_all(list[_PipelineJob], f"{path}/pipelines/{pipeline.id}/jobs", list, scope="failed")
        failed = [
            CiJob(job.name, "failed", job.web_url, job.failure_reason, f"{path}/jobs/{job.id}/trace")
            for job in jobs
            if not job.allow_failure
        ]
        return failed or [whole]

    async def log_end(self, pull: PullRequest, job: CiJob) -> str:
        with suppress(ForgeError):  # The log may have been erased. The failure still counts.
            if job.log_path:
                return end_of_log(await self._api.end_of(job.log_path))
        return ""

    async def reviews(self, number: int) -> list[Review]:
        """A review is a note in an unresolved thread, or the comment that came with a request for changes."""
        notes = await self._notes(number)
        verdicts = [note for note in notes if note.system and note.body == "requested changes"]

        def is_review(note: _Note) -> bool:
            if note.type is not None:
                return not note.resolved
            own = (verdict for verdict in verdicts if verdict.author == note.author)
            return any(abs(verdict.created_at - note.created_at) < _SAME_REVIEW for verdict in own)

        return [
            Review(note.id, note.author.username, note.author.id, "" if note.position else note.body)
            for note in notes
            if not note.system and is_review(note)
        ]

    async def line_comments(self, number: int, review: Review) -> list[LineComment]:
        return [
            LineComment(note.position.new_path or "", note.position.new_line, note.body)
            for note in await self._notes(number)
            if note.id == review.id and note.position
        ]

    async def may_write(self, review: Review) -> bool | None:
        return await self._is_developer(review.author_id)

    async def _is_developer(self, user: int) -> bool:
        try:
            return (await self._api.get(_Member, f"{self._path}/members/all/{user}")).access_level >= _DEVELOPER
        except ForgeError as error:
            if error.status != 404:
                raise
            return False

    async def _is_for(self, pipeline: _Pipeline, head: str) -> bool:
        """After a push, the old pipeline is named for a while. One for merged results runs on a merge commit."""
        if not (pipeline.ref.startswith("refs/merge-requests/") and pipeline.ref.endswith("/merge")):
            return pipeline.sha == head
        return head in (await self._api.get(_Commit, f"{self._path}/repository/commits/{pipeline.sha}")).parent_ids

    async def _notes(self, number: int) -> list[_Note]:
        discussions = await self._api.get_all(list[_Discussion], f"{self._requests}/{number}/discussions", list)
        return sorted((note for discussion in discussions for note in discussion.notes), key=lambda note: note.id)


def _fields(text: PullRequestText) -> dict[str, str]:
    return {"title": marked_title(text, "Draft"), "description": text.body}
