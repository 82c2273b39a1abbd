"""GitHub, and GitHub Enterprise."""

from dataclasses import dataclass, field

from sidekicks_bridge.forges.api import ForgeApi
from sidekicks_bridge.forges.drafts import marked_title
from sidekicks_bridge.forges.github_style import GitHubStyleRepository, PullAnswer, RepositoryAnswer, job_state
from sidekicks_bridge.forges.port import CiJob, ForgeError, PullRequest, PullRequestText, RepositoryAccess

_NO_DRAFTS = "draft pull requests are not supported"
"""In the private repositories of some plans. The title then says that it is a draft."""
_MAX_SUMMARY = 4000


@dataclass(frozen=True, slots=True)
class _CheckOutput:
    title: str | None = None
    summary: str | None = None


@dataclass(frozen=True, slots=True)
class _App:
    slug: str = ""


@dataclass(frozen=True, slots=True)
class _CheckRun:
    id: int
    name: str
    conclusion: str | None
    html_url: str | None
    output: _CheckOutput
    app: _App | None


@dataclass(frozen=True, slots=True)
class _CheckRunPage:
    check_runs: list[_CheckRun]


@dataclass(frozen=True, slots=True)
class _GraphqlProblem:
    message: str


@dataclass(frozen=True, slots=True)
class _GraphqlAnswer:
    errors: list[_GraphqlProblem] = field(default_factory=list)


class GitHubRepository(GitHubStyleRepository):
    """A repository on GitHub."""

    def __init__(self, api: ForgeApi, name: str) -> None:
        super().__init__(api, name)
        self._may_read_checks = True

    async def access(self) -> RepositoryAccess:
        return RepositoryAccess((await self._api.get(RepositoryAnswer, self._path)).permissions.push)

    async def find(self, branch: str, base: str) -> PullRequest | None:
        owner = self._name.partition("/")[0]
        found = await self._api.get(list[PullAnswer], f"{self._path}/pulls", head=f"{owner}:{branch}", state="open")
        return found[0].read() if found else None

    async def create(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        fields = {"head": branch, "base": base, "title": text.title, "body": text.body, "draft": text.draft}
        try:
            return (await self._api.send(PullAnswer, "POST", f"{self._path}/pulls", fields)).read()
        except ForgeError as error:
            if _NO_DRAFTS not in str(error).lower():
                raise
        fields |= {"title": marked_title(text, "Draft"), "draft": False}
        return (await self._api.send(PullAnswer, "POST", f"{self._path}/pulls", fields)).read()

    async def update(self, number: int, text: PullRequestText) -> PullRequest:
        path = f"{self._path}/pulls/{number}"
        pull = await self._api.get(PullAnswer, path)
        is_supported = pull.draft == text.draft or await self._set_draft(pull.node_id, text.draft)
        title = text.title if is_supported else marked_title(text, "Draft")
        return (await self._api.send(PullAnswer, "PATCH", path, {"title": title, "body": text.body})).read()

    async def jobs(self, pull: PullRequest) -> list[CiJob]:
        statuses = await self._statuses(pull.head)
        if self._may_read_checks:
            try:
                return statuses + await self._check_runs(pull.head)
            except ForgeError as error:
                if error.status != 403:
                    raise
                self._may_read_checks = False  # A fine-grained token cannot be given that right.
        return statuses + await self._actions_jobs(pull.head)

    async def _check_runs(self, commit: str) -> list[CiJob]:
        path = f"{self._path}/commits/{commit}/check-runs"
        jobs = []
        for run in await self._api.get_all(_CheckRunPage, path, lambda page: page.check_runs):
            lines = "\n".join(filter(None, (run.output.title, run.output.summary)))
            summary = lines if len(lines) <= _MAX_SUMMARY else lines[:_MAX_SUMMARY].rpartition("\n")[0]
            is_action = run.app is not None and run.app.slug == "github-actions"
            log_path = f"{self._path}/actions/jobs/{run.id}/logs" if is_action else ""
            jobs.append(CiJob(run.name, job_state(run.conclusion), run.html_url or "", summary, log_path))
        return jobs

    async def _set_draft(self, node: str, draft: bool) -> bool:
        """Return False if the repository has no drafts. Only GraphQL can make this change."""
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = self._api.base.removesuffix("/v3") + "/graphql"
        answer = await self._api.send(_GraphqlAnswer, "POST", url, {"query": query, "variables": {"id": node}})
        message = "; ".join(problem.message for problem in answer.errors)
        if message and _NO_DRAFTS not in message.lower():
            raise self._api.refusal(422, message)
        return not message
