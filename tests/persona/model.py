"""A model server on loopback that gives the replies it was handed, in order, and then "Done."."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from tests.interop.wire import FORMATS, Call


def call(tool, /, **arguments):
    return Call(tool, arguments)


@dataclass(frozen=True)
class Refusal:
    status: int
    text: str = "no"


@dataclass(frozen=True)
class Held:
    """Its first word is sent, and the rest once the gate opens. With `broken`, the connection is cut instead."""

    text: str
    broken: bool = False
    gate: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return list(FORMATS[self.path][0](self.body))

    @property
    def tools(self):
        functions = (tool.get("function", tool) for tool in self.body.get("tools", []))
        return {function["name"]: function for function in functions}

    @property
    def system(self):
        return "\n".join(self.said("system"))

    def said(self, role):
        return [text for speaker, text in self.messages if speaker == role]


class Model:
    def __init__(self):
        self.url = ""
        self.replies, self.requests = [], []
        self.installed, self.capabilities = [], None
        self.usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}

    @property
    def last(self):
        return self.requests[-1]

    @property
    def results(self):
        """What tools gave, as the last request has it."""
        return self.last.said("tool")

    async def respond(self, http):
        self.requests.append(request := Request(http.path, http.headers, await http.json()))
        reply = self.replies.pop(0) if self.replies else "Done."
        if isinstance(reply, Refusal):
            headers = {"x-should-retry": "false"}
            return web.json_response({"error": {"message": reply.text}}, status=reply.status, headers=headers)
        head = {"id": "chat", "created": 0, "model": "mock", "usage": self.usage}
        if not request.body.get("stream"):
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
            return web.json_response(head | {"object": "chat.completion", "choices": [choice]})
        events = list(FORMATS[http.path][1](getattr(reply, "text", reply), len(self.requests)))
        if "chat" in http.path and self.usage:
            events.insert(-1, f"data: {json.dumps(head | {'object': 'chat.completion.chunk', 'choices': []})}\n\n")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        if isinstance(reply, Held):
            await response.write("".join(events[:2]).encode())
            await reply.gate.wait()
            if reply.broken:
                http.transport.close()
                return response
            events = events[2:]
        await response.write("".join(events).encode())
        return response

    async def models(self, _):
        return web.json_response({"data": [{"id": name} for name in self.installed]})

    async def show(self, _):
        return web.json_response({"capabilities": self.capabilities})


@asynccontextmanager
async def served(routes, host="127.0.0.1"):
    app = web.Application(client_max_size=2**25)
    app.add_routes(routes)
    runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, 0).start()
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def scripted_model():
    model = Model()
    routes = [web.post(path, model.respond) for path in FORMATS]
    async with served([*routes, web.get("/v1/models", model.models), web.post("/api/show", model.show)]) as model.url:
        yield model
