"""What the fakes of GitHub and GitLab share: a real git repository over HTTP, tokens, ETags and a rate limit."""

import asyncio
import json
import subprocess
import time
from base64 import b64decode
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count
from uuid import uuid4

from aiohttp import web

from tests.support.forges.site import GIT_ENVIRONMENT, ForgeSite, git

USERS = {"bot": 1, "wren": 2, "rita": 3, "nobody": 4}


@dataclass
class FakePull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool = False
    state: str = "open"
    conflicts: bool = False
    head: str = ""
    reviews: list = field(default_factory=list)


def refusal(kind, message, headers=None, **more):
    return kind(text=json.dumps({"message": message, **more}), content_type="application/json", headers=headers)


class FakeForge(ForgeSite):
    limit_headers = None
    """The prefix of their names."""

    def __init__(self, folder):
        self.token = f"token-{uuid4().hex}"
        self.bare = folder / f"{self.name}.git"
        self.stored = []
        self.jobs = {}
        """By commit: each job's id, name, state and log."""
        self.calls = []
        """The method, path and status of each call to the API."""
        self.may_push, self.is_down = True, False
        self.loses_answers = False
        """A change is made, and then answered with an error."""
        self.limit, self.used, self.reset = 10**9, 0, time.time() + 3600
        self.ids = count(100)
        self._folder = folder

    async def open(self):
        self.bare.mkdir(parents=True)
        await git(self.bare, "init", "--bare", "-b", "main")
        app = web.Application(middlewares=[self._gate], client_max_size=2**26)
        app.add_routes([web.route("*", f"/{self.name}.git/{{rest:.*}}", self._git), *self.routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def close(self):
        await self._runner.cleanup()

    async def pulls(self):
        return [vars(self.pull(pull.number)) for pull in self.stored]

    async def report(self, number, state, log=""):
        self.jobs[self.pull(number).head] = [{"id": next(self.ids), "name": "tests", "state": state, "log": log}]

    async def edit(self, number, body):
        self.pull(number).body = body

    async def merge(self, number):
        pull = self.pull(number)
        squashed = await git(self.bare, "commit-tree", f"{pull.head}^{{tree}}", "-p", pull.base, "-m", pull.title)
        await git(self.bare, "update-ref", f"refs/heads/{pull.base}", squashed)
        await git(self.bare, "update-ref", "-d", f"refs/heads/{pull.branch}")
        pull.state = "merged"

    async def close_pull(self, number):
        self.pull(number).state = "closed"

    def pull(self, number):
        if not 0 < int(number) <= len(self.stored):
            raise refusal(web.HTTPNotFound, "Not Found")
        pull = self.stored[int(number) - 1]
        if pull.state == "open":
            pull.head = self.head_of(pull.branch) or pull.head
        return pull

    def head_of(self, branch):
        ref = self.bare / "refs/heads" / branch
        return ref.read_text().strip() if ref.is_file() else None

    def open_from(self, branch):
        return [self.pull(pull.number) for pull in self.stored if pull.branch == branch and pull.state == "open"]

    def add_pull(self, *facts, **more):
        self.stored.append(FakePull(len(self.stored) + 1, *facts, **more))
        return self.pull(len(self.stored))

    def log_of(self, request):
        jobs = (job for jobs in self.jobs.values() for job in jobs)
        return next(job["log"] for job in jobs if job["id"] == int(request.match_info["job"]))

    @staticmethod
    def page(request, items, default=30):
        size, number = min(100, int(request.query.get("per_page", default))), int(request.query.get("page", 1))
        return items[(number - 1) * size : number * size]

    @web.middleware
    async def _gate(self, request, handler):
        if self.is_down:
            return web.Response(status=502, text="<html>Bad Gateway</html>")
        if not request.path.startswith("/api/"):
            return await handler(request)
        if time.time() >= self.reset:
            self.used, self.reset = 0, time.time() + 3600
        try:
            response = await self._answer(request, handler)
        except web.HTTPException as error:
            response = web.Response(status=error.status, body=error.body, headers=error.headers)
        self.used += response.status != 304
        state = {"Limit": self.limit, "Remaining": max(0, self.limit - self.used), "Reset": int(self.reset)}
        response.headers.update({f"{self.limit_headers}-{name}": str(value) for name, value in state.items()})
        self.calls.append((request.method, request.path, response.status))
        return response

    async def _answer(self, request, handler):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise refusal(web.HTTPUnauthorized, "Bad credentials")
        if self.used >= self.limit:
            raise self.over_the_limit()
        if request.method != "GET" and not self.may_push:
            raise refusal(web.HTTPForbidden, "Resource not accessible by personal access token")
        answer = await handler(request)
        if self.loses_answers and request.method != "GET":
            raise web.HTTPGatewayTimeout
        if isinstance(answer, web.Response):
            return answer
        etag = f'W/"{sha256(json.dumps(answer).encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers={"ETag": etag})
        return web.json_response(answer, status=201 if request.method == "POST" else 200, headers={"ETag": etag})

    async def _git(self, request):
        """Anyone may fetch. A push needs the token."""
        if "git-receive-pack" in request.path_qs:
            password = b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).partition(b":")[2]
            if password.decode() != self.token:
                return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
            if not self.may_push:
                return web.Response(status=403, text="Write access to repository not granted.")
        env = GIT_ENVIRONMENT | {
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.content_type,
        }
        options = {"input": await request.read(), "env": env, "capture_output": True}
        done = await asyncio.to_thread(subprocess.run, ["git", "http-backend"], **options)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        return web.Response(body=body, headers=dict(line.split(": ", 1) for line in head.decode().splitlines()))
