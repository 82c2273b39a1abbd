"""`!pr` for an agent in a container without a network. The engine is a stand-in."""

from tests.forges.conftest import github  # noqa: F401
from tests.support.bridge import script
from tests.support.forges.site import git
from tests.system.runtimes.test_runtimes import in_places, place  # noqa: F401


@in_places("docker")
async def test_the_work_is_pushed_by_the_bridge_and_the_token_stays_there(place, github, slack, cleanup):  # noqa: F811
    await github.adopt(place.work)
    bridge = place.bridge(slack, {"isolation": "worktree"}, env={"PATH": f"{place.folder}/bin:/usr/bin:/bin"})
    bridge.settings["forges"] = [github.settings()]
    cleanup.push_async_callback(bridge.close)
    await bridge.start()

    thread = await slack.ask(f"@coder {script(['shell', 'echo LIMIT = 2 > app.py'], ['say', 'Made.'])}", "Made.")
    await slack.ask("!pr", "Opened pull request", thread)
    assert await git(github.bare, "show", f"{github.stored[0].branch}:app.py") == "LIMIT = 2"
    await github.merge(1)
    await slack.reply(thread, "cleaned up")
    forge = github.address().forge
    for path in (path for path in place.folder.rglob("*") if path.is_file() and path.name != "bridge.yaml"):
        assert not any(secret.encode() in path.read_bytes() for secret in (github.token, forge.git_credentials)), path
