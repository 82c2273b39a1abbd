"""The whole life of a pull request, on a real Gitea."""

from tests.support.bridge import make_repository, script
from tests.support.forges.gitea import add_workflow
from tests.support.forges.story import prepare_workspace, steps_for, tell_the_story

CODER = {"isolation": "worktree", "check": ["sh", "check.sh"]}


def request_for(command):
    return script(["shell", command])


async def test_from_a_mention_to_a_merge(gitea, team, new_bridge):
    site = await gitea.new_site("bot")
    bridge = new_bridge(team, forges=[site.settings(pollInterval="300ms")], per_agent={"coder": CODER})
    await prepare_workspace(bridge.folder / "work", steps_for)
    await add_workflow(bridge.folder / "work")
    await site.adopt(bridge.folder / "work")
    await bridge.start()
    await tell_the_story(team, bridge, site, request_for, steps_for)
    assert "> E  assert 2 == 3" in bridge.events("prompt")[2]["text"]


async def test_giteas_own_refusals_are_named_and_no_work_is_lost(gitea, slack, new_bridge):
    site = await gitea.new_site()
    bridge = new_bridge(slack, forges=[site.settings()], per_agent={"coder": {"isolation": "worktree"}})
    make_repository(bridge.folder / "work")
    await site.adopt(bridge.folder / "work")
    await bridge.start()
    thread = await slack.ask(f"@coder {script(['shell', 'touch new.py'], ['say', 'Made.'])}", "Made.")

    await site.call("PUT", "/collaborators/bot", permission="read")
    await slack.ask("!pr", "lacks the right", thread)
    await site.call("PUT", "/collaborators/bot", permission="write")
    await site.call("POST", "/branch_protections", rule_name="sidekicks/*")
    await slack.ask("!pr", "protects that branch", thread)
    await site.call("DELETE", "/branch_protections/sidekicks%2F*")
    for token, words in (("a-revoked-token", "did not accept the bridge’s login"), (site.token, "Opened pull request")):
        bridge.settings["forges"] = [site.settings(token=token)]
        bridge.write()
        await slack.ask("!reload", "reloaded", by="boss")
        await slack.ask("!pr", words, thread)
    assert [file["filename"] for file in await site.call("GET", "/pulls/1/files")] == ["new.py"]
