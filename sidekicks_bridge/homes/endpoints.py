"""Finds the endpoints and API keys of an agent's models in its settings, by the facts of `endpoints.toml`. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from sidekicks_bridge.agents.catalog import KnownAgent
from sidekicks_bridge.homes.layout import Patterns, TomlSection, read_facts
from sidekicks_bridge.homes.setting_values import AgentSettingsSet, SettingEntry


class ProviderRule(TomlSection):
    """What is known of one provider, however the agent is configured."""

    default: str = ""
    default_from: Patterns = ()
    keys: Patterns = ()


class EndpointRule(ProviderRule):
    """Where an agent looks for a base URL, and for the key that it sends there."""

    urls: Patterns = ()
    port: int = 0
    key_variables: Patterns = ()
    providers: dict[str, ProviderRule] = {}  # noqa: RUF012 - pydantic copies it
    when: Patterns = ()
    not_with_login: bool = False


class EndpointLayout(TomlSection):
    """How one agent reaches its models."""

    variable_tables: Patterns = ()
    project_files: Patterns = ()
    own_hosts: Patterns = ()
    login_variables: Patterns = ()
    endpoints: tuple[EndpointRule, ...] = ()

    @property
    def url_names(self) -> set[str]:
        """The names of the variables and keys that hold a base URL."""
        names = {url.replace(":", ".").rpartition(".")[2] for rule in self.endpoints for url in rule.urls}
        return names - {"api"}  # Too common a word to search for.


@dataclass(frozen=True, slots=True)
class ConfiguredEndpoint:
    """A model's endpoint, as one agent's settings have it now."""

    keys: list[SettingEntry]
    urls: list[tuple[SettingEntry, str]] = field(default_factory=list)
    """The settings that name it, each with its URL."""
    default: str = ""
    """Its URL, if the agent's own setting does not name it."""
    default_location: tuple[str, str] | None = None
    """The location, and the provider, at which another URL can be set in place of `default`."""
    is_movable: bool = True
    """Whether the agent would use another URL only together with these keys."""

    @property
    def all_urls(self) -> list[str]:
        return list(filter(None, [*(url for _, url in self.urls), self.default]))


def endpoint_layout(known: KnownAgent | None) -> EndpointLayout:
    return _layout(known.id if known else "")


def find_endpoints(
    layout: EndpointLayout, settings: AgentSettingsSet, *, has_login: bool
) -> Iterator[ConfiguredEndpoint]:
    """Yield the endpoints that have a key or a URL."""
    for rule in layout.endpoints:
        providers = dict.fromkeys([*rule.providers, *settings.providers([*rule.urls, *rule.keys])])
        for provider in providers or [""]:
            if rule.when and not any(_holds(condition, settings, provider) for condition in rule.when):
                continue
            endpoint = _endpoint(rule, provider, settings, has_login=has_login)
            if endpoint.keys or endpoint.urls or rule.when:
                yield endpoint


def _endpoint(rule: EndpointRule, provider: str, settings: AgentSettingsSet, *, has_login: bool) -> ConfiguredEndpoint:
    known = rule.providers.get(provider, rule)
    named = [slot.value for slot in settings.slots(rule.key_variables, provider)]
    keys = settings.slots(dict.fromkeys([*rule.keys, *known.keys, *named]), provider)
    is_movable = bool(rule.urls) and not (has_login and rule.not_with_login)
    urls = [(slot, _with_scheme(slot.value, rule.port)) for slot in settings.slots(rule.urls, provider)]
    if urls:
        return ConfiguredEndpoint(keys, urls, is_movable=is_movable)
    urls = [(slot, slot.value) for slot in settings.slots(known.default_from)]
    default = urls[0][1] if urls else known.default
    return ConfiguredEndpoint(keys, urls, default, (rule.urls[0], provider) if rule.urls else None, is_movable)


def _holds(condition: str, settings: AgentSettingsSet, provider: str) -> bool:
    location, _, wanted = condition.partition("=")
    return any(wanted in ("", slot.value) for slot in settings.slots([location], provider))


def _with_scheme(url: str, port: int) -> str:
    if "://" in url or not port:
        return url
    return f"http://{url}" if ":" in url else f"http://{url}:{port}"


@cache
def _layout(agent_id: str) -> EndpointLayout:
    return EndpointLayout.model_validate(read_facts("endpoints.toml").get(agent_id, {}))
