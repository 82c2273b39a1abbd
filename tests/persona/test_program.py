"""The real `sidekicks-agent`."""

import asyncio
import subprocess
import sys

from tests.persona.model import call
from tests.persona.rig import AGENT, PROGRAM, agent, program, write
from tests.support.waiting import alive, until


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}, timeout=60)


def test_check_lists_the_good_beside_the_broken_and_imports_no_sdk(tmp_path):
    write(
        tmp_path,
        {
            AGENT: agent("ocr", colour="red", description="\x1b[2J"),
            "agents/b/agent.toml": {"model": {"max_tokens": "x"}},
        },
    )
    done = run(sys.executable, "-X", "importtime", PROGRAM, tmp_path, "--check")
    assert done.returncode == 2 and "agents/b/agent.toml: model.max_tokens: " in done.stderr
    assert done.stdout.splitlines() == [
        "agent a: A",
        "  \\x1b[2J",
        "  Model: the first model at ollama",
        "  missing: tools: ocr",
        "  unused: keys that are ignored: colour",
    ]
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "pydantic" in imported and not {"pydantic_ai", "openai", "mcp", "acp"} & imported


def test_without_the_extra_it_says_how_to_install_it():
    hidden = "import sys; sys.modules['pydantic_ai'] = None; from sidekicks_bridge.persona.command import main; main()"
    done = run(sys.executable, "-c", hidden, "assistant")
    assert done.returncode == 2 and "pip install 'sidekicks-bridge[personas]'" in done.stderr


async def test_it_sends_nothing_of_the_sdks_variables_and_ends_its_commands_when_terminated(tmp_path, model):
    env = {f"OPENAI_{name}": "leaked" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")}
    env |= {"OPENAI_CUSTOM_HEADERS": "X-Key: leaked", "OPENAI_BASE_URL": f"{model.url}/elsewhere"}
    model.replies.append(call("shell_exec", command="sleep 60 & echo $! > draft; mv draft pid; wait"))
    async with program(tmp_path, "assistant", "--base-url", f"{model.url}/v1", env=env) as client:
        turn = asyncio.create_task(client.prompt("go"))
        await until((client.cwd / "pid").exists)
        client.process.terminate()
        await asyncio.gather(turn, return_exceptions=True)
        assert await client.process.wait() == 0
    assert not alive(int((client.cwd / "pid").read_text())) and "leaked" not in str(model.last)
    assert list((tmp_path / "home").rglob("state.db"))
