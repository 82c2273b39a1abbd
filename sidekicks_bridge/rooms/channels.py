"""Which agents are invited to each channel."""

import json
from collections.abc import Callable, Collection

from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.store.key_values import KeyValueStore


class ChannelAgents:
    """The file's list is the invitation at creation. `!invite` and `!kick` change it, and so do later edits of it."""

    def __init__(self, facts: KeyValueStore, config: Config) -> None:
        self.on_kick: Callable[[], None] = lambda: None
        self._facts = facts
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._listed = {name: list(channel.agents) for name, channel in config.channels.items()}
        self._invited: dict[str, list[str]] = {}
        for name, listed in self._listed.items():
            kept = json.loads(self._facts.get("", f"channel {name}") or '{"listed": [], "invited": []}')
            stays = {agent for agent in kept["invited"] if agent in listed or agent not in kept["listed"]}
            added = set(listed) - set(kept["listed"])
            self._invited[name] = [
                a for a in dict.fromkeys([*listed, *kept["invited"]]) if a in stays | added and a in config.agents
            ]
            if kept != self._record(name):
                self._save(name)

    def agents(self, channel: str) -> list[str]:
        return self._invited.get(channel, [])

    def invite(self, channel: str, agents: Collection[str]) -> None:
        self._invited[channel] = list(dict.fromkeys([*self._invited[channel], *agents]))
        self._save(channel)

    def kick(self, channel: str, agents: Collection[str]) -> None:
        self._invited[channel] = [agent for agent in self._invited[channel] if agent not in agents]
        self._save(channel)
        self.on_kick()

    def _record(self, channel: str) -> dict[str, list[str]]:
        return {"listed": self._listed[channel], "invited": self._invited[channel]}

    def _save(self, channel: str) -> None:
        self._facts.set("", f"channel {channel}", json.dumps(self._record(channel)))
