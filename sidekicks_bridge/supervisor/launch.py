"""What an agent's process is given: a small environment, and the settings that make it ask."""

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from sidekicks_bridge.agents.catalog import KnownAgent, by_command
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.config.resolved import Agent, Config
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.masking import secrets_in

_BASE = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "TMP", "TEMP"),
    *("XDG_*_HOME", "XDG_*_DIRS", "XDG_RUNTIME_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)


class Launch:
    def __init__(self, agent: Agent, config: Config) -> None:
        self.agent = agent
        self.known: KnownAgent | None = by_command(agent.command, agent.args)
        """Set later if the agent is recognised only by the name that it gives."""
        # Provider keys follow the command alone: a name that a process gives itself earns it nothing.
        provider = self.known.variables if self.known else ()
        offered = {name: value for name, value in config.environment.items() if value not in config.secrets}
        self._passed = _matching(offered, agent.settings.pass_env)
        self._given = {**_matching(offered, (*_BASE, *provider)), **self._passed, **agent.env}

    @property
    def guarded(self) -> KnownAgent | None:
        """The catalog's entry, unless the configuration lets this agent act without asking."""
        return None if self.agent.settings.bypass_permissions else self.known

    def allows_mode(self, mode: str, first_mode: str | None) -> bool:
        """Of an agent with no known asking mode, only the one it began in, the operator's and `plan` are trusted."""
        if self.agent.settings.bypass_permissions:
            return True
        if self.known and self.known.ask_mode:
            return mode in (self.known.ask_mode, *self.known.safe_modes)
        return mode in (first_mode, self.agent.settings.mode, "plan", *(self.known.safe_modes if self.known else ()))

    def starts_like(self, other: "Launch") -> bool:
        def facts(launch: Launch) -> object:
            agent, settings = launch.agent, launch.agent.settings
            session = (settings.bypass_permissions, settings.mcp_servers, settings.instructions)
            return agent.command, agent.args, agent.workspace, agent.runtime, launch._given, session

        return facts(self) == facts(other)

    def environment(self) -> dict[str, str]:
        return {**self._given, **(self.guarded.ask_env if self.guarded else {})}

    def secrets(self) -> Iterator[str]:
        yield from secrets_in(self._given)
        yield from secrets_in(self._passed, by_shape=True)
        for server in self.agent.settings.mcp_servers:
            yield from secrets_in(
                {name: value.split()[-1] for name, value in server.variables.items() if value.strip()}, by_shape=True
            )

    def refuse_if_unsafe(self) -> None:
        if self.agent.runtime != "local":
            raise Explained(Say.RUNTIME, runtime=code(self.agent.runtime))
        if self.guarded and self.guarded.never_asks:
            raise Explained(Say.NEVER_ASKS, product=plain(self.guarded.title))


def checkout_of(folder: Path) -> Path | None:
    """The git checkout that a folder is in."""
    folder = folder.resolve()
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def _matching(variables: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    return {name: value for pattern in patterns for name, value in variables.items() if fnmatchcase(name, pattern)}
