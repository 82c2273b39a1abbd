"""Which accounts are the bridge's own."""

import json
from collections.abc import Iterable

from sidekicks_bridge.chat.port import Host
from sidekicks_matrix.settings import MatrixSettings

_KEY = "agent accounts"


class OwnAccounts:
    """The bot, and every account that an agent has had: its messages stay ours after the service is switched off."""

    def __init__(self, settings: MatrixSettings, host: Host) -> None:
        self.bot = settings.user
        """Once it has signed in, as the server spells it."""
        self.agents: dict[str, str] = json.loads(host.recall(_KEY) or "{}")
        """The agents' names, by user id."""
        self._settings = settings
        self._host = host

    def __contains__(self, user: object) -> bool:
        return user == self.bot or user in self.agents

    def id_of(self, agent: str) -> str:
        assert self._settings.appservice
        return f"@{self._settings.appservice.prefix}{agent}:{self._settings.server_name}"

    def add(self, agents: Iterable[str]) -> None:
        accounts = {self.id_of(agent): agent for agent in agents}
        if accounts.keys() - self.agents.keys():
            self.agents |= accounts
            self._host.remember(_KEY, json.dumps(self.agents))
