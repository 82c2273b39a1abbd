"""What each agent last offered, kept so that `!help`, `!model` and `!mode` need not start it."""

import json
from dataclasses import asdict, dataclass, field

from sidekicks_bridge.agents.settings import Category, SessionSetting
from sidekicks_bridge.store.key_values import KeyValueStore


@dataclass(frozen=True, slots=True)
class AgentCapabilities:
    commands: dict[str, str] = field(default_factory=dict)
    settings: dict[Category, SessionSetting] = field(default_factory=dict)
    """As a new session has them."""


class CapabilityCache:
    def __init__(self, facts: KeyValueStore) -> None:
        self._facts = facts
        self._known: dict[str, AgentCapabilities] = {}

    def of(self, agent: str) -> AgentCapabilities:
        if agent not in self._known:
            kept = json.loads(self._facts.get("", f"offer {agent}") or "{}")
            settings = {category: SessionSetting(**setting) for category, setting in kept.pop("settings", {}).items()}
            self._known[agent] = AgentCapabilities(settings=settings, **kept)
        return self._known[agent]

    def note(self, agent: str, offer: AgentCapabilities) -> None:
        if offer != self.of(agent):
            self._known[agent] = offer
            self._facts.set("", f"offer {agent}", json.dumps(asdict(offer)))
