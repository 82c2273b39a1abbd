"""The figures of docs/pull-requests.md: `pytest -s tests/system/forges/measure.py`. It takes eight minutes."""

import asyncio
import time
from statistics import median

import psutil
import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.pull_requests import PullRequestRow, PullRequestStore
from tests.forges.conftest import github  # noqa: F401
from tests.support.bridge import make_repository, script
from tests.support.forges.site import git
from tests.support.waiting import until

WINDOW = 120


def cpu_of(bridge):
    return sum(psutil.Process(bridge.process.pid).cpu_times()[:4])


@pytest.mark.parametrize("forge", ["github", "gitea"])
async def test_the_time_of_a_pull_request(forge, gitea, github, slack, new_bridge):  # noqa: F811
    site = github if forge == "github" else await gitea.new_site("bot")
    settings = {"coder": {"isolation": "worktree"}}
    bridge = new_bridge(slack, forges=[site.settings(pollInterval="30s")], per_agent=settings)
    work = bridge.folder / "work"
    make_repository(work)
    for number in range(1000):
        (work / f"file{number}.py").write_text(f"NUMBER = {number}\n" * 100)
    await git(work, "add", ".")
    await git(work, "commit", "-m", "Add files")
    await site.adopt(work)
    await bridge.start()
    times, cpu = [], []
    for count in range(1, 10):
        thread = await slack.say(f"@coder {script(['shell', 'sed -i 1d file1?.py'])}")
        await until(lambda count=count: len(bridge.logged("turn ended")) == count)
        await asyncio.sleep(1)
        start, start_cpu = time.monotonic(), cpu_of(bridge)
        await slack.ask("!pr", "Opened pull request", thread)
        times.append(time.monotonic() - start)
        cpu.append(cpu_of(bridge) - start_cpu)
    assert len(await site.pulls()) == len(times)
    print(f"\n{forge}: median {median(times):.2f} s, longest {max(times):.2f} s, CPU with git {median(cpu):.2f} s")


@pytest.mark.timeout(3 * WINDOW)
@pytest.mark.parametrize("is_busy", [False, True])
async def test_two_hundred_open_pull_requests(is_busy, github, slack, new_bridge):  # noqa: F811
    """In a busy repository each push changes the ETag of every pull request."""
    bridge = new_bridge(slack, forges=[github.settings(pollInterval="30s")])
    (bridge.folder / "state").mkdir()
    with open_database(bridge.folder / "state/state.db") as db:
        for number in range(1, 201):
            github.add_pull(f"b{number}", "main", "T", "", head=f"{number:040x}")
            thread = Thread("slack", slack.room, str(number))
            PullRequestStore(db).save(PullRequestRow(thread, github.remote, "b", "main", "dev", 1, number=number))
    await bridge.start()
    await until(lambda: len(github.calls) >= 800, limit=WINDOW)  # Every ETag is known.
    github.limit, github.used, github.reset = 5000, 0, time.time() + 3600
    calls, cpu = len(github.calls), cpu_of(bridge)
    for _ in range(WINDOW):
        github.pushed_at += is_busy
        await asyncio.sleep(1)
    calls, counted = (len(github.calls) - calls) * 60 / WINDOW, github.used * 3600 / WINDOW
    print(f"\n{calls:.0f} calls a minute, {counted:.0f} counted an hour, {(cpu_of(bridge) - cpu) / WINDOW:.1%} CPU")
    assert 0 < calls < 900 and counted < 5000
