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

from sidekicks_bridge.persona.agent.history import MessageHistory, estimate_tokens, without_images
from sidekicks_bridge.persona.agent.model_clients import ModelClients
from sidekicks_bridge.persona.agent.sampling import SamplingSettings, settings_for
from sidekicks_bridge.persona.endpoints import ModelEndpoint
from sidekicks_bridge.persona.providers import OLLAMA

# Many OpenAI-compatible servers refuse these for some of their models, and nothing tells beforehand.
_OPTIONAL_SETTINGS = {"effort": re.compile("reason|think", re.IGNORECASE), "top_k": re.compile("top_k")}
_IMAGE = re.compile("image|vision|multimodal", re.IGNORECASE)
_TOO_LONG = re.compile("context.(length|window|size|limit)|too long|too many tokens", re.IGNORECASE)


class PersonaTurnError(Exception):
    """Ends the turn. Its text is shown to the person who asked."""


@dataclass(slots=True)
class ModelCall:
    """One request to a model, with its fallbacks and its retries."""

    instructions: str
    history: MessageHistory
    sampling: SamplingSettings
    on_text: Callable[[str, bool], Awaitable[None]]
    """Gets each piece of text, and whether it is a thought."""
    charge: Callable[[ModelEndpoint, ModelResponse], None]
    """Also gets a response that was cut off, since that is paid for too."""
    tools: Sequence[ToolDefinition] = ()
    max_history: int = 0
    note: Callable[[str], Awaitable[None]] | None = None
    """Tells people what had to be left out. Without it, nothing is left out."""
    has_replied: bool = False

    async def send(self, endpoints: Sequence[ModelEndpoint], clients: ModelClients) -> ModelResponse:
        """Return the response of the first endpoint that answers.

        Once text has gone out, no fallback is tried: the text would be doubled.
        """
        reasons = [f"{endpoint}: {endpoint.problem}" for endpoint in endpoints if endpoint.problem]
        usable = [endpoint for endpoint in endpoints if not endpoint.problem]
        for endpoint in usable:
            try:
                if endpoint is usable[-1]:
                    return await self._send_trimming(endpoint, clients)
                return await self._send_to(endpoint, clients, retry=False)
            except (AgentRunError, UserError) as error:
                reasons.append(_explain(endpoint, error))
                if self.has_replied:
                    break
        raise PersonaTurnError("\n".join(["The model did not answer.", *reasons]))

    async def _send_trimming(self, endpoint: ModelEndpoint, clients: ModelClients) -> ModelResponse:
        """Send the request, and leave out old turns or images if the server refuses them.

        They would otherwise fail every later turn too.
        """
        history = self.history
        limit = self.max_history
        while True:
            try:
                response = await self._send_to(endpoint, clients, retry=True)
                break
            except ModelHTTPError as error:
                if self.has_replied or not self.note or error.status_code not in (400, 413, 415, 422, 500):
                    raise
                if _TOO_LONG.search(str(error.body)) and self._halve_history():
                    continue
                if not (_IMAGE.search(str(error.body)) and history.drop_images()):
                    raise
                await self.note(f"⚠️ The image is left out: {endpoint.model.id} refused it.")
        if self.note and self.max_history != limit:
            kept = len(history.window(self.max_history, 0))
            if history.summary:
                kept -= 1  # The window begins with the summary, which is not one of the messages.
            history.forget(len(history.messages) - kept)
            await self.note(f"\n\n⚠️ The oldest turns are left out: {endpoint.model.id} has no room for them.")
        return response

    def _halve_history(self) -> bool:
        """Halve the number of messages to send. Return False if only the last turn is left already."""
        sent = len(self.history.window(self.max_history, 0))
        half = max(1, sent // 2)
        if len(self.history.window(half, 0)) >= sent:
            return False
        self.max_history = half
        return True

    async def _send_to(self, endpoint: ModelEndpoint, clients: ModelClients, retry: bool) -> ModelResponse:
        """Send the request. If the server refuses an optional setting, remember that and send it without."""
        while True:
            refused = [name for name in _OPTIONAL_SETTINGS if (str(endpoint), name) in clients.refused_settings]
            unset: dict[str, Any] = dict.fromkeys(refused)
            sampling = replace(self.sampling, **unset)
            try:
                return await self.exchange(endpoint, clients.model(endpoint), settings_for(sampling, endpoint, retry))
            except ModelHTTPError as error:
                if self.has_replied or error.status_code not in (400, 422):
                    raise
                sent = [name for name in _OPTIONAL_SETTINGS if getattr(sampling, name)]
                blamed = [name for name in sent if _OPTIONAL_SETTINGS[name].search(str(error.body))]
                if not blamed:
                    raise
                clients.refused_settings.add((str(endpoint), blamed[0]))

    async def exchange(self, endpoint: ModelEndpoint, model: Model, settings: ModelSettings) -> ModelResponse:
        messages, parameters = self._fit_to_model(endpoint)
        if not endpoint.model.supports_streaming:
            response = await model_request(
                model, messages, model_settings=settings, model_request_parameters=parameters
            )
            self._account(endpoint, messages, response)
            for part in response.parts:
                await self._emit(part)
            return response
        streaming = model_request_stream(model, messages, model_settings=settings, model_request_parameters=parameters)
        async with streaming as stream:
            try:
                async for event in stream:
                    if isinstance(event, PartStartEvent | PartDeltaEvent):
                        await self._emit(event.part if isinstance(event, PartStartEvent) else event.delta)
            finally:
                response = stream.get()
                self._account(endpoint, messages, response)
        return response

    def _fit_to_model(self, endpoint: ModelEndpoint) -> tuple[list[ModelMessage], ModelRequestParameters]:
        """Return the messages and tools that the model can take.

        A quarter of the context is left for the answer, the tools, and the error of the estimate.
        """
        info = endpoint.model
        instructions = self.instructions
        tools = list(self.tools)
        if tools and info.lacks("tools"):
            instructions = f"{instructions}\n\nThis model has no tools at all. Do not pretend to use one."
            tools = []
        room = max(1, info.context_window * 3 // 4 - estimate_tokens([], instructions)) if info.context_window else 0
        messages = self.history.window(self.max_history, room)
        if info.lacks("vision"):
            messages = list(map(without_images, messages))
        return messages, ModelRequestParameters(function_tools=tools, instruction_parts=[InstructionPart(instructions)])

    async def _emit(self, piece: object) -> None:
        match piece:
            case TextPart(content=text) | TextPartDelta(content_delta=text) if text:
                self.has_replied = True
                await self.on_text(text, False)
            case ThinkingPart(content=thought) | ThinkingPartDelta(content_delta=thought) if thought:
                await self.on_text(thought, True)

    def _account(self, endpoint: ModelEndpoint, messages: Sequence[ModelMessage], response: ModelResponse) -> None:
        """Charge the response. Estimate its usage if the server reports none, so that budgets still hold."""
        if not response.usage.total_tokens:
            asked = estimate_tokens(messages, self.instructions)
            response.usage = RequestUsage(input_tokens=asked, output_tokens=estimate_tokens([response]))
        self.charge(endpoint, response)


def _explain(endpoint: ModelEndpoint, error: Exception) -> str:
    reason = f"HTTP {error.status_code}: {error.body}" if isinstance(error, ModelHTTPError) else str(error)
    hint = ""
    if endpoint.provider == OLLAMA and isinstance(error, ModelConnectionError):
        hint = " Start Ollama, or give sidekicks-agent --model PROVIDER:NAME or --base-url."
    elif endpoint.provider == OLLAMA and isinstance(error, ModelHTTPError) and error.status_code == 404:
        hint = f" Run `ollama pull {endpoint.model.id}`, or give sidekicks-agent another --model."
    return f"{endpoint}: {reason[:600]}{hint}"
