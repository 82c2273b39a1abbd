"""One request to a model, through the first endpoint that answers."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import AgentRunError, ModelConnectionError, ModelHTTPError, UserError
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from sidekicks_bridge.persona.agent.clients import Clients
from sidekicks_bridge.persona.agent.history import History, tokens, without_images
from sidekicks_bridge.persona.agent.sampling import Sampling, settings_for
from sidekicks_bridge.persona.endpoints import Endpoint
from sidekicks_bridge.persona.providers import OLLAMA

# Many OpenAI-compatible servers refuse these for some of their models, and nothing tells beforehand.
_OPTIONAL = {"effort": re.compile("reason|think", re.IGNORECASE), "top_k": re.compile("top_k")}
_IMAGE = re.compile("image|vision|multimodal", re.IGNORECASE)
_TOO_LONG = re.compile("context.(length|window|size|limit)|too long|too many tokens", re.IGNORECASE)


class Failure(Exception):
    """Ends the turn, with words for the person who asked."""


@dataclass(slots=True)
class Request:
    instructions: str
    history: History
    sampling: Sampling
    hear: Callable[[str, bool], Awaitable[None]]
    """Gets each piece of text, and whether it is a thought."""
    charge: Callable[[Endpoint, ModelResponse], None]
    """Also gets a response that was cut off, since that is paid for too."""
    tools: Sequence[ToolDefinition] = ()
    max_history: int = 0
    note: Callable[[str], Awaitable[None]] | None = None
    """Tells people what had to be left out. Without it, nothing is."""
    heard: bool = False

    async def send(self, chain: Sequence[Endpoint], clients: Clients) -> ModelResponse:
        """Once words have gone out, no fallback is tried: they would be doubled."""
        reasons = [f"{endpoint}: {endpoint.problem}" for endpoint in chain if endpoint.problem]
        usable = [endpoint for endpoint in chain if not endpoint.problem]
        for endpoint in usable:
            try:
                if endpoint is usable[-1]:
                    return await self._send_what_it_takes(endpoint, clients)
                return await self._send_to(endpoint, clients, retry=False)
            except (AgentRunError, UserError) as error:
                reasons.append(_explain(endpoint, error))
                if self.heard:
                    break
        raise Failure("\n".join(["The model did not answer.", *reasons]))

    async def _send_what_it_takes(self, endpoint: Endpoint, clients: Clients) -> ModelResponse:
        """An image or a length that the server refuses would else fail every later turn too."""
        history, limit = self.history, self.max_history
        while True:
            try:
                response = await self._send_to(endpoint, clients, retry=True)
                break
            except ModelHTTPError as error:
                if self.heard or not self.note or error.status_code not in (400, 413, 415, 422, 500):
                    raise
                if _TOO_LONG.search(str(error.body)) and self._halve():
                    continue
                if not (_IMAGE.search(str(error.body)) and history.drop_images()):
                    raise
                await self.note(f"⚠️ The image is left out: {endpoint.model.id} refused it.")
        if self.note and self.max_history != limit:
            history.forget(len(history.messages) - len(history.window(self.max_history, 0)) + bool(history.summary))
            await self.note(f"\n\n⚠️ The oldest turns are left out: {endpoint.model.id} has no room for them.")
        return response

    def _halve(self) -> bool:
        """False if only the last turn was sent."""
        sent = len(self.history.window(self.max_history, 0))
        if shorter := len(self.history.window(half := max(1, sent // 2), 0)) < sent:
            self.max_history = half
        return shorter

    async def _send_to(self, endpoint: Endpoint, clients: Clients, retry: bool) -> ModelResponse:
        while True:
            refused: dict[str, Any] = {name: None for name in _OPTIONAL if (str(endpoint), name) in clients.refused}
            sampling = replace(self.sampling, **refused)
            try:
                return await self.exchange(endpoint, clients.model(endpoint), settings_for(sampling, endpoint, retry))
            except ModelHTTPError as error:
                sent = [name for name in _OPTIONAL if getattr(sampling, name) and error.status_code in (400, 422)]
                if self.heard or not (blamed := [name for name in sent if _OPTIONAL[name].search(str(error.body))]):
                    raise
                clients.refused.add((str(endpoint), blamed[0]))

    async def exchange(self, endpoint: Endpoint, model: Model, settings: ModelSettings) -> ModelResponse:
        messages, parameters = self._fitted(endpoint)
        if not endpoint.model.supports_streaming:
            response = await model_request(
                model, messages, model_settings=settings, model_request_parameters=parameters
            )
            self._account(endpoint, messages, response)
            for part in response.parts:
                await self._pass_on(part)
            return response
        opening = model_request_stream(model, messages, model_settings=settings, model_request_parameters=parameters)
        async with opening as stream:
            try:
                async for event in stream:
                    if isinstance(event, PartStartEvent | PartDeltaEvent):
                        await self._pass_on(event.part if isinstance(event, PartStartEvent) else event.delta)
            finally:
                self._account(endpoint, messages, response := stream.get())
        return response

    def _fitted(self, endpoint: Endpoint) -> tuple[list[ModelMessage], ModelRequestParameters]:
        """A quarter of the context is left for the answer, the tools, and the error of the estimate."""
        facts, instructions, tools = endpoint.model, self.instructions, list(self.tools)
        if tools and facts.lacks("tools"):
            instructions, tools = f"{instructions}\n\nThis model has no tools at all. Do not pretend to use one.", []
        room = max(1, facts.context_window * 3 // 4 - tokens([], instructions)) if facts.context_window else 0
        messages = self.history.window(self.max_history, room)
        if facts.lacks("vision"):
            messages = list(map(without_images, messages))
        return messages, ModelRequestParameters(function_tools=tools, instruction_parts=[InstructionPart(instructions)])

    async def _pass_on(self, piece: object) -> None:
        match piece:
            case TextPart(content=text) | TextPartDelta(content_delta=text) if text:
                self.heard = True
                await self.hear(text, False)
            case ThinkingPart(content=thought) | ThinkingPartDelta(content_delta=thought) if thought:
                await self.hear(thought, True)

    def _account(self, endpoint: Endpoint, messages: Sequence[ModelMessage], response: ModelResponse) -> None:
        """A server that reports no usage must not get round a budget."""
        if not response.usage.total_tokens:
            asked = tokens(messages, self.instructions)
            response.usage = RequestUsage(input_tokens=asked, output_tokens=tokens([response]))
        self.charge(endpoint, response)


def _explain(endpoint: Endpoint, error: Exception) -> str:
    reason = f"HTTP {error.status_code}: {error.body}" if isinstance(error, ModelHTTPError) else str(error)
    hint = ""
    if endpoint.provider == OLLAMA and isinstance(error, ModelConnectionError):
        hint = " Start Ollama, or give sidekicks-agent --model PROVIDER:NAME or --base-url."
    elif endpoint.provider == OLLAMA and isinstance(error, ModelHTTPError) and error.status_code == 404:
        hint = f" Run `ollama pull {endpoint.model.id}`, or give sidekicks-agent another --model."
    return f"{endpoint}: {reason[:600]}{hint}"
