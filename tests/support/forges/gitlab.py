"""A fake GitLab, written from GitLab's documentation of its REST API."""

from datetime import UTC, datetime, timedelta

from aiohttp import web

from tests.support.forges.fake import USERS, FakeForge, refusal

PROJECT = 7
STATUSES = {"pending": "running", "passed": "success", "failed": "failed", "stopped": "canceled"}


class FakeGitLab(FakeForge):
    type, name, limit_headers = "gitlab", "acme/web/shop", "RateLimit"
    tests_merged_results = False
    _now = datetime(2026, 1, 2, tzinfo=UTC)

    def routes(self):
        base = "/api/v4/projects/{project}"
        return [
            web.get("/api/v4/user", self._user),
            web.get(base, self._project),
            web.get(f"{base}/members/all/{{user}}", self._member),
            web.get(f"{base}/merge_requests", self._list),
            web.post(f"{base}/merge_requests", self._create),
            web.get(f"{base}/merge_requests/{{number}}", self._get),
            web.put(f"{base}/merge_requests/{{number}}", self._update),
            web.get(f"{base}/merge_requests/{{number}}/discussions", self._discussions),
            web.get(f"{base}/pipelines/{{pipeline}}/jobs", self._jobs),
            web.get(f"{base}/jobs/{{job}}/trace", self._trace),
            web.get(f"{base}/repository/commits/{{commit}}", self._commit),
        ]

    def over_the_limit(self):
        return web.HTTPTooManyRequests(text="Retry later", headers={"Retry-After": "60"})

    async def review(self, number, by, body, line_comment=None, approves=False):
        self._now += timedelta(minutes=5)
        if line_comment:
            position = {"new_path": "app.py", "new_line": 1}
            self._note(number, by, line_comment, type="DiffNote", resolved=False, position=position)
        if body:
            self._note(number, by, body)
        self._note(number, by, "approved this merge request" if approves else "requested changes", system=True)

    async def comment(self, number, by, body):
        self._now += timedelta(minutes=5)
        self._note(number, by, body)

    def _note(self, number, by, body, **more):
        author = {"id": USERS[by], "username": by}
        note = {"id": next(self.ids), "body": body, "author": author, "created_at": self._now.isoformat()}
        self.pull(number).reviews.append(note | {"system": False, "type": None} | more)

    def _shown(self, pull):
        pull.draft = pull.title.startswith("Draft:")
        return {
            "iid": pull.number,
            "web_url": f"{self.url}/{self.name}/-/merge_requests/{pull.number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "title": pull.title,
            "description": pull.body or None,
            "draft": pull.draft,
            "sha": pull.head,
            "source_project_id": PROJECT,
            "target_project_id": PROJECT,
            "has_conflicts": pull.conflicts,
        }

    def _latest_pipeline(self, pull):
        """It stays that of an earlier commit until the new one has its own."""
        if not self.jobs:
            return None
        commit, (job, *_) = list(self.jobs.items())[-1]
        place = {"sha": commit, "ref": pull.branch}
        if self.tests_merged_results:
            place = {"sha": commit[::-1], "ref": f"refs/merge-requests/{pull.number}/merge"}
        return {"id": job["id"], "project_id": PROJECT, "status": STATUSES[job["state"]], **place}

    async def _commit(self, request):
        return {"parent_ids": [self.head_of("main"), request.match_info["commit"][::-1]]}

    async def _user(self, request):
        return {"id": USERS["bot"], "username": "bot"}

    async def _project(self, request):
        if request.match_info["project"] != self.name:
            raise refusal(web.HTTPNotFound, "404 Project Not Found")
        return {"id": PROJECT, "path_with_namespace": self.name}

    async def _member(self, request):
        levels = {USERS["bot"]: 30 if self.may_push else 20, USERS["wren"]: 30, USERS["rita"]: 20}
        if int(request.match_info["user"]) not in levels:
            raise refusal(web.HTTPNotFound, "404 Not found")
        return {"access_level": levels[int(request.match_info["user"])]}

    async def _list(self, request):
        own = [self._shown(pull) for pull in self.open_from(request.query["source_branch"])]
        return [*(shown | {"iid": 999, "source_project_id": 8} for shown in own), *own]  # A fork's comes first.

    async def _create(self, request):
        asked = await request.json()
        if self.open_from(asked["source_branch"]):
            raise refusal(web.HTTPConflict, ["Another open merge request already exists for this source branch: !1"])
        keys = ("source_branch", "target_branch", "title", "description")
        return self._shown(self.add_pull(*(asked[key] for key in keys)))

    async def _get(self, request):
        pull = self.pull(request.match_info["number"])
        return self._shown(pull) | {"head_pipeline": self._latest_pipeline(pull)}

    async def _update(self, request):
        pull, asked = self.pull(request.match_info["number"]), await request.json()
        pull.title, pull.body = asked.get("title", pull.title), asked.get("description", pull.body)
        return self._shown(pull)

    async def _discussions(self, request):
        notes = self.pull(request.match_info["number"]).reviews
        return self.page(request, [{"individual_note": not note["type"], "notes": [note]} for note in notes], 20)

    async def _jobs(self, request):
        jobs = next(jobs for jobs in self.jobs.values() if jobs[0]["id"] == int(request.match_info["pipeline"]))
        shown = [{"id": job["id"], "name": job["name"], "status": STATUSES[job["state"]]} for job in jobs]
        shown.append({"id": 1, "name": "experiment", "status": "failed", "allow_failure": True})
        return self.page(request, [job for job in shown if job["status"] == request.query["scope"]], 20)

    async def _trace(self, request):
        cleanup = "section_start:1767323045:cleanup_file_variables\r\x1b[0K\x1b[36;1mCleaning up\x1b[0;m\n"
        return web.Response(text=f"section_start:1767323040:step_script\r\x1b[0K\n{self.log_of(request)}\n{cleanup}")
