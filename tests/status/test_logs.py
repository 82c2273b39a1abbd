"""What the log holds, and what it does not."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.waiting import until

KEY = "sk-live-4f9a1c77e2b8"
# Errors that the bridge's own code does not make on demand, from the same sources as in the bridge.
MISHAPS = f"""
import asyncio, logging, sys, warnings, structlog
from sidekicks_bridge.logs import configure_logs
from sidekicks_bridge.masking import Masker
configure_logs(Masker(["{KEY}"]))
text = sys.argv[1]
structlog.get_logger().warning("agent failed", turn=7, reason="It exited.\\n```\\n" + text + "\\n```")
try:
    try:
        int(text)
    except ValueError as error:
        error.add_note(text)
        raise ExceptionGroup(text, [KeyError(text)]) from error
except Exception:
    structlog.get_logger().exception("a turn failed inside the bridge")
    logging.getLogger("library").exception("could not handle %s", text)
logging.getLogger("library").error("malformed %d", text)
warnings.warn(text)
async def forgotten():
    raise RuntimeError(text)
async def main():
    asyncio.ensure_future(forgotten())
    await asyncio.sleep(0.001)
asyncio.run(main())
class Leaky:
    def __del__(self):
        raise OSError(text)
Leaky()
raise LookupError(text)
"""


def mishaps(**env):
    return subprocess.run(
        [sys.executable, "-c", MISHAPS, f"PRIVATE {KEY}"], env=env, capture_output=True, text=True
    ).stderr


async def test_each_line_of_a_turn_has_its_id_and_none_has_text_or_a_secret(slack, new_bridge, cleanup):
    faults = await faults_for(slack, cleanup)
    bridge = await new_bridge(slack, agents={"coder": {"env": {"MY_API_KEY": KEY}}}).start()
    faults.fail("send", "error")
    thread = await slack.ask(f"@coder {script(['ask', 'rm PRIVATE'], ['say', 'PRIVATE reply'])}", "!approve")
    await slack.ask("!approve", "PRIVATE reply", thread)
    await slack.ask(f"@coder {script(['fail', -1, 'PRIVATE error', {'text': 'PRIVATE'}])}", "PRIVATE error")
    last_words = script(["stdout", "PRIVATE noise\n"], ["stderr", "PRIVATE ``` $MY_API_KEY"], ["exit", 3])
    await slack.ask(f"@coder {last_words}", "PRIVATE")
    await until(lambda: bridge.logged("agent ended") and len(bridge.logged("turn ended")) == 3)

    lines = [json.loads(line) for line in bridge.log.splitlines()]
    assert [line["event"] for line in lines if line.get("turn") == 1] == [
        "turn started",
        "request opened",
        "a message is delayed",
        "request closed",
        "turn ended",
    ]
    assert {line["event"] for line in lines if "turn" not in line} == {
        "ready",
        "agents are confined",
        *(f"agent {what}" for what in ("started", "failed", "ended")),
    }
    assert [line.get("cause") for line in bridge.logged("turn ended")] == [None, "agent_error", "exited"]
    assert "3" in bridge.logged("agent failed")[0]["reason"]
    for hidden in ("PRIVATE", KEY, slack.secret, slack.fake.app_token):
        assert hidden not in bridge.log


@pytest.mark.parametrize("asked", [False, True])
def test_errors_are_logged_with_their_text_only_if_asked_for_and_never_with_a_secret(asked):
    log = mishaps(SIDEKICKS_LOG_TEXT=str(int(asked)))
    lines = [json.loads(line) for line in log.splitlines()]
    assert ["PRIVATE" in str(line) for line in lines] == [asked] * 6
    assert KEY not in log
    for kind in ("ValueError", "KeyError", "RuntimeError", "OSError", "LookupError", "in forgotten"):
        assert kind in log


def test_a_terminal_gets_lines_for_people():
    screen, terminal = pty.openpty()
    code = MISHAPS.partition("try:")[0]
    subprocess.run([sys.executable, "-c", code, "PRIVATE"], stderr=terminal, check=True)
    line = os.read(screen, 4096).decode()
    for end in (screen, terminal):
        os.close(end)
    assert "agent failed" in line and "turn" in line and "{" not in line and "PRIVATE" not in line
