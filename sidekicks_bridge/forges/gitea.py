"""Gitea and Forgejo."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from yarl import URL

from sidekicks_bridge.forges.drafts import marked_title
from sidekicks_bridge.forges.github_style import AccountAnswer, GitHubStyleRepository, PullAnswer, RepositoryAnswer
from sidekicks_bridge.forges.port import CiJob, ForgeError, PullRequest, PullRequestText, RepositoryAccess, Review

_ACTIONS_JOB = re.compile(r"/actions/runs/\d+/jobs/\d+$", re.ASCII)


class GiteaRepository(GitHubStyleRepository):
    """A repository on Gitea or Forgejo."""

    async def access(self) -> RepositoryAccess:
        found = await self._api.get(RepositoryAnswer, self._path)
        can_check_reviewers = found.permissions.admin or not await self._belongs_to_organization()
        can_read_logs = not found.private or await self._may_list_runs()
        return RepositoryAccess(found.permissions.push, can_check_reviewers, can_read_logs)

    async def find(self, branch: str, base: str) -> PullRequest | None:
        try:
            pull = await self._api.get(PullAnswer, f"{self._path}/pulls/{quote(base, safe='')}/{quote(branch)}")
        except ForgeError as error:
            if error.status != 404:
                raise
            return None
        return pull.read() if pull.state == "open" else None

    async def create(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        fields = {"head": branch, "base": base, "title": marked_title(text, "WIP"), "body": text.body}
        return (await self._api.send(PullAnswer, "POST", f"{self._path}/pulls", fields)).read()

    async def update(self, number: int, text: PullRequestText) -> PullRequest:
        fields = {"title": marked_title(text, "WIP"), "body": text.body}
        return (await self._api.send(PullAnswer, "PATCH", f"{self._path}/pulls/{number}", fields)).read()

    async def jobs(self, pull: PullRequest) -> list[CiJob]:
        """The link of an Actions job is relative to the site."""
        statuses = await self._statuses(pull.head)
        origin = URL(self._api.site).origin()
        return [replace(job, url=f"{origin}{job.url}") if job.url.startswith("/") else job for job in statuses]

    async def may_write(self, review: Review) -> bool | None:
        """Only a repository's admin may ask for someone's permission. Any other token goes by who can be assigned."""
        known = review.is_official or await super().may_write(review)
        if known is not None:
            return known
        assignees = await self._api.get(list[AccountAnswer], f"{self._path}/assignees")
        if all(account.id != review.author_id for account in assignees):
            return False
        # In an organization, the members of a team that may only read can be assigned too.
        return None if await self._belongs_to_organization() else True

    async def _may_list_runs(self) -> bool:
        with suppress(ForgeError):
            await self._api.get(object, f"{self._path}/actions/runs", limit=1)
            return True
        return False

    async def _belongs_to_organization(self) -> bool:
        try:
            await self._api.get(list[object], f"{self._path}/teams")
        except ForgeError as error:
            if not error.status:
                raise
            return error.status != 405
        return True

    async def _log_path(self, pull: PullRequest, job: CiJob) -> str:
        """Only a repository's owner may list the jobs of Actions. The site gives anyone a public repository's logs."""
        run = _ACTIONS_JOB.search(job.url)
        if run is None:
            return ""
        with suppress(ForgeError):
            for action in await self._actions_jobs(pull.head):
                if action.url.endswith(run[0]):
                    return action.log_path
        return f"{self._api.site}/{self._name}{run[0]}/logs"
