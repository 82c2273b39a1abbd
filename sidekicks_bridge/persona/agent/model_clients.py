"""Builds pydantic-ai's model for each endpoint, and asks servers about the models that they have."""

import re
import ssl
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic_ai.models import Model

from sidekicks_bridge.persona.definition import ModelPreference, PersonaRole
from sidekicks_bridge.persona.endpoints import ModelEndpoint, endpoints
from sidekicks_bridge.persona.key_proxy_routes import routed
from sidekicks_bridge.persona.providers import DEFAULT_MODELS, OLLAMA
from sidekicks_bridge.persona.setup import PersonaSetup

# A local model may take minutes to load, and sends nothing meanwhile.
_TIMEOUT = httpx2.Timeout(600, connect=10)
_NOT_FOR_CHAT = re.compile(r"embed|[-:]cloud$")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ModelClients:
    """Caches the HTTP clients, the models and the servers' answers for all sessions."""

    def __init__(self, setup: PersonaSetup) -> None:
        self._setup = setup
        self._endpoints: dict[tuple[ModelPreference, ...], list[ModelEndpoint]] = {}
        self._http: dict[str, httpx2.AsyncClient] = {}
        self._models: dict[tuple[str, str, str, str], Model] = {}
        self._answers: dict[tuple[str, str], dict[str, Any]] = {}
        self.refused_settings: set[tuple[str, str]] = set()
        """The endpoints that have refused a setting, with its name."""

    async def close(self) -> None:
        for client in self._http.values():
            await client.aclose()

    async def endpoints_for(self, role: PersonaRole, model: str = "") -> list[ModelEndpoint]:
        """Return a role's endpoints. If `model` is given, the first endpoint uses it."""
        preferences = tuple(role.models)
        if preferences not in self._endpoints:
            self._endpoints[preferences] = endpoints(role, self._setup)
        first, *others = self._endpoints[preferences]
        return [
            await self._with_server_details(item) for item in (first.with_model(model) if model else first, *others)
        ]

    async def offered(self, endpoint: ModelEndpoint) -> list[str]:
        """Return the other models that the endpoint's provider has."""
        if endpoint.provider == OLLAMA and not endpoint.problem:
            return await self._list_models(endpoint)
        return [model.id for model in endpoint.catalog.chat_models] if endpoint.catalog else []

    def model(self, endpoint: ModelEndpoint) -> Model:
        key = (endpoint.api, endpoint.url, endpoint.key, endpoint.model.id)
        if key not in self._models:
            url = routed(endpoint.url, self._setup.environ)
            self._models[key] = build_model(endpoint, self._client(url), url)
        return self._models[key]

    def _client(self, url: str) -> httpx2.AsyncClient:
        """Return the HTTP client for a URL.

        It follows no redirect, which would take the key along, and reaches this machine through no proxy.
        """
        if url not in self._http:
            remote = urlsplit(url).hostname not in _LOOPBACK
            verify = True if remote or url.startswith("https:") else _no_certificates()
            self._http[url] = httpx2.AsyncClient(timeout=_TIMEOUT, trust_env=remote, verify=verify)
        return self._http[url]

    async def _with_server_details(self, endpoint: ModelEndpoint) -> ModelEndpoint:
        """Fill in what only the server knows: a model if none is named, and an Ollama model's abilities."""
        if endpoint.problem:
            return endpoint
        if not endpoint.model.id:
            usual = DEFAULT_MODELS[OLLAMA]
            listed = await self._list_models(endpoint)
            preferred = [name for name in listed if name.partition(":")[0] == usual]
            endpoint = endpoint.with_model([*preferred, *listed, usual][0])
        if endpoint.provider != OLLAMA:
            return endpoint
        shown = await self._cached_json(endpoint, f"{endpoint.url.removesuffix('/v1')}/api/show", endpoint.model.id)
        abilities = shown.get("capabilities")
        if not isinstance(abilities, list):
            return endpoint
        known = {f"supports_{name}": name in abilities for name in ("tools", "vision", "thinking")}
        return replace(endpoint, model=endpoint.model.model_copy(update=known))

    async def _list_models(self, endpoint: ModelEndpoint) -> list[str]:
        """Return a server's chat models. Ollama's cloud models are left out, since the operator has not named them."""
        match await self._cached_json(endpoint, f"{endpoint.url}/models"):
            case {"data": list(models)}:
                names = [str(model.get("id")) for model in models if isinstance(model, dict)]
                return [name for name in names if not _NOT_FOR_CHAT.search(name)]
        return []

    async def _cached_json(self, endpoint: ModelEndpoint, url: str, model: str = "") -> dict[str, Any]:
        """Return a server's JSON answer, or {}. A server that is down or has no models is asked again next time."""
        if (url, model) not in self._answers:
            headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
            method, body = ("POST", {"model": model}) if model else ("GET", None)
            with suppress(httpx2.HTTPError, ValueError):
                base = routed(endpoint.url, self._setup.environ)
                target = url.replace(endpoint.url, base, 1)
                reply = await self._client(base).request(method, target, json=body, headers=headers, timeout=3)
                answer = reply.raise_for_status().json()
                if isinstance(answer, dict) and answer.get("data", True):
                    self._answers[url, model] = answer
        return self._answers.get((url, model), {})


def build_model(endpoint: ModelEndpoint, http: httpx2.AsyncClient, url: str = "") -> Model:
    """Build pydantic-ai's model for an endpoint. Each SDK is slow to import, so only the needed one is imported."""
    name = endpoint.api_name
    url = url or endpoint.url
    key = endpoint.key or "none"
    if endpoint.api == "messages":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(base_url=url, api_key=key, http_client=http))

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if endpoint.api == "responses":
        return OpenAIResponsesModel(name, provider=OpenAIProvider(base_url=url, api_key=key, http_client=http))
    profile = OpenAIModelProfile(
        openai_supports_strict_tool_definition=False,
        openai_chat_supports_max_completion_tokens=urlsplit(endpoint.url).hostname == "api.openai.com",
        openai_chat_send_back_thinking_parts=False if endpoint.model.reasoning_echo_policy == "strip" else "auto",
    )
    provider = OpenAICompatibleProvider(
        endpoint.provider or "openai-compatible", base_url=url, api_key=key, http_client=http, profile=lambda _: profile
    )
    return OpenAIChatModel(name, provider=provider)


@cache
def _no_certificates() -> ssl.SSLContext:
    """Return an SSL context that trusts nobody, for plain HTTP, where loading certificates only slows the start."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
