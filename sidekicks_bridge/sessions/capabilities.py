"""Remembers each agent's commands, models and modes, so that `!help`, `!model` and `!mode` need not start it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from sidekicks_bridge.agents.settings import Category, SessionSetting
from sidekicks_bridge.store.key_values import KeyValueStore


@dataclass(frozen=True, slots=True)
class AgentCapabilities:
    """What an agent last advertised."""

    commands: dict[str, str] = field(default_factory=dict)
    settings: dict[Category, SessionSetting] = field(default_factory=dict)
    """As a new session has them."""


class CapabilityCache:
    """Keeps each agent's `AgentCapabilities` across restarts."""

    def __init__(self, values: KeyValueStore) -> None:
        self._values = values
        self._known: dict[str, AgentCapabilities] = {}

    def of(self, agent: str) -> AgentCapabilities:
        if agent not in self._known:
            stored = json.loads(self._values.get("", f"offer {agent}") or "{}")
            settings = {category: SessionSetting(**value) for category, value in stored.pop("settings", {}).items()}
            self._known[agent] = AgentCapabilities(settings=settings, **stored)
        return self._known[agent]

    def set_commands(self, agent: str, commands: Mapping[str, str]) -> None:
        self._save(agent, replace(self.of(agent), commands=dict(commands)))

    def set_settings(self, agent: str, settings: Mapping[Category, SessionSetting]) -> None:
        self._save(agent, replace(self.of(agent), settings=dict(settings)))

    def _save(self, agent: str, capabilities: AgentCapabilities) -> None:
        if capabilities != self.of(agent):
            self._known[agent] = capabilities
            self._values.set("", f"offer {agent}", json.dumps(asdict(capabilities)))
