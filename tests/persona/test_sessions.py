import asyncio
import stat

import pytest
from acp import RequestError

from tests.persona.model import Held, call
from tests.persona.rig import AGENT, IMAGE, agent, use
from tests.persona.test_skills import plugin
from tests.support.waiting import alive, until


async def test_sessions_stream_side_by_side_and_keep_their_own_history(start, model):
    client = await start()
    model.replies += [held := Held("Slow and steady."), "Quick."]
    first = await client.open()
    slow = asyncio.create_task(client.prompt("one", session=first))
    await until(lambda: client.heard("agent_message_chunk"))
    with pytest.raises(RequestError, match="still answering"):
        await client.prompt("again", session=first)
    assert (await client.prompt("two", session=await client.open())).text == "Quick."
    held.gate.set()
    assert (await slow).text == "Slow and steady."
    await client.prompt("three", session=first)
    assert model.last.messages[1:] == [("user", "one"), ("assistant", "Slow and steady."), ("user", "three")]


async def test_a_cancelled_reply_is_kept_as_far_as_it_was_read_and_is_charged(start, model):
    client = await start()
    model.replies.append(Held("Half an answer."))
    turn = asyncio.create_task(client.prompt("one"))
    await until(lambda: client.heard("agent_message_chunk"))
    await client.cancel()
    reply = await turn
    assert reply.stop == "cancelled" and reply.answer["usage"]["totalTokens"] > 0
    await client.prompt("two")
    assert model.last.said("assistant") == ["Half "]


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_cancel_and_close_end_a_command_and_all_its_children(start, model, work, how):
    client = await start()
    escape = "python3 -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(60)' >> pids"
    model.replies.append(call("shell_exec", command=f"({escape} &); sleep 60 & echo $! >> pids; echo $$ >> pids; wait"))
    turn = asyncio.create_task(client.prompt("go"))
    await until(lambda: (work / "pids").exists() and len((work / "pids").read_text().split()) == 3)
    await (client.cancel() if how == "cancel" else client.send("session/close", sessionId=client.session))
    reply = await turn
    assert reply.stop == "cancelled" and reply.of("tool_call_update")[-1]["status"] == "failed"
    assert not any(alive(int(pid)) for pid in (work / "pids").read_text().split())
    await client.open("session/resume", sessionId=client.session)
    await client.prompt("and now?")
    assert model.results == ["Interrupted. It may or may not have taken effect."]


async def test_a_cancel_while_permission_is_asked_runs_nothing(start, model, work):
    client = await start()
    client.allow = lambda _: asyncio.Event().wait()
    model.replies.append(call("shell_exec", command="touch ran"))
    turn = asyncio.create_task(client.prompt("go"))
    await until(lambda: client.asked)
    await client.cancel()
    assert (await turn).stop == "cancelled" and not (work / "ran").exists()


async def test_another_process_resumes_silently_and_loads_with_a_replay(start, model, tmp_path):
    first = await start()
    model.replies += [call("file_list"), "It is empty."]
    await first.prompt("Look.", IMAGE)
    await first.choose("effort", "high")
    second = await start()
    await second.open("session/resume", sessionId=first.session)
    assert not second.heard("agent_message_chunk")
    await second.prompt("Sure?")
    assert [role for role, _ in model.last.messages] == [
        "system",
        "user",
        "assistant",
        "call",
        "tool",
        "assistant",
        "user",
    ]
    assert model.last.body["messages"][1]["content"][1]["image_url"]["url"].endswith(IMAGE["data"])
    assert model.last.body["reasoning_effort"] == "high"
    third = await start()
    await third.open("session/load", sessionId=first.session)
    assert [update["content"] for update in third.heard("user_message_chunk")][1] == IMAGE
    assert [update["content"]["text"] for update in third.heard("agent_message_chunk")] == ["It is empty.", "Done."]
    for path in (tmp_path / "state", *(tmp_path / "state").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


async def test_the_clients_system_prompt_is_appended_or_overrides(start, model):
    client = await start()
    for mode, keeps_own in (("append", True), ("override", False)):
        await client.open(systemPrompt={"mode": mode, "content": [{"type": "text", "text": "Be kind."}]})
        await client.prompt("hi")
        assert "Be kind." in model.last.system
        assert ("You are an assistant" in model.last.system) == keeps_own


async def test_bad_requests_name_their_cause_and_there_is_no_other_mode(start, model, work):
    client = await start()
    session = await client.open()
    for method, params, cause in [
        ("session/resume", {"sessionId": "nope", "cwd": str(work)}, "no such session"),
        ("session/new", {"cwd": "relative"}, "absolute path"),
        ("session/new", {"cwd": str(work), "mcpServers": [{"name": "x"}]}, "mcpServers"),
        ("session/prompt", {"sessionId": session, "prompt": []}, "empty"),
        ("session/prompt", {"sessionId": session, "prompt": [IMAGE | {"data": "a"}]}, "cannot be read"),
        ("session/set_mode", {"sessionId": session, "modeId": "bypass"}, "Choose one of: ask"),
        ("session/set_config_option", {"sessionId": session, "configId": "model", "value": "openai:x"}, "not offered"),
    ]:
        with pytest.raises(RequestError, match=cause):
            await client.send(method, **params)
    model.replies.append("the other half \ude00")
    await client.prompt("half a pair \ud83d")
    await client.prompt("next")
    assert model.last.messages[1:3] == [("user", "half a pair \ufffd"), ("assistant", "the other half \ufffd")]


async def test_a_resumed_session_keeps_its_scope_when_the_client_names_none(start, model):
    client = await start()
    private = await client.open(scope="direct")
    await client.open("session/resume", sessionId=private)
    await use(client, model, call("memory_store", key="pay", value="1"))
    await client.open()
    assert await use(client, model, call("memory_recall")) == ["Nothing is remembered of that."]


async def test_a_message_is_kept_when_its_turn_is_cancelled_before_the_model_is_asked(start, model, work):
    hook = "test -e waiting || { touch waiting; sleep 60; }; echo '{}'"
    client = await start({AGENT: agent(allowed_plugins=["p"]), **plugin("p", hook)})
    turn = asyncio.create_task(client.prompt("one"))
    await until((work / "waiting").exists)
    await client.cancel()
    await turn
    await client.prompt("two")
    assert model.last.said("user") == ["one", "two"]
