"""The configuration in force, which a reload replaces."""

from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.platforms import PlatformSettings
from sidekicks_bridge.config.resolved import AgentConfig, Config


class LiveConfig:
    """Holds the current `Config`. Read `current` when it is needed, and do not keep it across an `await`."""

    def __init__(self, config: Config) -> None:
        self._current = config

    @property
    def current(self) -> Config:
        return self._current

    def replace(self, config: Config) -> None:
        self._current = config

    def language(self) -> str:
        return self._current.sidekicks.ui.language

    def platform(self, name: str) -> PlatformSettings:
        _, settings = self._current.platforms[name]
        return settings

    def settings_of(self, agent: AgentConfig) -> AgentSettings:
        """Return the agent's latest settings. One that a reload has removed keeps those that it had."""
        return self._current.agents.get(agent.name, agent).settings
