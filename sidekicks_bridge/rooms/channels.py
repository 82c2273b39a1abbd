"""Which agents are invited to each channel."""

import json
from collections.abc import Collection

from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.store.key_values import KeyValueStore


class ChannelAgents:
    """A channel starts with the agents that the file lists. `!invite`, `!kick` and later edits change that."""

    def __init__(self, values: KeyValueStore, config: Config) -> None:
        self._values = values
        self._listed: dict[str, list[str]] = {}
        self._invited: dict[str, list[str]] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Apply what was added to or removed from the file since it was last read."""
        self._listed = {name: list(channel.agents) for name, channel in config.channels.items()}
        self._invited = {}
        for name, listed in self._listed.items():
            stored = json.loads(self._values.get("", f"channel {name}") or '{"listed": [], "invited": []}')
            added = set(listed) - set(stored["listed"])
            removed = set(stored["listed"]) - set(listed)
            invited = (set(stored["invited"]) - removed | added) & config.agents.keys()
            self._invited[name] = [agent for agent in dict.fromkeys([*listed, *stored["invited"]]) if agent in invited]
            if stored != self._record(name):
                self._save(name)

    def agents(self, channel: str) -> list[str]:
        return self._invited.get(channel, [])

    def invite(self, channel: str, agents: Collection[str]) -> None:
        self._invited[channel] = list(dict.fromkeys([*self._invited[channel], *agents]))
        self._save(channel)

    def kick(self, channel: str, agents: Collection[str]) -> None:
        self._invited[channel] = [agent for agent in self._invited[channel] if agent not in agents]
        self._save(channel)

    def _record(self, channel: str) -> dict[str, list[str]]:
        return {"listed": self._listed[channel], "invited": self._invited[channel]}

    def _save(self, channel: str) -> None:
        self._values.set("", f"channel {channel}", json.dumps(self._record(channel)))
