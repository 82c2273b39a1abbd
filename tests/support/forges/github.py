"""A fake GitHub Enterprise, written from GitHub's description of its REST API."""

import re

from aiohttp import web

from tests.support.forges.fake import USERS, FakeForge, refusal

NO_DRAFTS = "Draft pull requests are not supported in this repository."


class FakeGitHub(FakeForge):
    type, name, limit_headers = "github", "acme/shop", "X-RateLimit"
    has_drafts = may_read_checks = True
    storage = ""
    """The site to which a job's log is redirected. By default this one."""
    pushed_at = 0
    """A pull request holds its repository, so a push to any branch changes the ETags of all."""

    def routes(self):
        base = f"/api/v3/repos/{self.name}"
        return [
            web.get(base, self._repository),
            web.get(f"{base}/pulls", self._list),
            web.post(f"{base}/pulls", self._create),
            web.get(f"{base}/pulls/{{number}}", self._get),
            web.patch(f"{base}/pulls/{{number}}", self._update),
            web.get(f"{base}/pulls/{{number}}/reviews", self._reviews),
            web.get(f"{base}/pulls/{{number}}/reviews/{{review}}/comments", self._review_comments),
            web.get(f"{base}/commits/{{commit}}/status", self._status),
            web.get(f"{base}/commits/{{commit}}/check-runs", self._check_runs),
            web.get(f"{base}/actions/runs", self._runs),
            web.get(f"{base}/actions/runs/{{run}}/jobs", self._run_jobs),
            web.get(f"{base}/actions/jobs/{{job}}/logs", self._redirect_to_log),
            web.get(f"{base}/collaborators/{{user}}/permission", self._permission),
            web.post("/api/graphql", self._graphql),
            web.get("/storage/{job}", self._log),
        ]

    def over_the_limit(self):
        return refusal(web.HTTPForbidden, "API rate limit exceeded for user ID 1.")

    async def review(self, number, by, body, line_comment=None, approves=False):
        comment = {"path": "app.py", "body": line_comment, "position": 1, "diff_hunk": "@@ -1 +1 @@\n+LIMIT = 2"}
        state = "APPROVED" if approves else "COMMENTED" if line_comment else "CHANGES_REQUESTED"
        review = {"id": next(self.ids), "user": {"login": by, "id": USERS[by]}, "body": body, "state": state}
        self.pull(number).reviews.append((review, [comment] if line_comment else []))

    async def comment(self, number, by, body):
        """It would be an issue's comment, which no call here gives."""

    def _shown(self, pull):
        return {
            "number": pull.number,
            "node_id": f"PR_{pull.number}",
            "html_url": f"{self.url}/{self.name}/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "title": pull.title,
            "body": pull.body or None,
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"pushed_at": self.pushed_at}},
        }

    def _whole(self, pull):
        more = {"merged": pull.state == "merged", "mergeable_state": "dirty" if pull.conflicts else "clean"}
        return self._shown(pull) | more

    async def _repository(self, request):
        return {"private": True, "permissions": {"admin": False, "push": self.may_push, "pull": True}}

    async def _list(self, request):
        return [self._shown(pull) for pull in self.open_from(request.query["head"].removeprefix("acme:"))]

    async def _create(self, request):
        asked = await request.json()
        problems = {
            f"A pull request already exists for acme:{asked['head']}.": self.open_from(asked["head"]),
            "head is invalid": not self.head_of(asked["head"]),
            NO_DRAFTS: asked["draft"] and not self.has_drafts,
        }
        if errors := [{"resource": "PullRequest", "message": text} for text, holds in problems.items() if holds]:
            raise refusal(web.HTTPUnprocessableEntity, "Validation Failed", errors=errors)
        return self._whole(self.add_pull(*(asked[key] for key in ("head", "base", "title", "body", "draft"))))

    async def _get(self, request):
        return self._whole(self.pull(request.match_info["number"]))

    async def _update(self, request):
        pull, asked = self.pull(request.match_info["number"]), await request.json()
        pull.title, pull.body = asked.get("title", pull.title), asked.get("body", pull.body)
        return self._whole(pull)

    async def _graphql(self, request):
        asked = await request.json()
        mutation = re.search(r"(convertPullRequestToDraft|markPullRequestReadyForReview)\(input:", asked["query"])[1]
        if not self.has_drafts:
            return {"data": {mutation: None}, "errors": [{"message": NO_DRAFTS}]}
        self.pull(asked["variables"]["id"].removeprefix("PR_")).draft = mutation.startswith("convert")
        return {"data": {mutation: {"clientMutationId": None}}}

    async def _reviews(self, request):
        return self.page(request, [review for review, _ in self.pull(request.match_info["number"]).reviews])

    async def _review_comments(self, request):
        by_id = {str(review["id"]): comments for review, comments in self.pull(request.match_info["number"]).reviews}
        return self.page(request, by_id[request.match_info["review"]])

    async def _permission(self, request):
        user = request.match_info["user"]
        if user == "nobody":
            raise refusal(web.HTTPNotFound, "nobody is not a user")
        return {"permission": "read" if user == "rita" else "write"}

    async def _status(self, request):
        return {"state": "pending", "statuses": [], "total_count": 0}

    def _jobs_of(self, commit):
        return [
            {
                "id": job["id"],
                "name": job["name"],
                "status": "in_progress" if job["state"] == "pending" else "completed",
                "conclusion": {"passed": "success", "failed": "failure", "stopped": "cancelled"}.get(job["state"]),
                "html_url": f"{self.url}/{self.name}/actions/runs/1/job/{job['id']}",
            }
            for job in self.jobs.get(commit, [])
        ]

    async def _check_runs(self, request):
        if not self.may_read_checks:
            raise refusal(web.HTTPForbidden, "Resource not accessible by personal access token")
        more = {"output": {"title": None, "summary": None}, "app": {"slug": "github-actions"}}
        return {"check_runs": self.page(request, [job | more for job in self._jobs_of(request.match_info["commit"])])}

    async def _runs(self, request):
        run = {"id": int(request.query["head_sha"][:12], 16), "name": "CI", "conclusion": None}
        return {"workflow_runs": [run] if request.query["head_sha"] in self.jobs else []}

    async def _run_jobs(self, request):
        commit = next(commit for commit in self.jobs if int(commit[:12], 16) == int(request.match_info["run"]))
        return {"jobs": self.page(request, self._jobs_of(commit))}

    async def _redirect_to_log(self, request):
        raise web.HTTPFound(f"{self.storage}/storage/{request.match_info['job']}")

    async def _log(self, request):
        lines = [*self.log_of(request).splitlines(), "Post job cleanup.", *["[command]/usr/bin/git config"] * 100]
        return web.Response(text="".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in lines))
