"""Where a thread's checkout starts, who works in it, and when it goes, through the real program."""

import asyncio

from tests.support.bridge import make_repository, script
from tests.support.forges.github import FakeGitHub
from tests.support.forges.site import git
from tests.support.waiting import until

ISOLATED = {"coder": {"isolation": "worktree"}}


async def run(team, agent, command, thread=None):
    """Returns the thread, and the reply in which the agent shows what its shell printed."""
    before = len(team.texts(thread)) if thread else 0
    sent = await team.say(f"@{agent} {script(['shell', f'{{ {command}; }} 2>&1; echo over'])}", thread)
    thread = thread or sent
    (text,) = await until(lambda: [t for t in team.texts(thread)[before:] if "over" in t], lambda: team.texts(thread))
    return thread, text


async def test_new_threads_start_from_the_remote_or_are_told_why_not(slack, new_bridge, tmp_path, cleanup):
    forge = await FakeGitHub(tmp_path / "forge").open()
    cleanup.push_async_callback(forge.close)
    bridge = new_bridge(slack, per_agent=ISOLATED, forges=[forge.settings()])
    make_repository(work := bridge.folder / "work")
    await forge.adopt(work)
    await forge.commit(tmp_path / "theirs", "main", "app.py", "LIMIT = 7\n")
    await bridge.start()
    for _, text in await asyncio.gather(*(run(slack, "coder", "cat app.py") for _ in range(2))):
        assert "LIMIT = 7" in text
    assert (work / "app.py").read_text() == "LIMIT = 1\n"

    forge.is_down = True
    thread, text = await run(slack, "coder", "cat app.py")
    assert "LIMIT = 7" in text
    assert "502" in (await slack.reply(thread, "could not be fetched")).text


async def test_a_reviewer_without_isolation_joins_the_threads_worktree(slack, new_bridge):
    bridge = new_bridge(slack, agents={"coder": {}, "reviewer": {}}, per_agent=ISOLATED)
    make_repository(work := bridge.folder / "work")
    await bridge.start()
    thread, text = await run(slack, "reviewer", "echo note > note; pwd")
    assert text.split()[0] == str(work)
    await run(slack, "coder", "echo LIMIT = 2 > app.py", thread)
    await slack.reply(thread, "another checkout than")
    _, text = await run(slack, "reviewer", "cat app.py", thread)
    assert "LIMIT = 2" in text
    await slack.ask("@reviewer !diff", "+LIMIT = 2", thread)
    assert "LIMIT = 1" in (await run(slack, "reviewer", "cat app.py"))[1]


async def test_a_thread_that_changed_nothing_leaves_nothing_and_can_go_on(slack, new_bridge):
    bridge = new_bridge(slack, per_agent=ISOLATED, limits={"stopIdleAgentsAfter": "1s"})
    make_repository(work := bridge.folder / "work")
    (work / ".git/info/exclude").write_text(".env\n")
    await bridge.start()
    await asyncio.gather(run(slack, "coder", "touch new"), run(slack, "coder", "touch .env"))
    thread, text = await run(slack, "coder", "basename $PWD")
    await until(lambda: bridge.logged("worktree removed"), lambda: bridge.log)
    (checkout,) = bridge.room_folder(slack).glob("checkouts/*")
    left = [path.name for path in checkout.glob(".sidekicks/worktrees/*")]
    refs = await git(checkout, "branch", "--list", "sidekicks/*") + await git(work, "for-each-ref")
    assert len(list(checkout.glob(".sidekicks/worktrees/*/.git"))) == 2
    assert text.split()[0] not in f"{left} {refs}"
    assert "LIMIT = 1" in (await run(slack, "coder", "cat app.py", thread))[1]
