"""Takes the API keys out of an agent's settings, and points it at the bridge in place of its model's endpoint."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from sidekicks_bridge.config.hosts import WEB_PORTS, HostRule
from sidekicks_bridge.homes.endpoints import ConfiguredEndpoint, EndpointLayout, find_endpoints
from sidekicks_bridge.homes.setting_values import AgentSettingsSet

_PLAIN_KEY = re.compile(r"[!-z|~]+")
"""One with braces is a template that the agent fills in, such as OpenCode's `{file:path}`."""
_OWN_CONNECTION = (
    "CLAUDE_CODE_CLIENT_CERT",
    "GOOSE_CLIENT_CERT_PATH",
    "GOOSE_CA_CERT_PATH",
    "NODE_TLS_REJECT_UNAUTHORIZED",
)
"""With one of these, the agent connects in a way that the bridge would not."""


class KeyKeeper(Protocol):
    """Holds the keys of one agent in one room. `variables` say which proxy and certificates the agent would use."""

    def placeholder(self, key: str) -> str: ...

    def local_url(self, url: str, keys: list[str], variables: Mapping[str, str]) -> str:
        """Return the URL that stands for `url`, and at which the placeholders of these keys work."""


@dataclass(frozen=True, slots=True)
class KeyOptions:
    """What decides which of an agent's keys can be kept from it."""

    variables: Mapping[str, str] = field(repr=False)
    """Those that the agent would be started with."""
    keeper: KeyKeeper | None
    """None if the agent cannot reach the bridge's loopback."""
    obstacle: str = ""
    """Why no key can be kept, if that is known already."""
    listed_endpoints: Callable[[AgentSettingsSet], Iterable[ConfiguredEndpoint]] | None = None
    """Finds the endpoints of an agent that `endpoints.toml` cannot describe."""


@dataclass(slots=True)
class ModelAccess:
    """How an agent reaches its models."""

    hosts: list[HostRule] = field(default_factory=list)
    """What it must be able to connect to, the bridge's ports included."""
    kept: dict[str, str] = field(default_factory=dict)
    """By the name of its setting: the host of each key that stays in the bridge."""
    given: dict[str, str] = field(default_factory=dict)
    """By the name of its setting: why a key does not."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    """Its variables as the operator has them, with those of its settings files."""
    replaced: dict[str, str] = field(default_factory=dict, repr=False)
    """The variables that it gets in place of its own."""


def keep_keys(
    layout: EndpointLayout, settings: AgentSettingsSet, options: KeyOptions, *, has_login: bool
) -> ModelAccess:
    """Change the settings, so that each key that can be kept is a placeholder, and its base URL the bridge's."""
    access = ModelAccess(variables=settings.all_variables())
    endpoints = [*find_endpoints(layout, settings, has_login=has_login)]
    endpoints += options.listed_endpoints(settings) if options.listed_endpoints else ()
    if has_login or not endpoints or any(map(access.variables.get, layout.login_variables)):
        access.hosts += map(HostRule.parse, layout.own_hosts)
    obstacles = [_obstacle(endpoint, options, access.variables) for endpoint in endpoints]
    # Endpoints may share a setting, so all are read before any is changed.
    movable = [
        (endpoint, [slot.value for slot in endpoint.keys])
        for endpoint, obstacle in zip(endpoints, obstacles, strict=True)
        if endpoint.keys and not obstacle
    ]
    needed_whole = _keys_in_direct_use(endpoints, obstacles)
    movable = [(endpoint, keys) for endpoint, keys in movable if needed_whole.isdisjoint(keys)]
    moved_urls = {url for endpoint, _ in movable for url in endpoint.all_urls}
    kept_keys = {key for _, keys in movable for key in keys}
    for endpoint, obstacle in zip(endpoints, obstacles, strict=True):
        given = [slot.name for slot in endpoint.keys if slot.value not in kept_keys]
        access.given |= dict.fromkeys(given, obstacle or "another endpoint needs it")
        if given or not endpoint.keys:
            access.hosts += filter(None, (HostRule.of_url(url) for url in endpoint.all_urls if url not in moved_urls))
    for endpoint, keys in movable:
        assert options.keeper
        _move(endpoint, keys, settings, options.keeper, access)
    return access


def _obstacle(endpoint: ConfiguredEndpoint, options: KeyOptions, variables: Mapping[str, str]) -> str:
    """Return why this endpoint's keys cannot be kept from the agent, or nothing."""
    urls = endpoint.all_urls
    if options.keeper is None:
        return "it runs in another place"
    if options.obstacle:
        return options.obstacle
    if not urls or not (endpoint.urls or endpoint.default_location):
        return "the bridge knows no base URL for it"
    if not endpoint.is_movable:
        return "it also has a login"
    if not all(_PLAIN_KEY.fullmatch(slot.value) for slot in endpoint.keys):
        return "it is not written as a plain key"
    if not all(HostRule.of_url(url) and "@" not in urlsplit(url).netloc and "{" not in url for url in urls):
        return "its base URL is not a plain http(s) URL"
    if special := [name for name in _OWN_CONNECTION if name in variables]:
        return f"it has {special[0]}"
    if _has_other_proxy(variables):
        return "its proxy is not an http(s) one"
    return ""


def _has_other_proxy(variables: Mapping[str, str]) -> bool:
    """Whether the agent would reach an https URL through SOCKS, for instance."""
    proxies = filter(None, map(variables.get, ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")))
    scheme, is_url, _ = next(proxies, "").partition("://")
    return bool(is_url) and scheme not in WEB_PORTS


def _keys_in_direct_use(endpoints: list[ConfiguredEndpoint], obstacles: list[str]) -> set[str]:
    """Return the keys that the agent will itself send to a URL that the operator has set."""
    pairs = zip(endpoints, obstacles, strict=True)
    return {slot.value for endpoint, obstacle in pairs if obstacle and endpoint.urls for slot in endpoint.keys}


def _move(
    endpoint: ConfiguredEndpoint, keys: list[str], settings: AgentSettingsSet, keeper: KeyKeeper, access: ModelAccess
) -> None:
    urls = list(endpoint.urls)
    if endpoint.default_location:
        urls.append((settings.new_slot(*endpoint.default_location), endpoint.default))
    for slot, url in urls:
        local = keeper.local_url(url, keys, access.variables)
        slot.set(local)
        access.hosts += filter(None, [HostRule.of_url(local)])
    for slot, key in zip(endpoint.keys, keys, strict=True):
        slot.set(keeper.placeholder(key))
        access.kept[slot.name] = urlsplit(urls[0][1]).netloc
