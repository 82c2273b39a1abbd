"""The real program with a real MCP server from PyPI, driven by the ACP SDK's own client, which checks each message."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import acp
import psutil
import pytest
from acp import schema

from tests.persona.model import call, scripted_model
from tests.persona.rig import PROGRAM, write
from tests.support.waiting import alive, until

PACKAGE = "mcp-server-time==2026.10.19"
FOLDER = Path(__file__).parents[3] / ".interop" / PACKAGE.replace("==", "-")


@pytest.fixture
def time_server():
    """In an environment of its own, since it may want another MCP SDK than ours."""
    if not (program := FOLDER / "bin/mcp-server-time").exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER], check=True, timeout=120)
        subprocess.run([FOLDER / "bin/pip", "install", "-q", PACKAGE], check=True, timeout=400)
    return str(program)


def text(words):
    return schema.TextContentBlock(type="text", text=words)


class Editor:
    def __init__(self):
        self.updates, self.asked = [], []

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call.title)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=options[0].option_id)
        )


@pytest.mark.timeout(600)
async def test_a_hand_uses_a_real_mcp_server_and_ends_it(time_server, tmp_path, caplog):
    hand = {"mcp_servers": ["time"], "agent": {"system_prompt": "Tell the time."}, "tools": ["file_write"]}
    hand["settings"] = [{"key": "loud", "setting_type": "toggle"}]
    write(tmp_path, {"hands/h/HAND.toml": hand, "mcp/time.toml": {"transport": {"command": time_server}}})
    editor, pipe, place = Editor(), asyncio.subprocess.PIPE, {"cwd": str(tmp_path), "mcp_servers": []}
    async with scripted_model() as model:
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home")}
        words = [tmp_path / "hands/h", "--base-url", f"{model.url}/v1"]
        process = await asyncio.create_subprocess_exec(PROGRAM, *words, stdin=pipe, stdout=pipe, env=env)
        agent = acp.connect_to_agent(editor, process.stdin, process.stdout)
        try:
            hello = await agent.initialize(protocol_version=1)
            session = await agent.new_session(**place)
            zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
            model.replies += [call("mcp_time_convert_time", **zones), call("file_write", path="a", content="21:00")]
            answer = await agent.prompt(session_id=session.session_id, prompt=[text("Noon in Tokyo?")])
            await agent.load_session(session_id=session.session_id, **place)
            await agent.prompt(session_id=session.session_id, prompt=[text("Thanks.")])
            children = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        finally:
            await agent.close()
            process.stdin.close()
        assert await process.wait() == 0
    assert json.loads(model.results[0])["target"]["datetime"].endswith("T21:00:00+09:00")
    assert editor.asked == ["mcp_time_convert_time", "Write a"] and answer.stop_reason == "end_turn"
    assert hello.agent_capabilities.session_capabilities.system_prompt.mode.override is not None
    assert [option.id for option in session.config_options] == ["mode", "model", "effort", "loud"]
    assert {update.session_update for update in editor.updates} == {
        *("available_commands_update", "agent_message_chunk", "user_message_chunk"),
        *("tool_call", "tool_call_update", "usage_update"),
    }
    assert children and not [record for record in caplog.records if record.levelname == "ERROR"]
    await until(lambda: not any(map(alive, children)))
