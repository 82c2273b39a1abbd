"""An ACP client, and the agent on the other end of a socket pair in this process."""

import asyncio
import base64
import json
import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from acp.connection import Connection

from sidekicks_bridge.persona.options import PersonaOptions
from sidekicks_bridge.persona.readers import find
from sidekicks_bridge.persona.setup import set_up

AGENT = "agents/a/agent.toml"
IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"\x89PNG....").decode()}
PROGRAM = str(Path(sys.executable).with_name("sidekicks-agent"))


def write(folder, files):
    """A dict stands for TOML or JSON, by the file's suffix."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict) and name.endswith(".toml"):
            content = "\n".join(f"{key} = {_toml(value)}" for key, value in content.items())
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def agent(*tools, model=None, capabilities=None, **more):
    """An `agent.toml`."""
    model = {"system_prompt": "You are the test agent.", **(model or {})}
    return {"model": model, "capabilities": {"tools": list(tools), **(capabilities or {})}, **more}


@dataclass
class Reply:
    answer: dict
    updates: list

    def of(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    @property
    def text(self):
        return "".join(update["content"]["text"] for update in self.of("agent_message_chunk"))

    @property
    def stop(self):
        return self.answer["stopReason"]


class Client:
    def __init__(self, reader, writer, cwd):
        self.connection = Connection(self._hear, writer, reader)
        self.cwd = cwd
        self.updates, self.asked = {}, []
        self.allow = True
        """Or a function of the tool call."""
        self.session = self.opened = self.hello = None

    async def send(self, method, **params):
        return await self.connection.send_request(method, params)

    async def initialize(self, **capabilities):
        self.hello = await self.send("initialize", protocolVersion=1, clientCapabilities=capabilities)

    async def open(self, method="session/new", scope=None, **params):
        meta = {"_meta": {"sidekicks": {"scope": scope}}} if scope else {}
        self.opened = await self.send(method, **{"cwd": str(self.cwd), "mcpServers": []} | meta | params)
        self.session = self.opened.get("sessionId") or params["sessionId"]
        return self.session

    async def prompt(self, text, *blocks, session=None):
        session = session or self.session or await self.open()
        seen = len(updates := self.updates.setdefault(session, []))
        answer = await self.send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}, *blocks])
        return Reply(answer, updates[seen:])

    async def choose(self, option, value):
        answer = await self.send("session/set_config_option", sessionId=self.session, configId=option, value=value)
        return {option["id"]: option["currentValue"] for option in answer["configOptions"]}

    async def cancel(self):
        await self.connection.send_notification("session/cancel", {"sessionId": self.session})

    def heard(self, kind):
        return Reply({}, self.updates.get(self.session, [])).of(kind)

    async def _hear(self, method, params, is_notification):
        if is_notification:
            return self.updates.setdefault(params["sessionId"], []).append(params["update"])
        self.asked.append(params["toolCall"])
        allowed = await self.allow(params["toolCall"]) if callable(self.allow) else self.allow
        kind = "allow_once" if allowed else "reject_once"
        chosen = next(option["optionId"] for option in params["options"] if option["kind"] == kind)
        return {"outcome": {"outcome": "selected", "optionId": chosen}}


async def use(client, model, *calls):
    """The results of these calls, made in one turn."""
    model.replies += calls
    await client.prompt("go")
    return model.results[-len(calls) :]


def setup_of(path, env=None, **options):
    found = find(Path(path), options.get("registry"))
    assert not found.problems, found.problems
    return set_up(found.personas[0], PersonaOptions(**options), env or {})


@asynccontextmanager
async def in_process(setup, cwd):
    # Imported here, so that workers that run no persona do not pay for pydantic-ai.
    from sidekicks_bridge.persona.agent.acp_server import serving
    from sidekicks_bridge.persona.agent.context import PersonaContext
    from sidekicks_bridge.persona.agent.stdio import hide_sdk_variables

    hide_sdk_variables()
    ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]

    async def serve():
        async with serving(PersonaContext(setup), *theirs) as connection:
            await connection.main_loop()

    task = asyncio.create_task(serve())
    client = Client(*ours, cwd)
    try:
        await client.initialize()
        yield client
    finally:
        await client.connection.close()
        ours[1].close()
        await task
        theirs[1].close()


@asynccontextmanager
async def program(folder, *arguments, env=None):
    """The real program, with a home and a workspace of its own in the folder."""
    (folder / "work").mkdir(exist_ok=True)
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "home"), **(env or {})}
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(PROGRAM, *arguments, stdin=pipe, stdout=pipe, env=env, cwd=folder)
    client = Client(process.stdout, process.stdin, folder / "work")
    client.process = process
    try:
        await client.initialize()
        yield client
    finally:
        await client.connection.close()
        process.stdin.close()
        try:
            await asyncio.wait_for(process.wait(), 30)
        except TimeoutError:
            process.kill()
            raise
