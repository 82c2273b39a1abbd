"""Where a role's prompts go, and with which key. Pure.

Only a provider that is named gets a prompt, and only its own address gets its key.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from sidekicks_bridge.persona.definition import ModelPreference, PersonaRole
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.providers import BUILT_IN, DEFAULT_MODELS, OLLAMA, ModelInfo, ProviderCatalog
from sidekicks_bridge.persona.providers import OWN_KEY as OWN_KEY
from sidekicks_bridge.persona.setup import PersonaSetup, is_web_address

# `mistral:7b` and `mistral:latest` are Ollama's tags, though Mistral is also a provider.
_OLLAMA_TAG = re.compile(r"(latest|instruct|text|chat|v?\d[\d.x]*[bm]?)([-_].*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ModelEndpoint:
    """One model at one address, with the API and the key that reach it."""

    provider: str
    """Empty for `--base-url`."""
    url: str
    model: ModelInfo
    """With an empty id, the server is asked what it has."""
    api: Literal["chat", "responses", "messages"] = "chat"
    key: str = field(default="", repr=False)
    catalog: ProviderCatalog | None = field(default=None, repr=False)
    problem: str = ""
    """Why it cannot be used."""
    key_variable: str = ""

    @property
    def api_name(self) -> str:
        """The model's name in requests. A registry lists `router/lab/model`, which the router knows as `lab/model`."""
        router, _, name = self.model.id.partition("/")
        return name if self.catalog and router == self.catalog.provider.id and "/" in name else self.model.id

    def __str__(self) -> str:
        return f"{self.model.id or 'the first model'} at {self.provider or _origin(self.url)}"

    def with_model(self, name: str) -> "ModelEndpoint":
        listed = self.catalog.model(name) if self.catalog else None
        return replace(self, model=listed or ModelInfo.unlisted(name))


def endpoints(role: PersonaRole, setup: PersonaSetup) -> list[ModelEndpoint]:
    """Return a role's endpoint, then its fallbacks. A provider that the operator names rules out all others."""
    first, *fallbacks = role.models
    chosen = _parse_model_option(setup.options.model, setup.persona.parts)
    if chosen.provider:
        first = replace(first, model=chosen.model) if chosen.provider == first.provider else chosen
        fallbacks = [fallback for fallback in fallbacks if fallback.provider in ("", chosen.provider)]
    elif chosen.model:
        first = replace(first, model=chosen.model)
    preferences = [first]
    for fallback in fallbacks:
        if fallback.provider:
            preferences.append(fallback)
        else:
            preferences.append(replace(first, model=fallback.model or first.model))
    resolve = _at_base_url if setup.options.base_url else _at_provider
    return [resolve(preference, setup) for preference in dict.fromkeys(preferences)]


def _parse_model_option(model: str, parts: PersonaRegistry) -> ModelPreference:
    provider, colon, name = model.partition(":")
    names_provider = colon and (provider in parts.providers.paths or parts.catalog(provider))
    if not names_provider:
        return ModelPreference(model=model)
    if provider != OLLAMA and _OLLAMA_TAG.fullmatch(name):
        return ModelPreference(OLLAMA, model)
    return ModelPreference(provider, name)


def _at_provider(preference: ModelPreference, setup: PersonaSetup) -> ModelEndpoint:
    name = preference.provider or OLLAMA
    parts = setup.persona.parts
    catalog = parts.catalog(name)
    if not catalog:
        why = "; ".join(map(str, parts.providers.problems([name]))) or "it is neither in the registry nor built in"
        return ModelEndpoint(
            name, "", ModelInfo.unlisted(preference.model), problem=f"the provider {name} is unusable: {why}"
        )
    url = catalog.provider.base_url.rstrip("/")
    variable = parts.key_variable(catalog, preference.key_variable)
    key = setup.environ.get(variable, "").strip()
    model = _model_info(preference.model or _default_model(catalog), catalog, parts)
    host = setup.environ.get("OLLAMA_HOST", "").strip()
    if name == OLLAMA and host:
        try:
            url = f"{ollama_address(host)}/v1"
        except ValueError:
            return ModelEndpoint(
                name, "", model, problem="OLLAMA_HOST is not an address. Write it like 127.0.0.1:11434"
            )
    if not is_web_address(url):
        return ModelEndpoint(name, "", model, problem=f"the provider {name} has no web address as its base_url")
    problem = ""
    if catalog.provider.key_required and not key:
        problem = f"the provider {catalog.provider.display_name or name} needs the variable {variable}"
    api, url = _api_and_url(name, url)
    return ModelEndpoint(name, url, model, api, key, catalog, problem, variable)


def _at_base_url(preference: ModelPreference, setup: PersonaSetup) -> ModelEndpoint:
    """Return the endpoint at `--base-url`. It gets a provider's key only if the address is that provider's own."""
    url = setup.options.base_url.rstrip("/")
    parts = setup.persona.parts
    named = parts.catalog(preference.provider) if preference.provider else None
    known = [*filter(None, [named, parts.catalog(OLLAMA)]), *parts.providers.all(), *BUILT_IN.values()]
    owner = next((catalog for catalog in known if _origin(catalog.provider.base_url) == _origin(url)), None)
    catalog = named or owner or next((catalog for catalog in known if catalog.model(preference.model)), None)
    variable = OWN_KEY
    if owner and not setup.environ.get(OWN_KEY):
        variable = parts.key_variable(owner, preference.key_variable if owner is named else "")
    model = _model_info(preference.model or (_default_model(named) if named else ""), catalog, parts)
    return ModelEndpoint(
        "", url, model, key=setup.environ.get(variable, "").strip(), catalog=catalog, key_variable=variable
    )


def _default_model(catalog: ProviderCatalog) -> str:
    name = catalog.provider.id
    listed = [model.id for model in catalog.chat_models]
    if name == OLLAMA:
        return ""
    usual = DEFAULT_MODELS.get(name, "")
    return usual if usual in listed or not listed else listed[0]


def _model_info(name: str, catalog: ProviderCatalog | None, parts: PersonaRegistry) -> ModelInfo:
    found = catalog and (catalog.model(name) or catalog.model(parts.aliases.get(name.lower(), name)))
    if catalog and not found and "/" in name:
        found = catalog.model(f"{catalog.provider.id}/{name}")
    return found or ModelInfo.unlisted(name)


def _api_and_url(provider: str, url: str) -> tuple[Literal["chat", "responses", "messages"], str]:
    """Return the API that a provider speaks, which a registry does not say, and that API's base URL."""
    parts = urlsplit(url)
    if provider == "anthropic" or parts.path.endswith(("/anthropic", "/coding")):
        return "messages", url.removesuffix("/v1")
    if parts.hostname == "generativelanguage.googleapis.com" and not parts.path:
        return "chat", f"{url}/v1beta/openai"
    return "responses" if parts.hostname == "api.openai.com" else "chat", url


def ollama_address(host: str) -> str:
    """Return the URL for a value of OLLAMA_HOST. Raise `ValueError` if it is no address.

    The value may lack its scheme, its host or its port, and may be the address that Ollama listens on.
    """
    host = host.strip().strip("\"'").rstrip("/").removesuffix("/v1")
    parts = urlsplit(host if "://" in host else f"//{host}")
    name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 11434)
    if ":" in name:
        name = f"[{name}]"
    return f"{parts.scheme or 'http'}://{name}:{port}{parts.path}"


def _origin(url: str) -> str:
    """Return a URL's scheme, host and port. A password is left out, so that the result may be shown."""
    parts = urlsplit(url if is_web_address(url) else "")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
