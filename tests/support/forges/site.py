"""What a test does on a forge, whichever it is."""

import asyncio
import subprocess
from base64 import b64encode

from sidekicks_bridge.config.forge_remotes import RepositoryAddress
from sidekicks_bridge.config.forges import ForgeSettings

GIT_ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "GIT_TERMINAL_PROMPT": "0",
    **{f"GIT_{who}_NAME": "Wren" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "wren@example.org" for who in ("AUTHOR", "COMMITTER")},
}


async def git(folder, *words):
    command = ["git", *map(str, words)]
    done = await asyncio.to_thread(subprocess.run, command, cwd=folder, env=GIT_ENVIRONMENT, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


class ForgeSite:
    """One repository. The bridge's account and `wren` may write to it, and `rita` may only read it.

    A subclass has these coroutines: `pulls()`, which gives each pull request's number, title, body, draft, branch and
    head; `report(number, state, log)`, for the job `tests`; `review(number, by, body, line_comment, approves)`;
    `comment(number, by, body)`; `edit(number, body)`; `merge(number)`, which squashes; and `close_pull(number)`.
    """

    type = url = name = token = None

    @property
    def remote(self):
        return f"{self.url}/{self.name}.git"

    def settings(self, **more):
        return {"type": self.type, "url": self.url, "token": self.token, "pollInterval": "100ms", **more}

    def address(self, **more):
        return RepositoryAddress(ForgeSettings.model_validate(self.settings(**more)), self.name)

    async def git(self, folder, *words):
        credentials = b64encode(f"git:{self.token}".encode()).decode()
        return await git(folder, "-c", f"http.extraHeader=Authorization: Basic {credentials}", *words)

    async def adopt(self, folder):
        """Make this the origin of a repository."""
        await git(folder, "remote", "add", "origin", self.remote)
        await self.git(folder, "push", "-u", "origin", "main")

    async def commit(self, folder, branch, path, text, start="origin/main"):
        """Push a commit as someone else, from a clone in `folder`."""
        if folder.exists():
            await self.git(folder, "fetch", "origin")
        else:
            await self.git(folder.parent, "clone", self.remote, folder)
        await git(folder, "checkout", "--detach", start)
        (folder / path).write_text(text)
        await git(folder, "add", ".")
        await git(folder, "commit", "-m", f"Change {path}")
        await self.git(folder, "push", "origin", f"HEAD:refs/heads/{branch}")
        return await git(folder, "rev-parse", "HEAD")
