"""A scripted model on loopback.

A prompt with `RUN <shell command> END` gets a call to the agent's shell tool, and the result gets AFTER_TOOL, followed
by the words of any `THEN SAY <words> END`. `CALL <tool> END` calls that tool, with the arguments in any JSON after
its name. A tool in a namespace is written `<namespace>/<tool>`.
Any other prompt gets ANSWER. A conversation calls each command once, and none that is only quoted.
While `Model.steps` holds an iterator, its commands and calls are made first, one for each request.
"""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from aiohttp import web

from tests.interop.wire import FORMATS, Call

ANSWER = "This is the scripted answer, one word at a time."
AFTER_TOOL = "The tool call is over."
ASIDE = "Scripted title"

RUN = re.compile(r"\bRUN (.+?) END\b")
CALL = re.compile(r"\bCALL (\S+) (?:(\{.*\}) )?END\b")
THEN = re.compile(r"\bTHEN SAY (.+?) END\b")
QUOTED = re.compile(r"^> .*", re.MULTILINE)
WHY = "The prompt asks for it."
SHELL_TOOLS = {
    "shell": lambda command: {"command": command},
    "Bash": lambda command: {"command": command, "description": WHY},
    "bash": lambda command: {"command": command},
    "run_shell_command": lambda command: {"command": command, "description": WHY},
    # Codex asks only when the model wants to leave its sandbox.
    "exec_command": lambda command: {"cmd": command, "sandbox_permissions": "require_escalated", "justification": WHY},
}


@dataclass(frozen=True)
class Request:
    """What an agent sent, whatever the wire format."""

    body: dict
    tools: list
    messages: list
    headers: dict

    @property
    def wants_a_code_block(self):
        """gptme offers no tools: it runs the code blocks of a reply, and reports that as the user."""
        return not self.tools and "```shell" in self.said("system")

    @property
    def shell(self):
        if self.wants_a_code_block:
            return "shell"
        if not self.tools and "exec_command" in json.dumps(self.body.get("input")):
            # For OpenAI's own models Codex describes its tools in the input, even when it wants a title, as JSON.
            return None if "format" in self.body.get("text", {}) else "exec_command"
        return next((name for name in self.tools if name in SHELL_TOOLS), None)

    def said(self, role):
        return "\n".join(text for speaker, text in self.messages if speaker == role)


@dataclass(frozen=True)
class Model:
    url: str
    requests: list
    steps: list

    @property
    def turns(self):
        """The requests of conversations, without those for titles and the like."""
        return [request for request in self.requests if request.shell]

    @property
    def calls(self):
        """The tool calls that it has made."""
        return [reply for reply in map(script, self.requests) if isinstance(reply, Call)]


def script(request):
    if not request.shell:
        return ASIDE
    latest = since_last_reply(request.messages)
    commands = RUN.findall(QUOTED.sub("", "\n".join(text for role, text in latest if role == "user")))
    unanswered = takewhile(lambda message: message[0] != "tool", reversed(latest))
    if named := CALL.findall("\n".join(text for role, text in unanswered if role == "user")):
        name, arguments = named[0]
        return Call(name, json.loads(arguments or "{}"))
    if request.wants_a_code_block:
        replies = [text for role, text in request.messages if role == "assistant"]
        if commands and commands[-1] not in request.said("assistant"):
            return f"```shell\n{commands[-1]}\n```"
        if replies and replies[-1].startswith("```shell"):
            latest.append(("tool", ""))
    elif commands and json.dumps(commands[-1]) not in request.said("call"):
        return Call(request.shell, SHELL_TOOLS[request.shell](commands[-1]))
    if latest and latest[-1][0] == "tool":
        return "\n\n".join([AFTER_TOOL, *THEN.findall(request.said("user"))[-1:]])
    return ANSWER


def since_last_reply(messages):
    replies = [index for index, (role, _) in enumerate(messages) if role in ("assistant", "call")]
    return messages[max(replies, default=-1) + 1 :]


def next_step(request, steps):
    step = next(steps[0], None) if steps and request.shell else None
    if not isinstance(step, str):
        return step
    arguments = SHELL_TOOLS[request.shell](step)
    return Call(request.shell, {"cmd": step} if "cmd" in arguments else arguments)  # Codex need not escalate.


async def respond(requests, steps, read, write, http):
    body = dict(http.match_info) | await http.json()  # Gemini's model is named in the path.
    tools = [tool for entry in body.get("tools") or [] for tool in entry.get("functionDeclarations", [entry])]
    request = Request(
        body, [tool.get("function", tool).get("name") for tool in tools], [*read(body)], dict(http.headers)
    )
    requests.append(request)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    for event in write(next_step(request, steps) or script(request), len(requests)):
        await response.write(event.encode())
    return response


@asynccontextmanager
async def scripted_model():
    requests, steps = [], []
    app = web.Application(client_max_size=2**25)
    app.add_routes(web.post(path, partial(respond, requests, steps, *wire)) for path, wire in FORMATS.items())
    runner = web.AppRunner(app, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield Model(f"http://127.0.0.1:{runner.addresses[0][1]}", requests, steps)
    finally:
        await runner.cleanup()
