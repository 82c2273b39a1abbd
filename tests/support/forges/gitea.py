"""A real Gitea on loopback, with a stand-in for its Actions runner that reports what the test says."""

import asyncio
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

import aiohttp

from tests.support.forges.site import ForgeSite, git
from tests.support.waiting import until_async

PASSWORD = "a-Password-for-tests-1"
WORKFLOW = "on: pull_request\njobs:\n  tests:\n    runs-on: linux\n    steps:\n      - run: make test\n"
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""


async def add_workflow(folder):
    (folder / ".gitea/workflows").mkdir(parents=True)
    (folder / ".gitea/workflows/ci.yaml").write_text(WORKFLOW)
    await git(folder, "add", ".")
    await git(folder, "commit", "-m", "Add CI")


@asynccontextmanager
async def running_gitea(program):
    """Gitea refuses to run as root, so for root it runs as nobody."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "app.ini").write_text(SETTINGS.format(port=port))
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        options = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": folder, "USER": user.pw_name}, "text": True}
        if os.geteuid() == 0:
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (folder, f"{folder}/app.ini"):
                shutil.chown(path, user.pw_uid, user.pw_gid)
        gitea = [program, "--work-path", folder, "--config", f"{folder}/app.ini"]
        admin = ["--username", "root", "--email", "root@example.org", "--password", PASSWORD, "--admin"]
        for words in (["migrate"], ["admin", "user", "create", *admin, "--access-token"]):
            done = await asyncio.to_thread(subprocess.run, [*gitea, *words], capture_output=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        with subprocess.Popen([*gitea, "web"], stdin=subprocess.DEVNULL, **options) as process:
            try:
                async with aiohttp.ClientSession() as session:
                    server = GiteaServer(f"http://127.0.0.1:{port}", done.stdout.split()[-1], session)
                    await server.prepare()
                    yield server
            finally:
                process.kill()


class GiteaServer:
    def __init__(self, url, admin_token, session):
        self.url, self.session, self._admin_token = url, session, admin_token

    async def call(self, method, path, by="root", **body):
        headers = {"Authorization": f"token {self._admin_token}", "Sudo": by}
        async with self.session.request(method, f"{self.url}/api/v1{path}", headers=headers, json=body or None) as got:
            assert got.ok, (path, got.status, await got.text())
            return await got.json() if await got.read() else None

    async def prepare(self):
        async def is_up():
            with suppress(aiohttp.ClientConnectionError):
                return await self.call("GET", "/version")

        await until_async(is_up)
        for name in ("acme", "bot", "wren", "rita"):
            account = {"username": name, "email": f"{name}@example.org", "password": PASSWORD}
            await self.call("POST", "/admin/users", **account, must_change_password=False)
        asked = {"name": "bridge", "scopes": ["write:repository"]}
        headers = {"Authorization": aiohttp.encode_basic_auth("bot", PASSWORD)}
        async with self.session.post(f"{self.url}/api/v1/users/bot/tokens", json=asked, headers=headers) as got:
            self.bot_token = (await got.json())["sha1"]

    async def new_site(self, owner="acme", private=True):
        """The token of the bridge's account, `bot`, has only the scope that the manual asks for."""
        name = f"shop-{uuid4().hex[:8]}"
        await self.call("POST", f"/admin/users/{owner}/repos", name=name, private=private, default_branch="main")
        site = GiteaSite(self, f"{owner}/{name}")
        for user, permission in (("bot", "write"), ("wren", "write"), ("rita", "read")):
            if user != owner:
                await site.call("PUT", f"/collaborators/{user}", permission=permission)
        return site


class GiteaSite(ForgeSite):
    type = "gitea"

    def __init__(self, server, name):
        self.server, self.name, self.url, self.token = server, name, server.url, server.bot_token
        self._runner, self._tasks = None, {}

    async def call(self, method, path, by="root", **body):
        return await self.server.call(method, f"/repos/{self.name}{path}", by, **body)

    async def pulls(self):
        found = sorted(await self.call("GET", "/pulls?state=all"), key=lambda pull: pull["number"])
        return [pull | {"branch": pull["head"]["ref"], "head": pull["head"]["sha"]} for pull in found]

    async def report(self, number, state, log=""):
        """Speak as the runner of the job that `WORKFLOW` has made for the pull request's head."""
        head = (await self.call("GET", f"/pulls/{number}"))["head"]["sha"]
        await until_async(lambda: self._take_task(head))
        task = self._tasks[head]
        if state != "pending":
            rows = [{"time": "2026-01-02T03:04:05Z", "content": line} for line in log.splitlines() or ["ok"]]
            await self._as_runner("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
            result = {"passed": "RESULT_SUCCESS", "failed": "RESULT_FAILURE"}[state]
            await self._as_runner("UpdateTask", state={"id": task, "result": result})

    async def _take_task(self, head):
        if self._runner is None:
            token = (await self.call("POST", "/actions/runners/registration-token"))["token"]
            self._runner = (await self._as_runner("Register", name="test", token=token, labels=["linux"]))["runner"]
        if task := (await self._as_runner("FetchTask")).get("task"):
            self._tasks[task["context"]["event"]["pull_request"]["head"]["sha"]] = task["id"]
        return head in self._tasks

    async def _as_runner(self, method, **body):
        headers = self._runner and {"x-runner-uuid": self._runner["uuid"], "x-runner-token": self._runner["token"]}
        url = f"{self.url}/api/actions/runner.v1.RunnerService/{method}"
        async with self.server.session.post(url, json=body, headers=headers) as got:
            assert got.ok, (method, await got.text())
            return await got.json()

    async def review(self, number, by, body, line_comment=None, approves=False):
        event = "APPROVED" if approves else "COMMENT" if line_comment else "REQUEST_CHANGES"
        comments = [{"path": "app.py", "new_position": 1, "body": line_comment}] if line_comment else []
        await self.call("POST", f"/pulls/{number}/reviews", by, event=event, body=body, comments=comments)

    async def comment(self, number, by, body):
        await self.call("POST", f"/issues/{number}/comments", by, body=body)

    async def edit(self, number, body):
        await self.call("PATCH", f"/pulls/{number}", "wren", body=body)

    async def merge(self, number):
        async def is_mergeable():
            return (await self.call("GET", f"/pulls/{number}"))["mergeable"]

        await until_async(is_mergeable)
        await self.call("POST", f"/pulls/{number}/merge", "wren", Do="squash", delete_branch_after_merge=True)

    async def close_pull(self, number):
        await self.call("PATCH", f"/pulls/{number}", "wren", state="closed")
