"""What each agent last offered, kept so that `!help`, `!model` and `!mode` need not start it."""

import json
from dataclasses import asdict, dataclass, field

from sidekicks_bridge.agents.settings import Category, Setting
from sidekicks_bridge.store.key_values import Facts


@dataclass(frozen=True, slots=True)
class Offer:
    commands: dict[str, str] = field(default_factory=dict)
    settings: dict[Category, Setting] = field(default_factory=dict)
    """As a new session has them."""


class Offers:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._known: dict[str, Offer] = {}

    def of(self, agent: str) -> Offer:
        if agent not in self._known:
            kept = json.loads(self._facts.get("", f"offer {agent}") or "{}")
            settings = {category: Setting(**setting) for category, setting in kept.pop("settings", {}).items()}
            self._known[agent] = Offer(settings=settings, **kept)
        return self._known[agent]

    def note(self, agent: str, offer: Offer) -> None:
        if offer != self.of(agent):
            self._known[agent] = offer
            self._facts.set("", f"offer {agent}", json.dumps(asdict(offer)))
