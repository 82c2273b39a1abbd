"""One bridge on Slack's fake and a fake GitHub. Each test keeps to its own threads and pull requests."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest

from tests.support.bridge import Bridge, script
from tests.support.forges.github import FakeGitHub
from tests.support.forges.site import git
from tests.support.forges.story import count_is, prepare_workspace
from tests.support.slack import SlackTeam
from tests.support.waiting import until

SECRET = "sk-live-4f9a1c77e2b8"


@dataclass
class Project:
    team: SlackTeam
    bridge: Bridge
    site: FakeGitHub

    async def work(self, command="echo LIMIT = 2 | tee app.py", thread=None, agent="coder", says="Done.", by="ana"):
        """Have an agent run a command, and return the thread once all its turns have ended."""
        ended = len(self.bridge.logged("turn ended"))
        sent = await self.team.say(f"@{agent} {script(['tools', 1], ['shell', command], ['say', says])}", thread, by)
        await until(lambda: len(self.bridge.logged("turn ended")) > ended, lambda: self.bridge.log)
        return thread or sent

    async def opened(self, **work):
        thread = await self.work(**work)
        await self.team.ask("!pr", "Opened pull request", thread)
        return thread, self.site.stored[-1]

    async def pushes(self, thread, count):
        await count_is(self.team, thread, "🔀 Pushed", count)

    async def file(self, pull, path="app.py"):
        return await git(self.site.bare, "show", f"{pull.branch}:{path}")

    async def polls(self, pull, count=2):
        """Wait until the pull request has been read whole, this many more times."""
        start = len(self.site.calls)
        path = f"/pulls/{pull.number}/reviews"
        await until(lambda: sum(call[1].endswith(path) for call in self.site.calls[start:]) > count)

    def said(self, thread):
        return "\n".join(self.team.texts(thread))


@pytest.fixture(scope="session")
async def shared_project(tmp_path_factory):
    folder, team = tmp_path_factory.mktemp("project"), SlackTeam()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(team.close)
        await team.open()
        site = await FakeGitHub(tmp_path_factory.mktemp("github")).open()
        stack.push_async_callback(site.close)
        await prepare_workspace(folder / "work", lambda command: "Remove it.")
        await site.adopt(folder / "work")
        await git(folder, "clone", "--bare", "work", "plain.git")
        await git(folder, "clone", "plain.git", "plain")
        own = {"isolation": "worktree"}
        settings = {
            "coder": own,
            "checked": own | {"check": ["sh", "check.sh"], "maxFixAttempts": 0},
            "careful": own | {"check": ["sh", "check.sh"], "maxFixAttempts": 1},
            "guarded": own | {"approvers": [team.user("ana"), team.user("bob")], "fourEyes": True},
            "plain": own,
        }
        agents = {name: {} for name in settings} | {"plain": {"workspace": "plain"}}
        more = {"limits": {"maxRunningAgents": len(agents)}, "env": {"MY_API_KEY": SECRET}}
        bridge = Bridge(folder, team, agents=agents, per_agent=settings, forges=[site.settings()], **more)
        stack.push_async_callback(bridge.close)
        yield Project(team, await bridge.start(), site)


@pytest.fixture
def project(shared_project):
    yield shared_project
    for pull in shared_project.site.stored:
        pull.state = "closed" if pull.state == "open" else pull.state
