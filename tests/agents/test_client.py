"""The ACP client against agents that misbehave."""

import acp

from tests.support.bridge import script


async def test_noise_floods_big_lines_and_unknown_things_leave_the_reply_whole(shared_matrix):
    steps = script(
        ["stdout", 'Banner v1\n{"level": "info", "id": 0}\n[1]\n{broken\nno newline {x} '],
        ["say", "one "],
        ["update", {"sessionUpdate": "weather_update", "sun": True}],
        ["update", {"sessionUpdate": "agent_message_chunk", "content": 7}],
        ["update", {"sessionUpdate": "plan", "entries": "none"}],
        ["update", None],
        ["stderr", "flood", 1_000_000],
        ["call", "fs/write_text_file"],
        ["big_tool", 30_000_000],
        ["call", "terminal/create"],
    )
    thread = await shared_matrix.ask(f"@coder {steps}", "code=-32601\n\n🔧 1 tool call")
    await shared_matrix.reply(thread, "one code=-32601\n\ncode=-32601")


async def test_a_line_over_64_mb_and_a_missing_login_are_explained(matrix, new_bridge):
    errors = {"session/new": {"code": -32000, "message": "Authentication required"}}
    await new_bridge(matrix, agents={"coder": {}, "locked": {"options": {"errors": errors}}}).start()
    await matrix.ask(
        f"@coder {script(['say', 'Kept'], ['big_tool', 65 * 2**20])}", "Kept\n\n⚠️ The agent sent a message of more"
    )
    await matrix.settle()
    thread = await matrix.ask("@locked hi", "The operator must sign it in")
    assert "- Log in: Run `scripted login`" in matrix.texts(thread)[0]


async def test_all_that_the_bridge_sends_is_valid_acp(matrix, new_bridge):
    agents = {"coder": {"options": {"name": "qwen-code", "capable": True}}}
    tools = [
        {"name": "a", "url": "http://127.0.0.1:1", "headers": {"A": "b"}},
        {"name": "b", "command": "/b", "env": {"A": "b"}},
    ]
    settings = {"instructions": "Be kind.", "mcpServers": tools}
    bridge = await new_bridge(matrix, agents=agents, per_agent={"coder": settings}).start()
    thread = await matrix.ask(f"@coder {script(['ask', 'ls'], ['gate', 'never'])}", "`!approve`")
    await matrix.ask("!approve", "answer=", thread)
    await matrix.ask("!stop", "Stopped", thread)
    await bridge.restart()
    await matrix.ask("@coder more", "echo: more", thread)
    models = {
        "initialize": acp.InitializeRequest,
        "session/new": acp.NewSessionRequest,
        "session/resume": acp.schema.ResumeSessionRequest,
        "session/set_config_option": acp.SetSessionConfigOptionSelectRequest,
        "session/prompt": acp.PromptRequest,
        "session/cancel": acp.CancelNotification,
        None: acp.RequestPermissionResponse,
    }
    messages = [event["message"] for event in bridge.events("heard")]
    messages = [message for message in messages if message.get("method") != "_sidekicks/ping"]
    assert {message.get("method") for message in messages} == set(models)
    for message in messages:
        body = message.get("params") or message["result"]
        assert models[message.get("method")].model_validate(body).model_dump(by_alias=True, exclude_unset=True) == body
