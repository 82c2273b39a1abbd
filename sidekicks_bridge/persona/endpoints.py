"""Where a role's prompts go, and with which key. Pure.

Only a provider that is named gets a prompt, and only its own address gets its key.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from sidekicks_bridge.persona.definition import Role, Wish
from sidekicks_bridge.persona.parts.registry import Registry
from sidekicks_bridge.persona.providers import BUILT_IN, DEFAULT_MODELS, OLLAMA, Catalog, ModelFacts
from sidekicks_bridge.persona.providers import OWN_KEY as OWN_KEY
from sidekicks_bridge.persona.setup import Setup, is_web_address

# `mistral:7b` and `mistral:latest` are Ollama's tags, though Mistral is also a provider.
_OLLAMA_TAG = re.compile(r"(latest|instruct|text|chat|v?\d[\d.x]*[bm]?)([-_].*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str
    """Empty for `--base-url`."""
    url: str
    model: ModelFacts
    """With an empty id, the server is asked what it has."""
    api: Literal["chat", "responses", "messages"] = "chat"
    key: str = field(default="", repr=False)
    catalog: Catalog | None = field(default=None, repr=False)
    problem: str = ""
    """Why it cannot be used."""
    key_variable: str = ""

    @property
    def api_name(self) -> str:
        """A registry lists a router's model as `router/lab/model`, and the router knows it as `lab/model`."""
        router, _, name = self.model.id.partition("/")
        return name if self.catalog and router == self.catalog.provider.id and "/" in name else self.model.id

    def __str__(self) -> str:
        return f"{self.model.id or 'the first model'} at {self.provider or _origin(self.url)}"

    def with_model(self, name: str) -> "Endpoint":
        return replace(self, model=(self.catalog and self.catalog.model(name)) or ModelFacts.unlisted(name))


def endpoints(role: Role, setup: Setup) -> list[Endpoint]:
    """The first choice, then the fallbacks. A provider that the operator names rules out all others."""
    first, *fallbacks = role.models
    chosen = _parse(setup.options.model, setup.persona.parts)
    if chosen.provider:
        first = replace(first, model=chosen.model) if chosen.provider == first.provider else chosen
        fallbacks = [wish for wish in fallbacks if wish.provider in ("", chosen.provider)]
    elif chosen.model:
        first = replace(first, model=chosen.model)
    wishes = [first, *(w if w.provider else replace(first, model=w.model or first.model) for w in fallbacks)]
    resolve = _at_base_url if setup.options.base_url else _at_provider
    return [resolve(wish, setup) for wish in dict.fromkeys(wishes)]


def _parse(model: str, parts: Registry) -> Wish:
    provider, colon, name = model.partition(":")
    if not colon or not (provider in parts.providers.paths or parts.catalog(provider)):
        return Wish(model=model)
    return Wish(OLLAMA, model) if provider != OLLAMA and _OLLAMA_TAG.fullmatch(name) else Wish(provider, name)


def _at_provider(wish: Wish, setup: Setup) -> Endpoint:
    name, parts = wish.provider or OLLAMA, setup.persona.parts
    catalog = parts.catalog(name)
    if not catalog:
        why = "; ".join(map(str, parts.providers.faults([name]))) or "it is neither in the registry nor built in"
        return Endpoint(name, "", ModelFacts.unlisted(wish.model), problem=f"the provider {name} is unusable: {why}")
    url, variable = catalog.provider.base_url.rstrip("/"), parts.key_variable(catalog, wish.key_variable)
    key, model = setup.environ.get(variable, "").strip(), _facts(wish.model or _default(catalog), catalog, parts)
    if name == OLLAMA and (host := setup.environ.get("OLLAMA_HOST", "").strip()):
        try:
            url = f"{ollama_address(host)}/v1"
        except ValueError:
            return Endpoint(name, "", model, problem="OLLAMA_HOST is not an address. Write it like 127.0.0.1:11434")
    if not is_web_address(url):
        return Endpoint(name, "", model, problem=f"the provider {name} has no web address as its base_url")
    problem = ""
    if catalog.provider.key_required and not key:
        problem = f"the provider {catalog.provider.display_name or name} needs the variable {variable}"
    api, url = _dialect(name, url)
    return Endpoint(name, url, model, api, key, catalog, problem, variable)


def _at_base_url(wish: Wish, setup: Setup) -> Endpoint:
    url, parts = setup.options.base_url.rstrip("/"), setup.persona.parts
    named = parts.catalog(wish.provider) if wish.provider else None
    known = [*filter(None, [named, parts.catalog(OLLAMA)]), *parts.providers.all(), *BUILT_IN.values()]
    owner = next((catalog for catalog in known if _origin(catalog.provider.base_url) == _origin(url)), None)
    catalog = named or owner or next((catalog for catalog in known if catalog.model(wish.model)), None)
    variable = OWN_KEY
    if owner and not setup.environ.get(OWN_KEY):
        variable = parts.key_variable(owner, wish.key_variable if owner is named else "")
    model = _facts(wish.model or (_default(named) if named else ""), catalog, parts)
    return Endpoint("", url, model, key=setup.environ.get(variable, "").strip(), catalog=catalog, key_variable=variable)


def _default(catalog: Catalog) -> str:
    name, listed = catalog.provider.id, [model.id for model in catalog.chat_models]
    if name == OLLAMA:
        return ""
    usual = DEFAULT_MODELS.get(name, "")
    return usual if usual in listed or not listed else listed[0]


def _facts(name: str, catalog: Catalog | None, parts: Registry) -> ModelFacts:
    found = catalog and (catalog.model(name) or catalog.model(parts.aliases.get(name.lower(), name)))
    if catalog and not found and "/" in name:
        found = catalog.model(f"{catalog.provider.id}/{name}")
    return found or ModelFacts.unlisted(name)


def _dialect(provider: str, url: str) -> tuple[Literal["chat", "responses", "messages"], str]:
    """A registry does not say which API a provider speaks."""
    parts = urlsplit(url)
    if provider == "anthropic" or parts.path.endswith(("/anthropic", "/coding")):
        return "messages", url.removesuffix("/v1")
    if parts.hostname == "generativelanguage.googleapis.com" and not parts.path:
        return "chat", f"{url}/v1beta/openai"
    return "responses" if parts.hostname == "api.openai.com" else "chat", url


def ollama_address(host: str) -> str:
    """From a value of OLLAMA_HOST, which may lack its scheme, its host or its port, and may be the one to listen on.

    What is no address is a `ValueError`.
    """
    host = host.strip().strip("\"'").rstrip("/").removesuffix("/v1")
    parts = urlsplit(host if "://" in host else f"//{host}")
    name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 11434)
    return f"{parts.scheme or 'http'}://{f'[{name}]' if ':' in name else name}:{port}{parts.path}"


def _origin(url: str) -> str:
    """Without a password, so that it may be shown."""
    parts = urlsplit(url if is_web_address(url) else "")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
