"""What a turn ran is on record, whatever the agent says about it."""

from tests.support.bridge import make_repository, script
from tests.support.waiting import until, until_async

SECRET = "sk-live-4f9a1c77e2b8"


async def test_the_last_line_and_the_log_contradict_a_false_claim(chat):
    failure = "".join(f"line {number}\n" for number in range(30)) + "\x1b[31mFAILED\x1b[0m test_limit"
    steps = [
        ["tools", 1],
        ["command", "make test", 2, failure],
        ["command", "grep -r LIMIT", 1],
        ["command", "git status", 0, "clean"],
        ["say", "All tests pass."],
    ]
    thread = await chat.ask(f"@coder {script(*steps)}", "3 commands")
    assert chat.texts(thread) == ["All tests pass.\n\n🔧 3 commands, the last `make test` failed"]
    await chat.ask("thanks", "echo: thanks", thread)
    await chat.ask("!log", "last ran here", thread)
    shown = chat.texts(thread)[2]
    assert "- ✓ `Read file 0`\n- ✗ `make test` (status 2)" in shown
    assert ("FAILED test_limit" in shown, "line 3\n" in shown, "clean" in shown) == (True, False, False)
    ((name, whole),) = await until_async(lambda: chat.uploads(thread))
    assert name == "log.txt" and b"    line 3\n" in whole and "✓ git status\n    clean".encode() in whole


async def test_log_all_attaches_every_turn_masked_and_unasked_calls_are_audited(slack, new_bridge):
    agents = {"coder": {"env": {"MY_API_KEY": SECRET}}}
    bridge = await new_bridge(slack, agents=agents, per_agent={"coder": {"autoApprove": ["make *"]}}).start()
    thread = await slack.ask("@coder hello", "echo: hello")
    await slack.ask("!log", "No agent has run anything", thread)
    await slack.ask(script(["command", "make test", 1, "x" * 30_000 + "END", True]), "`make test` failed", thread)
    steps = script(
        ["command", "make test", 1, "", True], ["command", "env", 0, f"key={SECRET}"], ["command", "make test"]
    )
    await slack.ask(steps, "3 commands, the last `make test` passed", thread)
    await bridge.restart()
    await slack.say("!log all", thread)
    ((_, whole),) = await until_async(lambda: slack.uploads(thread))
    assert (whole.count(b"== @coder"), b"xEND" in whole, len(whole) < 9000) == (2, True, True)
    assert "key=•••".encode() in whole
    audited = [(entry["action"], entry["detail"]) for entry in bridge.command("audit") if entry["action"] != "asked"]
    assert sorted(audited) == [
        *[("auto-approved", "make test")] * 2,
        ("ran unasked", "env"),
        ("ran unasked", "make test"),
    ]


async def test_changes_are_counted_and_notices_stand_apart(slack, new_bridge):
    bridge = new_bridge(slack)
    make_repository(bridge.folder / "work")
    await bridge.start()
    notice = {"sessionUpdate": "notice", "severity": "warning", "title": "Model *unknown*"}
    edit = ["shell", "echo LIMIT = 2 > app.py; seq 3 > new.txt; printf Done"]
    thread = await slack.ask(f"@coder {script(['update', notice], ['tools', 2], edit, ['update', notice])}", "changed")
    assert slack.texts(thread) == ["Done\n\n🔧 2 files changed, +4 −1 · 2 tool calls\n\n⚠️ Model \\*unknown\\*"]


def checked(new_bridge, team, check, **more):
    settings = {"isolation": "worktree", "check": ["sh", "-c", check], **more.pop("settings", {})}
    bridge = new_bridge(team, per_agent={"coder": settings}, **more)
    make_repository(bridge.folder / "work")
    return bridge


async def test_a_failed_check_sends_the_agent_back_with_its_output(team, new_bridge):
    bridge = await checked(new_bridge, team, "grep -q 3 app.py || { cat fix; exit 1; }").start()
    thread = await team.ask("@coder hello", "echo: hello")
    (bridge.script_folder / "fix").write_text("STEPS " + script(["shell", "echo LIMIT = 3 > app.py; printf Fixed"]))
    await team.ask(script(["shell", f"cp {bridge.script_folder}/fix .; printf Done"]), "passed", thread)
    assert team.texts(thread)[1].startswith("Done\n\nFixed\n\n🔧 2 files changed, +2 −1 · ✅ the check `sh -c")
    assert team.texts(thread)[1].endswith("passed (1 attempt to fix it)")
    assert "ended with status 1" in bridge.events("prompt")[-1]["text"]
    await team.ask("why?", "echo: why?", thread)
    assert team.texts(thread)[2] == "echo: why?"


async def test_fix_attempts_end_at_their_limit_or_the_budget_and_the_check_is_confined(slack, new_bridge, tmp_path):
    (tmp_path / "marker").write_text("outside")
    budgets = [{"person": "*", "turns": 5, "per": "month"}]
    bridge = await checked(new_bridge, slack, "cat link", budgets=budgets).start()
    thread = await slack.ask(
        f"@coder {script(['shell', f'ln -s {tmp_path}/marker link'])}", "failed: see `!log` (2 attempts to fix it)"
    )
    await slack.ask("!log", "the bridge’s check, status 1", thread)
    assert "outside" not in "".join(slack.texts(thread))
    await slack.ask(script(["shell", "touch b"]), "(1 attempt to fix it)", thread)
    assert "budget" in slack.texts(thread)[-1]
    assert len(bridge.events("prompt")) == 5


async def test_a_check_can_be_stopped_has_a_time_limit_and_catches_up_on_a_stopped_turn(slack, new_bridge):
    settings = {"checkTimeout": "3s", "maxFixAttempts": 0}
    bridge = await checked(new_bridge, slack, "sleep 600", settings=settings).start()
    thread = await slack.ask(f"@coder {script(['shell', 'touch a'])}", "Checking with")
    await slack.ask("!stop", "Stopped by Ana", thread)
    await slack.ask("go on", "failed: see `!log`", thread)
    await slack.ask("!log", "ran past 3 s", thread)
    await until(lambda: len(bridge.logged("turn ended")) == 2)
