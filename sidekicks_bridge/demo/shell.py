"""`@shell`: an ACP agent with no model. It asks permission, runs the message as a command, and streams the output."""

import codecs
import os
import re
import signal
import subprocess
from contextlib import suppress
from typing import Any, cast
from uuid import uuid4

import acp
import anyio
from acp import schema

_OPTIONS = [
    schema.PermissionOption(option_id="run", name="Run it", kind="allow_once"),
    schema.PermissionOption(option_id="skip", name="Do not run it", kind="reject_once"),
]
_FENCE = "`" * 4
# The bridge puts the thread's context and this line before the message.
_SPEAKER = re.compile(r'^".*" \(\S+\) writes:\n', re.MULTILINE)


class ShellAgent:
    """The ACP agent behind `@shell`."""

    _client: acp.Client

    def __init__(self) -> None:
        self._turns: dict[str, anyio.CancelScope] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(self, **_: Any) -> acp.InitializeResponse:
        # It keeps nothing between turns, so any session can be loaded.
        return acp.InitializeResponse(
            protocol_version=1, agent_capabilities=schema.AgentCapabilities(load_session=True)
        )

    async def new_session(self, **_: Any) -> acp.NewSessionResponse:
        return acp.NewSessionResponse(session_id=uuid4().hex)

    async def load_session(self, **_: Any) -> acp.LoadSessionResponse:
        return acp.LoadSessionResponse()

    async def cancel(self, session_id: str, **_: Any) -> None:
        if scope := self._turns.get(session_id):
            scope.cancel()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> acp.PromptResponse:
        command = "".join(_SPEAKER.split(prompt[-1].text, maxsplit=1)[1:]).strip()
        with anyio.CancelScope() as self._turns[session_id]:
            if command:
                await self._ask_and_run(session_id, command)
            else:
                await self._say(session_id, "Give me a command, such as `@shell ls -la`.")
        return acp.PromptResponse(stop_reason="cancelled" if self._turns.pop(session_id).cancel_called else "end_turn")

    async def _ask_and_run(self, session: str, command: str) -> None:
        call = schema.ToolCallUpdate(
            tool_call_id=uuid4().hex, title=command, kind="execute", raw_input={"command": command}
        )
        await self._update(
            session, schema.ToolCallStart(session_update="tool_call", **call.model_dump(exclude_none=True))
        )
        answer = await self._client.request_permission(session_id=session, tool_call=call, options=_OPTIONS)
        status = None
        if isinstance(answer.outcome, schema.AllowedOutcome) and answer.outcome.option_id == "run":
            status = await self._run(session, command)
        await self._say(session, "Not run." if status is None else f"Exit status {status}.")
        ended = schema.ToolCallProgress(
            session_update="tool_call_update",
            tool_call_id=call.tool_call_id,
            status="completed" if status == 0 else "failed",
        )
        await self._update(session, ended)

    async def _run(self, session: str, command: str) -> int:
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        last = ""
        async with await anyio.open_process(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, start_new_session=True
        ) as process:
            assert process.stdout
            try:
                async for output in process.stdout:
                    text = decode(output)
                    await self._say(session, text if last else f"{_FENCE}\n{text}")
                    last = text[-1:] or " "
                if last:
                    await self._say(session, f"{_FENCE}\n" if last == "\n" else f"\n{_FENCE}\n")
                return await process.wait()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)

    async def _say(self, session: str, text: str) -> None:
        content = schema.TextContentBlock(type="text", text=text)
        await self._update(session, schema.AgentMessageChunk(session_update="agent_message_chunk", content=content))

    async def _update(self, session: str, update: Any) -> None:
        await self._client.session_update(session_id=session, update=update)


if __name__ == "__main__":
    anyio.run(acp.run_agent, cast(acp.Agent, ShellAgent()))
