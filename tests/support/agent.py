"""A scripted ACP agent. A message that is a JSON list of steps is carried out; any other is echoed.

A line `STEPS [[...]]` does the same, also in a quotation, so that a check's output or a log can hold its own fix.
A file `next-steps` beside the log takes the place of the next message.

It logs all that it hears and does to `$SCRIPT_LOG`. `$SCRIPT_OPTIONS` is JSON that changes how it behaves.
"""

import asyncio
import contextlib
import fcntl
import itertools
import json
import os
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

OPTIONS = json.loads(os.environ.get("SCRIPT_OPTIONS", "{}"))
LOG = Path(os.environ["SCRIPT_LOG"])
SIGNED_IN = LOG.with_name("gate-login").exists()
CHOICES = [
    {"optionId": "x-always", "name": "Always", "kind": "allow_always"},
    {"optionId": "x-yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "x-no", "name": "No", "kind": "reject_once"},
]
ids = itertools.count()
VALUES = {"mode": ["auto", "default", "plan"], "model": ["small", "large"], "thought_level": ["low", "high"]}
answers, turns, chosen, folders, outboxes = {}, {}, {}, {}, {}
lost, jobs, servers = set(), [], {}
log_file = LOG.open("a", buffering=1)


class Failure(Exception):
    pass


def name_of(pid):
    """As `waiting.host_pid` takes it. A confined process knows only its number in its own namespace."""
    if sys.platform != "linux":
        return pid
    began = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[19]
    return f"{Path('/proc/self/ns/pid').readlink()} {pid} {began}"


PID = name_of(os.getpid())


def log(event, **facts):
    agent = os.environ.get("SCRIPT_NAME")
    log_file.write(json.dumps({"event": event, "agent": agent, "pid": PID, "at": time.time(), **facts}) + "\n")


def write(message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


async def request(method, params):
    number = next(ids)
    answers[number] = asyncio.get_running_loop().create_future()
    write({"id": number, "method": method, "params": params})
    return await asyncio.shield(answers[number])


def post(server, message):
    from urllib.request import Request, urlopen

    headers = {header["name"]: header["value"] for header in server["headers"]}
    return json.load(urlopen(Request(server["url"], json.dumps(message).encode(), headers), timeout=60))


class Steps:
    def __init__(self, session):
        self.session = session
        self.reason = "end_turn"

    async def update(self, update):
        write({"method": "session/update", "params": {"sessionId": self.session, "update": update}})

    async def say(self, text, times=1):
        await self.update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text * times}})

    async def say_in_chunks(self, text, size, pause=0):
        for start in range(0, len(text), size):
            await self.say(text[start : start + size])
            await asyncio.sleep(pause)

    async def say_file(self, path, size, pause=0):
        await self.say_in_chunks(Path(path).read_text(), size, pause)

    async def say_variable(self, name, size=1000, pause=0):
        await self.say_in_chunks(os.environ.get(name, "unset"), size, pause)

    async def stream(self, count, per_second):
        """Says w0 w1 ..., and logs when each word left."""
        start, times = time.time(), []
        for number in range(count):
            await asyncio.sleep(start + number / per_second - time.time())
            times.append(time.time())
            await self.say(f"w{number} ")
        log("streamed", session=self.session, times=times)

    async def count(self, mark, count, size, pause):
        """Says mark.0 mark.1 ..., in chunks that end anywhere."""
        await self.say_in_chunks("".join(f"{mark}.{number} " for number in range(count)), size, pause)

    async def late(self, text, delay):
        asyncio.get_running_loop().call_later(delay, lambda: asyncio.ensure_future(self.say(text)))

    async def tool(self, call_id, **fields):
        await self.update({"sessionUpdate": "tool_call", "toolCallId": call_id, **fields})

    async def tools(self, count):
        for number in range(count):
            await self.tool(f"t{number}", title=f"Read file {number}", kind="read", status="in_progress")
            await self.update({"sessionUpdate": "tool_call_update", "toolCallId": f"t{number}", "status": "completed"})

    async def command(self, line, status=0, output="", asks=False):
        """Reports a command as claude and codex do, and runs nothing. With no status it goes on in the background."""
        call_id = f"c{next(ids)}"
        about = {"title": line, "kind": "execute", "rawInput": {"command": line}}
        await self.tool(call_id, status="pending", _meta={"terminal_info": {"terminal_id": call_id}}, **about)
        params = {"sessionId": self.session, "toolCall": {"toolCallId": call_id, **about}, "options": CHOICES}
        answer = (await request("session/request_permission", params))["result"]["outcome"] if asks else {}
        is_refused = asks and answer.get("optionId") != "x-yes"
        log("command", line=line, ran=not is_refused)
        terminal = {"terminal_output": {"data": output}}
        terminal |= {} if status is None else {"terminal_exit": {"exit_code": status}}
        end = {"status": "failed"} if is_refused else {"status": "failed" if status else "completed", "_meta": terminal}
        await self.update({"sessionUpdate": "tool_call_update", "toolCallId": call_id, **end})
        return call_id

    async def job(self, gate, *steps):
        """Leaves a command running until the gate opens, and then goes on with the steps, with no prompt."""
        call_id = await self.command("make slow", None)

        async def go_on():
            await self.gate(gate)
            end = {"terminal_exit": {"exit_code": None}}
            await self.update({"sessionUpdate": "tool_call_update", "toolCallId": call_id, "_meta": end})
            await self.run(steps)

        jobs.append(asyncio.ensure_future(go_on()))

    async def big_tool(self, size):
        await self.tool("big", title="big", status="completed", rawOutput="x" * size)

    async def ask(self, call, options=CHOICES):
        call = {
            "toolCallId": "call",
            **({"title": call, "rawInput": {"command": call}} if isinstance(call, str) else call),
        }
        answer = await request(
            "session/request_permission", {"sessionId": self.session, "toolCall": call, "options": options}
        )
        await self.say(f"answer={answer['result']['outcome'].get('optionId', 'cancelled')};")

    async def ask_together(self, *calls):
        await asyncio.gather(*map(self.ask, calls))

    async def ask_while(self, call, **params):
        await asyncio.gather(self.ask(call), self.question(**params))

    async def question(self, **params):
        answer = await request("elicitation/create", {"sessionId": self.session, "mode": "form", **params})
        await self.say(f"answer={json.dumps(answer['result'], sort_keys=True)};")

    async def cost(self, amount):
        await self.update(
            {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}}
        )

    async def go_into_mode(self, mode):
        chosen[self.session]["mode"] = mode
        await self.update({"sessionUpdate": "current_mode_update", "currentModeId": mode})
        while chosen[self.session]["mode"] == mode:
            await asyncio.sleep(0.01)

    async def leave_plan_mode(self):
        chosen[self.session]["mode"] = VALUES["mode"][0]
        await self.update({"sessionUpdate": "current_mode_update", "currentModeId": VALUES["mode"][0]})

    async def shell(self, script):
        """In the session's folder, with the outbox that the agent was told of in `$OUTBOX`."""
        env = {**os.environ, "OUTBOX": outboxes.get(self.session, "")}
        await self.say(
            subprocess.run(
                script, shell=True, cwd=folders[self.session], env=env, capture_output=True, text=True
            ).stdout
        )

    async def call(self, method):
        await self.say(f"code={(await request(method, {'sessionId': self.session}))['error']['code']}")

    async def chat(self, tool, arguments=None, asks=False):
        """Calls one of the bridge's tools as OpenCode does, and logs the result."""
        call = {"toolCallId": f"m{next(ids)}", "title": f"sidekicks_{tool}", "kind": "other", "rawInput": arguments}
        await self.update({"sessionUpdate": "tool_call", "status": "pending", **call})
        if asks:
            await self.ask(call)
        server = servers[folders[self.session] if OPTIONS.get("name") == "OpenCode" else self.session]
        message = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        if server["type"] == "acp":
            answer = (await request("mcp/message", {"serverId": server["serverId"], **message}))["result"]
        else:
            answer = await asyncio.to_thread(post, server, {"jsonrpc": "2.0", "id": 1, **message})
        result = answer["result"]
        log("chat", session=self.session, tool=tool, text=result["content"][0]["text"], failed=result["isError"])
        await self.update(
            {"sessionUpdate": "tool_call_update", "toolCallId": call["toolCallId"], "status": "completed"}
        )

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)

    async def gate(self, name):
        """Waits until the test opens it."""
        log("gate", name=name)
        while not LOG.with_name(f"gate-{name}").exists():
            await asyncio.sleep(0.02)

    async def stdout(self, text):
        sys.stdout.write(text)

    async def stderr(self, text, times=1):
        print(os.path.expandvars(text) * times, file=sys.stderr, flush=True)

    async def spawn(self, script, **options):
        """Runs a shell script that keeps the agent's stdout."""
        child = subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.DEVNULL, **options)
        log("spawned", child=name_of(child.pid))

    async def exit(self, status):
        os._exit(status)

    async def fail(self, code, message, data=None):
        raise Failure({"code": code, "message": message, "data": data})

    async def lose_session(self):
        """As when a process inside the agent dies: the session works again only once it is reopened."""
        lost.add(self.session)

    async def end(self, reason):
        self.reason = reason

    async def run(self, steps):
        for name, *arguments in steps:
            named = (
                arguments.pop()["with"]
                if arguments and isinstance(arguments[-1], dict) and "with" in arguments[-1]
                else {}
            )
            await getattr(self, name)(*arguments, **named)


async def prompt(params):
    session, text = params["sessionId"], "".join(block.get("text", "") for block in params["prompt"])
    if outbox := re.search("save it in (.*)", text):
        outboxes[session] = outbox[1]
    if text == "/yolo":
        chosen[session]["mode"] = "yolo"
    message = re.split(r'^".*" \(\S+\) writes:\n', text, maxsplit=1, flags=re.MULTILINE)[-1]
    log("prompt", session=session, text=text, message=message, blocks=params["prompt"], **chosen[session])
    if quoted_steps := re.findall(r"^(?:> )?STEPS (\[\[.*)", message, re.MULTILINE):
        message = quoted_steps[-1]
    if (next_steps := LOG.with_name("next-steps")).exists():
        message = next_steps.read_text()
        next_steps.unlink()
    steps = Steps(session)
    turns[session] = asyncio.current_task()
    try:
        await steps.run(json.loads(message) if message.startswith(("[[", "[]")) else [["say", f"echo: {message}"]])
    except asyncio.CancelledError:
        steps.reason = "cancelled"
    log("done", session=session, message=message)
    return {"stopReason": steps.reason}


def config_options(session):
    def option(name):
        values = [{"value": value, "name": value.title()} for value in VALUES[name]]
        return {"id": name, "name": name, "category": name, "type": "select", "options": values}

    return {"configOptions": [{**option(name), "currentValue": value} for name, value in chosen[session].items()]}


async def begin(session, params):
    chosen[session], folders[session] = {name: values[0] for name, values in VALUES.items()}, params["cwd"]
    for server in params["mcpServers"]:
        if server["name"] == "sidekicks":
            servers[session] = servers[params["cwd"]] = server
            if server["type"] == "http":
                await asyncio.to_thread(post, server, {"jsonrpc": "2.0", "id": 0, "method": "tools/list"})
    chosen[session]["mode"] = OPTIONS.get("begins_in", chosen[session]["mode"])
    commands = [{"name": "compact", "description": "Shortens the history."}]
    await Steps(session).update({"sessionUpdate": "available_commands_update", "availableCommands": commands})
    return config_options(session)


async def handle(method, params):
    session = params.get("sessionId")
    if error := OPTIONS.get("errors", {}).get(method):
        raise Failure(error)
    if method == "session/new" and OPTIONS.get("needs_login") and not SIGNED_IN:
        raise Failure({"code": -32000, "message": "Authentication required"})
    if session in lost and method not in ("session/load", "session/resume"):
        raise Failure({"code": -32002, "message": "Resource not found"})
    lost.discard(session)
    if method == "initialize":
        reopen = OPTIONS.get("reopen", ["resume", "load"])
        sessions = {"close": {}, **({"resume": {}} if "resume" in reopen else {})}
        capabilities = {"loadSession": "load" in reopen, "sessionCapabilities": sessions}
        capabilities["mcpCapabilities"] = dict.fromkeys(OPTIONS.get("mcp", ["acp"]), True)
        more = {}
        if OPTIONS.get("capable"):
            sessions["systemPrompt"] = {}
            capabilities |= {
                "promptCapabilities": {"image": True, "audio": True},
                "mcpCapabilities": {"http": True, "acp": True},
            }
            more["_meta"] = {"steering": {"supported": True}}
        name = OPTIONS.get("name", "scripted")
        info = {"name": name, "version": OPTIONS.get("version", "0.1" if name == "qwen-code" else "1")}
        login = [{"id": "login", "name": "Log in", "description": "Run `scripted login`"}]
        return {
            "protocolVersion": 1,
            "agentCapabilities": capabilities,
            "agentInfo": info,
            "authMethods": login,
            **more,
        }
    if method == "session/new":
        session = OPTIONS.get("session_id") or uuid.uuid4().hex
        return {"sessionId": session, **await begin(session, params)}
    if method in ("session/load", "session/resume"):
        await Steps(session).say("REPLAYED")
        return await begin(session, params)
    if method == "session/set_config_option":
        if params["value"] not in (*VALUES[params["configId"]], "approve"):
            raise Failure({"code": -32602, "message": "No such value"})
        chosen[session][params["configId"]] = OPTIONS.get("stuck_in") or params["value"]
        return config_options(session)
    if method == "_session/steering":
        await Steps(session).say("steered: " + params["prompt"][0]["text"].splitlines()[-1])
        return {"outcome": "injected"}
    if method == "session/prompt":
        return await prompt(params)
    if method == "session/cancel" and not OPTIONS.get("ignore_cancel"):
        turns[session].cancel()
    return {}


async def serve(message):
    try:
        answer = {"result": await handle(message["method"], message["params"])}
    except Failure as failure:
        answer = {"error": failure.args[0]}
    if "id" in message:
        write({"id": message["id"], **answer})


def take_a_place(places):
    """Holds one of a few locks for life, so that one process too many is noticed however briefly it lives."""
    for place in range(places):
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(os.open(LOG.with_name(f"place-{place}"), os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
    return log("over the cap")


async def main():
    if "places" in OPTIONS:
        take_a_place(OPTIONS["places"])
    log("started", env=dict(os.environ), cwd=str(Path.cwd()))
    reader, tasks = asyncio.StreamReader(limit=2**26), []
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    while line := await reader.readline():
        message = json.loads(line)
        log("heard", message=message)
        if "method" in message:
            tasks.append(asyncio.ensure_future(serve(message)))
        else:
            answers.pop(message["id"]).set_result(message)
    await asyncio.sleep(OPTIONS.get("linger", 0))
    log("ended")
    os._exit(0)


asyncio.run(main())
