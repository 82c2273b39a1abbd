"""From a mention to a merged pull request, with any agent, platform and forge."""

import json
import shlex

from tests.support.bridge import make_repository
from tests.support.forges.site import git
from tests.support.waiting import until, until_async


def steps_for(command):
    """The words, in a log or a review, that make the scripted agent run a command."""
    return f"STEPS {json.dumps([['shell', command], ['say', 'Fixed.']])}"


def checkouts(bridge):
    return [path.parent for path in bridge.folder.glob("state/**/app.py")]


async def count_is(team, thread, words, count):
    await until(lambda: "\n".join(team.texts(thread)).count(words) == count, lambda: team.texts(thread))


async def prepare_workspace(folder, hint):
    """Its check fails while `app.py` has a TODO, and prints what makes the agent fix that."""
    make_repository(folder)
    fix = shlex.quote(hint("sed -i /TODO/d app.py"))
    (folder / "check.sh").write_text(f"! grep TODO app.py || {{ echo {fix}; exit 1; }}\n")
    await git(folder, "add", ".")
    await git(folder, "commit", "-m", "Add a check")


async def tell_the_story(team, bridge, site, request, hint):
    """`request` asks the agent `coder` to run a command, and `hint` gives it one inside a quotation."""
    clone = bridge.folder / "clone"

    async def pushed_file(pushes):
        await count_is(team, thread, "🔀", pushes)
        await site.git(clone, "fetch", "origin", pull["branch"])
        head = await git(clone, "rev-parse", "FETCH_HEAD")

        async def forge_has_seen_it():
            return (await site.pulls())[0]["head"] == head

        await until_async(forge_has_seen_it)
        return await git(clone, "show", "FETCH_HEAD:app.py")

    await site.commit(clone, "main", "news.txt", "Pushed after the workspace was cloned.\n")
    thread = await team.say(f"@coder {request('echo LIMIT = 2 | tee app.py; echo TODO | tee -a app.py')}")
    await team.reply(thread, "passed (1 attempt to fix it)")
    await team.ask("!pr Raise the limit", "Opened pull request", thread)
    (pull,) = await site.pulls()
    assert (pull["title"], pull["draft"]) == ("Raise the limit", False)
    assert pull["branch"].startswith("sidekicks/raise-the-limit-")
    assert "✅ `sh check.sh` passed." in pull["body"] and "Requested by Ana" in pull["body"]
    assert "[See the thread](" in pull["body"]
    assert await pushed_file(1) == "LIMIT = 2"
    assert "news.txt" in await git(clone, "ls-tree", "FETCH_HEAD")

    await site.report(1, "failed", f"E  assert 2 == 3\n{hint('echo LIMIT = 3 | tee app.py')}")
    await team.reply(thread, "CI failed")
    assert await pushed_file(2) == "LIMIT = 3"

    await bridge.restart()
    await site.comment(1, "wren", hint("echo A COMMENT | tee -a app.py"))
    await site.review(1, "rita", hint("echo A READER | tee -a app.py"))
    await site.review(1, "wren", "", line_comment=hint("echo UNIT = 1 | tee -a app.py"))
    await team.reply(thread, "wren reviewed")
    assert await pushed_file(3) == "LIMIT = 3\nUNIT = 1"

    await site.report(1, "passed")
    await team.reply(thread, "have passed")
    assert len(checkouts(bridge)) == 1
    await site.merge(1)
    await team.reply(thread, "cleaned up")
    assert checkouts(bridge) == []

    said = "\n".join(team.texts(thread))
    assert [said.count(words) for words in ("CI failed", "reviewed", "have passed", "was merged")] == [1, 1, 1, 1], said
    assert await git(bridge.folder / "work", "status", "--porcelain") == ""
    for path in filter(lambda path: path.is_file() and path.name != "bridge.yaml", bridge.folder.rglob("*")):
        assert site.token.encode() not in path.read_bytes(), path
    return thread
