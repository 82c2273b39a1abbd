"""The whole life of a pull request, on a real Gitea."""

from tests.support.bridge import script
from tests.support.forges.gitea import add_workflow
from tests.support.forges.story import prepare_workspace, steps_for, tell_the_story

CODER = {"isolation": "worktree", "check": ["sh", "check.sh"]}


async def test_from_a_mention_to_a_merge(gitea, team, new_bridge):
    site = await gitea.new_site("bot")
    bridge = new_bridge(team, forges=[site.settings(pollInterval="300ms")], per_agent={"coder": CODER})
    await prepare_workspace(bridge.folder / "work", steps_for)
    await add_workflow(bridge.folder / "work")
    await site.adopt(bridge.folder / "work")
    await bridge.start()
    thread = await tell_the_story(team, bridge, site, lambda command: script(["shell", command]), steps_for)
    assert "> E  assert 2 == 3" in bridge.events("prompt")[2]["text"]
    print(*team.texts(thread), (await site.pulls())[0]["body"], sep="\n---\n")
