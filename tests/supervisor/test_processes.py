"""The life of agent processes, through the real program."""

import shlex
import subprocess
import sys

from tests.support.bridge import AGENT, script
from tests.support.waiting import alive, until


def logging_after_stop(name, then="true"):
    line = f'{{"event": "after", "agent": "{name}", "cwd": "%s"}}\\n'
    return ["sh", "-c", f'{then}; printf {shlex.quote(line)} "$(pwd -P)" >> "$SCRIPT_LOG"']


def life(bridge):
    return [f"{event['event']} {event['agent']}" for event in bridge.events("started", "ended", "after")]


async def test_at_the_cap_the_longest_idle_agent_ends_and_its_after_stop_finishes_first(matrix, new_bridge):
    agents = {name: {"afterStop": logging_after_stop(name, "sleep 0.3"), "options": {"linger": 0.2}} for name in "abc"}
    bridge = await new_bridge(matrix, agents=agents, limits={"maxRunningAgents": 2}).start()
    assert life(bridge) == []
    for name in "abac":
        await matrix.settle(name)
    assert life(bridge) == ["started a", "started b", "ended b", "after b", "started c"]
    assert bridge.events("after")[0]["cwd"] == str((bridge.folder / "work").resolve())
    assert await bridge.stop() == 0
    assert sorted(life(bridge)[5:]) == ["after a", "after c", "ended a", "ended c"]


async def test_when_all_are_busy_a_turn_is_told_its_place_and_is_not_starved(matrix, new_bridge):
    bridge = await new_bridge(matrix, agents={"a": {}, "b": {}}, limits={"maxRunningAgents": 1}).start()
    await matrix.ask(f"@a {script(['say', 'busy'], ['gate', 'go'])}", "busy")
    waiting = await matrix.ask("@b mine", "make room: number 1 in line")
    newer = await matrix.ask("@a newer", "number 2 in line")
    bridge.open_gate("go")
    await matrix.reply(newer, "echo: newer")
    assert matrix.texts(waiting) == ["echo: mine"]
    assert [event["message"] for event in bridge.events("prompt")][1:] == ["mine", "newer"]
    assert life(bridge) == ["started a", "ended a", "started b", "ended b", "started a"]


async def test_turns_past_the_limit_wait_but_one_that_waits_for_a_person_does_not_count(matrix, new_bridge):
    bridge = await new_bridge(matrix, per_agent={"coder": {"maxConcurrentTurns": 1}}).start()
    asking = await matrix.ask(f"@coder {script(['say', 'busy'], ['gate', 'go'], ['ask', 'ls'])}", "busy")
    second = await matrix.ask(f"@coder {script(['say', 'second'], ['gate', 'never'])}", "other threads: number 1")
    bridge.open_gate("go")
    await matrix.reply(second, "second")
    await matrix.reply(asking, "`!approve`")
    await matrix.ask("!approve", "answer=x-yes", asking)


async def test_turns_that_share_a_git_checkout_run_one_at_a_time(matrix, new_bridge):
    agents = {"a": {"workspace": "work/one"}, "b": {"workspace": "work/two"}}
    bridge = new_bridge(matrix, agents=agents)
    for folder in ("one", "two"):
        (bridge.folder / "work" / folder).mkdir()
    subprocess.run(["git", "init", "-q", bridge.folder / "work"], check=True)
    await bridge.start()
    first = await matrix.ask(f"@a {script(['ask', 'ls'])}", "`!approve`")
    second = await matrix.ask("@b next", "git checkout: number 1")
    await matrix.say("!approve", first)
    await matrix.reply(second, "echo: next")
    assert [event["event"] for event in bridge.events("prompt", "done")] == ["prompt", "done", "prompt", "done"]


async def test_an_idle_stop_ends_tools_that_left_the_group_and_an_after_stop_that_hangs(matrix, new_bridge):
    agents = {"coder": {"afterStop": ["sh", "-c", "echo $$ > after.pid; exec sleep 300"], "options": {"linger": 300}}}
    limits, per_agent = {"stopIdleAgentsAfter": "0.5s"}, {"coder": {"afterStopTimeout": "0.5s"}}
    bridge = await new_bridge(matrix, agents=agents, limits=limits, per_agent=per_agent).start()
    steps = script(
        ["spawn", "trap '' TERM; sleep 300"],
        ["spawn", "exec sleep 300", {"with": {"start_new_session": True, "env": {}}}],
        ["spawn", "sleep 300 & echo $! > orphan.pid", {"with": {"start_new_session": True}}],
        ["say", "spawned"],
    )
    await matrix.ask(f"@coder {steps}", "spawned")
    await until(lambda: bridge.logged("afterStop failed"), lambda: bridge.log)
    await matrix.settle()
    pids = [event["child"] for event in bridge.events("spawned")] + [bridge.events("started")[0]["pid"]]
    orphan, after = ((bridge.folder / "work" / name).read_text() for name in ("orphan.pid", "after.pid"))
    pids += [f"{pids[-1].split()[0]} {orphan}", int(after)]
    assert [pid for pid in pids if alive(pid)] == []


async def test_a_crash_keeps_the_text_shows_masked_stderr_and_backs_off_when_it_repeats(matrix, new_bridge):
    agents = {"coder": {"env": {"API_KEY": "sk-0123456789"}, "afterStop": logging_after_stop("coder")}}
    bridge = await new_bridge(matrix, agents=agents).start()
    steps = script(["say", "So far"], ["spawn", "sleep 300"], ["stderr", "bad key $API_KEY"], ["exit", 3])
    thread = await matrix.ask(f"@coder {steps}", "status 3")
    assert matrix.texts(thread) == [
        "So far\n\n⚠️ The agent’s process ended with status 3. `!retry` runs the turn again.\n```\nbad key •••\n```"
    ]
    for _ in range(2):
        await matrix.ask(f"@coder {steps}", "status 3")
    patient = await matrix.ask("@coder fine", "echo: fine")
    assert any("starts again after a pause" in text for _, text in matrix.replies(patient)[0].versions)
    assert life(bridge) == ["started coder", "after coder"] * 3 + ["started coder"]
    assert not any(alive(event["child"]) for event in bridge.events("spawned"))
    assert "sk-0123456789" not in bridge.log


async def test_what_cannot_start_or_must_not_is_explained_and_never_runs(matrix, new_bridge):
    agents = {
        "missing": {"command": "no-such-program"},
        "mute": {"command": "sh", "args": ["-c", "echo 'no such flag' >&2; exit 64"]},
    }
    bridge = await new_bridge(matrix, agents=agents).start()
    await matrix.ask("@missing hi", "`no-such-program` could not be started")
    await matrix.ask("@mute hi", "status 64. `!retry` runs the turn again.\n```\nno such flag")
    assert life(bridge) == []


async def test_an_agent_gets_a_small_environment_and_its_workspace(matrix, new_bridge):
    env = {"LANG": "C.UTF-8", "CHAT_TOKEN": matrix.secret, "AWS_SECRET": "x", "GITHUB_TOKEN": "ghp_0123456789"}
    env |= {"ANTHROPIC_API_KEY": "dummy-key", "MISTRAL_API_KEY": "other-key"}
    agents = {"coder": {"command": "bin/claude-agent-acp", "args": [], "env": {"OWN": "$HOME"}}}
    agents["coder"]["options"] = {"version": "0.117.1"}
    bridge = new_bridge(matrix, agents=agents, env=env, per_agent={"coder": {"passEnv": ["GITHUB_TOKEN"]}})
    program = bridge.folder / "bin" / "claude-agent-acp"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, AGENT])}\n")
    program.chmod(0o755)
    await bridge.start()
    await matrix.ask(f"@coder {script(['say_variable', 'GITHUB_TOKEN'], ['say', '!'])}", "•••!")
    (started,) = bridge.events("started")
    given = {name: value for name, value in started["env"].items() if name in {*env, "OWN"}}
    assert given.pop("ANTHROPIC_API_KEY").startswith("sidekicks-placeholder-")
    assert given == {
        "LANG": "C.UTF-8",
        "GITHUB_TOKEN": "ghp_0123456789",
        "OWN": "$HOME",
    }
    assert started["cwd"] == str((bridge.folder / "work").resolve())


async def test_an_agent_that_ignores_a_cancel_is_restarted_once_its_other_turns_end(matrix, new_bridge):
    bridge = await new_bridge(matrix, agents={"coder": {"options": {"ignore_cancel": True}}}).start()
    other = await matrix.ask(f"@coder {script(['say', 'other'], ['gate', 'go'], ['say', ' ends'])}", "other")
    thread = await matrix.ask(f"@coder {script(['say', 'stuck'], ['gate', 'never'])}", "stuck")
    await matrix.ask("!stop", "did not stop when asked", thread)
    await matrix.say("@coder again", thread)
    bridge.open_gate("go")
    await matrix.reply(other, "other ends")
    await matrix.reply(thread, "echo: again")
    stuck, again = bridge.events("prompt")[1:]
    assert stuck["pid"] != again["pid"]
    assert stuck["session"] != again["session"]


async def test_an_agent_that_asks_by_a_variable_is_refused_behind_a_wrapper_that_clears_it(slack, new_bridge):
    def wrapped(before):
        line = f"exec {before} {shlex.join([sys.executable, '-IS', AGENT])}"
        return {"command": "./wrap", "args": [line], "options": {"name": "OpenCode"}}

    clearing = 'env -i SCRIPT_LOG="$SCRIPT_LOG" SCRIPT_OPTIONS="$SCRIPT_OPTIONS"'
    bridge = new_bridge(slack, agents={"kept": wrapped(""), "cleared": wrapped(clearing)})
    (bridge.folder / "wrap").write_text('#!/bin/sh\neval "$1"\n')
    (bridge.folder / "wrap").chmod(0o755)
    await bridge.start()
    await slack.settle("kept")
    await slack.ask("@cleared hi", "does not hand that on")
