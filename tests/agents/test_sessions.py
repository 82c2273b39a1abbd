"""Sessions across stops and restarts, and the asking mode."""

from tests.support.waiting import until

NOT_FOUND = {"code": -32002, "message": "Not found"}


async def test_a_session_is_resumed_else_loaded_else_begun_anew_with_the_history(matrix, new_bridge):
    agents = {
        "resumes": {},
        "loads": {"options": {"reopen": ["load"]}},
        "forgot": {"options": {"errors": {"session/resume": NOT_FOUND, "session/load": NOT_FOUND}}},
        "cannot": {"options": {"reopen": []}},
    }
    bridge = await new_bridge(matrix, agents=agents, limits={"maxRunningAgents": 4}).start()
    threads = {name: await matrix.ask(f"@{name} one", "echo: one") for name in agents}
    await bridge.restart()
    for name, thread in threads.items():
        await matrix.ask("two", "echo: two" if name in ("resumes", "loads") else "could not be reopened", thread)

    for name, method in (("resumes", "session/resume"), ("loads", "session/load")):
        first, second = bridge.events("prompt", agent=name)
        assert bridge.calls(pid=second["pid"]) == ["initialize", method, "session/prompt"]
        assert first["session"] == second["session"]
        assert "one" not in second["text"].partition("writes:")[2]
        assert matrix.texts(threads[name]) == ["echo: one", "echo: two"]
    for name in ("forgot", "cannot"):
        first, second = bridge.events("prompt", agent=name)
        assert first["session"] != second["session"]
        assert f"> @{name} one" in second["text"]
        assert f"Agent @{name}:\n> echo: one" in second["text"]


async def test_a_session_id_given_out_twice_is_refused_also_after_a_restart(matrix, new_bridge):
    bridge = await new_bridge(matrix, agents={"coder": {"options": {"session_id": "same"}}}).start()
    await matrix.settle()
    await matrix.ask("@coder second", "session id of another thread")
    await bridge.restart()
    await matrix.ask("@coder third", "session id of another thread")
    assert len(bridge.events("prompt")) == 1


async def test_a_known_agent_is_put_in_its_asking_mode_again_after_a_resume(matrix, new_bridge):
    agents = {"coder": {"options": {"name": "qwen-code"}}}
    bridge = await new_bridge(matrix, agents=agents, limits={"stopIdleAgentsAfter": "0.2s"}).start()
    thread = await matrix.ask("@coder one", "echo: one")
    await until(lambda: bridge.events("ended"))
    await matrix.ask("two", "echo: two", thread)
    assert "session/resume" in bridge.calls()
    assert [event["mode"] for event in bridge.events("prompt")] == ["default", "default"]


async def test_an_agent_that_would_not_ask_is_refused_unless_the_configuration_allows_it(matrix, new_bridge):
    agents = {
        "stuck": {"options": {"name": "qwen-code", "stuck_in": "auto"}},
        "never": {"options": {"name": "gptme"}},
        "allowed": {"options": {"name": "gptme"}},
        "wrapped": {"options": {"name": "goose"}},
        "bypassing": {"options": {"name": "goose"}, "env": {"GOOSE_MODE": "auto"}},
        "free": {"options": {"begins_in": "bypassPermissions"}},
    }
    bridge = await new_bridge(matrix, agents=agents, per_agent={"allowed": {"bypassPermissions": True}}).start()
    await matrix.ask("@bypassing hi", "with `GOOSE_MODE=auto`, goose would act without asking")
    await matrix.ask("@stuck hi", "could not be put in mode `default`")
    await matrix.ask("@never hi", "gptme never asks")
    await matrix.settle("allowed")
    await matrix.settle("wrapped")
    await matrix.settle("free")
    modes = [(event["agent"], event["mode"]) for event in bridge.events("prompt")]
    assert modes == [("allowed", "auto"), ("wrapped", "approve"), ("free", "default")]
    (started,) = bridge.events("started", pid=bridge.events("prompt")[1]["pid"])
    assert started["env"]["GOOSE_MODE"] == "approve"


async def test_an_untried_major_version_gets_no_prompt(slack, new_bridge):
    bridge = await new_bridge(slack, agents={"coder": {"options": {"name": "goose", "version": "7.0.1"}}}).start()
    await slack.ask("@coder hi", "`7.0.1` has not been tried")
    assert not bridge.events("prompt")
