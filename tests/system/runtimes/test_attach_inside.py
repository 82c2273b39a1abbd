"""`attach` to an agent in another place, where the pseudo-terminal has to be made."""

# ruff: noqa: F401, F811
from tests.system.runtimes.places import write_program
from tests.system.runtimes.test_runtimes import in_places, place, serve
from tests.workspace.test_attach import attach


@in_places("docker", "ssh")
async def test_a_shell_opens_inside_and_the_agent_is_told(place, serve, slack, cleanup):
    if place.kind == "docker":
        write_program(place.folder / "inside/bwrap", "exit 1")  # That leaves Landlock.
    (place.home / "notes").write_text("OUTSIDE")
    bridge = await serve(settings={"isolation": "worktree"})
    thread = await slack.say("@coder hello")
    await slack.reply(thread, "echo: hello")
    _, terminal = await attach(slack, bridge, thread, cleanup)
    terminal.type(f"cat {place.inner_home}/notes; echo new > new; stty size; exit 3\n")
    assert await terminal.exited() == 3
    assert terminal.has("40 120") and not terminal.has("OUTSIDE") and not terminal.has("-- sidekicks")
    await slack.say("@coder go on", thread)
    assert '"new": +1 -0' in (await bridge.event("prompt", message="go on"))["text"]
