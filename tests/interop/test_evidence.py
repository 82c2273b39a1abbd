"""What real agents ran, what they are told of an answer, and what claude does between turns."""

import json

import psutil
import pytest

from tests.interop.agents import AGENTS
from tests.interop.model import AFTER_TOOL, ANSWER
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(300)
FOUR = ("claude", "codex", "opencode", "goose")


@pytest.fixture
def real(agent_name, model, slack, new_bridge, tmp_path):
    return lambda **more: new_bridge(slack, agents={"real": AGENTS[agent_name](model.url, tmp_path / "home")}, **more)


@pytest.mark.agents(*FOUR)
async def test_a_failure_is_on_record_and_a_denial_and_its_reason_are_not(agent_name, model, slack, real):
    bridge = await real().start()
    failing = "touch made; echo 1 of 3 is wrong | tr a-z A-Z; exit 3"
    thread = await slack.ask(f"@real RUN {failing} END THEN SAY All tests pass. END", "`!approve`")
    await slack.ask("!approve", f"1 command, the last `{failing}` failed", thread)
    await slack.ask("!log", "(status 3)\n\n```\n", thread)
    assert "1 OF 3 IS WRONG" in slack.texts(thread)[-1]

    await slack.ask("RUN rm made END", "rm made`", thread)
    await slack.say("!deny keep the pineapple", thread)
    await until(lambda: len(bridge.logged("turn ended")) == 2, lambda: slack.texts(thread))
    assert "> keep the pineapple" in model.turns[-1].said("user")
    assert bridge.logged("turn ended")[-1]["state"] == "done" and (bridge.folder / "work/made").exists()
    assert "failed" not in (await slack.reply(thread, ANSWER)).text


@pytest.mark.agents("claude")
async def test_a_job_keeps_claude_awake_and_what_follows_is_a_turn(agent_name, model, slack, real):
    bridge = await real(limits={"stopIdleAgentsAfter": "1s"}).start()
    job = {"command": "until [ -e go ]; do sleep 0.2; done; touch done", "run_in_background": True}
    thread = await slack.ask(f"@real CALL Bash {json.dumps(job)} END", "`!approve`")
    await slack.ask("!approve", "1 job in the background", thread)
    with pytest.raises(AssertionError):
        await until(lambda: bridge.logged("agent ended"), limit=3)
    (bridge.folder / "work/go").touch()
    await until(lambda: len(bridge.logged("turn ended")) == 2 and bridge.logged("agent ended"), lambda: bridge.log)
    assert (bridge.folder / "work/done").exists()
    assert ANSWER not in (await slack.reply(thread, AFTER_TOOL)).text
    await slack.reply(thread, ANSWER)
    assert slack.replies(thread)[-1].notified == [slack.user("ana")]


@pytest.mark.agents("claude")
async def test_claude_goes_on_after_its_inner_process_dies_and_each_life_is_charged(agent_name, model, slack, real):
    bridge = await real().start()
    thread = await slack.ask("@real remember pineapple", ANSWER)
    await until(lambda: bridge.logged("turn ended"))
    each_request = bridge.command("usage")[0]["costs"]["USD"] / len(model.requests)
    agent = psutil.Process(bridge.logged("agent started")[0]["pid"])
    (inner,) = [child for child in agent.children(recursive=True) if child.name() == "claude"]
    inner.kill()
    await until(lambda: not inner.is_running())
    await slack.ask("RUN touch a END", "`!approve`", thread)
    await slack.ask("!approve", AFTER_TOOL, thread)
    await until(lambda: len(bridge.logged("turn ended")) == 2)
    assert "pineapple" in model.turns[-1].said("user") and len(bridge.logged("agent started")) == 1
    (both,) = bridge.command("usage")
    assert (both["turns"], both["costs"]["USD"]) == (2, pytest.approx(each_request * len(model.requests)))


@pytest.mark.agents("claude")
async def test_approving_claudes_plan_ends_plan_mode(agent_name, model, slack, real):
    await real().start()
    thread = await slack.ask("@real hello", ANSWER)
    await slack.ask("!mode plan", "will use `plan`", thread)
    await slack.ask(f"CALL ExitPlanMode {json.dumps({'plan': '1. Read all'})} END", "> 1. Read all", thread)
    await slack.say("!approve", thread)
    await slack.reply(thread, "1 tool call")
    await slack.ask("!mode", "has `default` here", thread)
