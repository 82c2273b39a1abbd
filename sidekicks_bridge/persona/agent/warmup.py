"""Warms up a model's SDK, which builds much on first use, so that the first reply does not wait for that."""

import json
from contextlib import suppress

import httpx2
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest

from sidekicks_bridge.persona.agent.model_clients import build_model
from sidekicks_bridge.persona.endpoints import ModelEndpoint

_USAGE = {"input_tokens": 0, "output_tokens": 0}
_EVENTS: dict[str, list[dict[str, object]]] = {
    "chat": [{"id": "0", "created": 0, "model": "", "choices": [{"index": 0, "delta": {"content": "."}}]}],
    "responses": [{"type": "response.created", "response": {"id": "0"}}],
    "messages": [
        {"type": "message_start", "message": {"id": "0", "model": "", "content": [], "usage": _USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "."}},
    ],
}
_warm_apis: set[str] = set()


async def warm_up(endpoint: ModelEndpoint) -> None:
    """Make one request for each API, against a mock transport: it never leaves the process."""
    if endpoint.api in _warm_apis:
        return
    _warm_apis.add(endpoint.api)
    body = "".join(f"event: {item.get('type', '')}\ndata: {json.dumps(item)}\n\n" for item in _EVENTS[endpoint.api])
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, text=body))
    messages = [ModelRequest.user_text_prompt(".")]
    ModelMessagesTypeAdapter.dump_json([*messages])
    with suppress(AgentRunError, UserError):
        async with (
            httpx2.AsyncClient(transport=transport, trust_env=False) as http,
            model_request_stream(build_model(endpoint, http), messages) as stream,
        ):
            async for _ in stream:
                pass
