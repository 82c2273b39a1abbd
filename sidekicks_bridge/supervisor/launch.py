"""What an agent's process is given: a small environment, and the settings that make it ask."""

from collections.abc import Iterator

from sidekicks_bridge.agents.catalog import KnownAgent, by_command
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.config.resolved import Agent, Config
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.masking import secrets_in
from sidekicks_bridge.runtimes.environment import BASE, matching, offered


class Launch:
    def __init__(self, agent: Agent, config: Config) -> None:
        self.agent = agent
        self.known: KnownAgent | None = by_command(agent.command, agent.args)
        """Set later if the agent is recognised only by the name that it gives."""
        # Provider keys follow the command alone: a name that a process gives itself earns it nothing.
        provider = self.known.variables if self.known else ()
        self.offered = offered(config)
        self._passed = matching(self.offered, agent.settings.pass_env)
        self._given = {**matching(self.offered, provider), **self._passed, **agent.env}
        self.starts_with_instructions = False
        """Whether they are among its arguments or variables, so that no session needs them again."""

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
            return (
                agent.command,
                agent.args,
                agent.workspace,
                agent.inner_workspace,
                agent.place,
                launch._given,
                session,
            )

        return facts(self) == facts(other)

    def argv(self) -> tuple[str, ...]:
        return (self.agent.command, *self.agent.args)

    def variables(self) -> dict[str, str]:
        """Its own. The runtime adds those of the place where it runs."""
        return {**self._given, **(self.guarded.ask_env if self.guarded else {})}

    def secrets(self) -> Iterator[str]:
        yield from secrets_in({**matching(self.offered, BASE), **self._given})
        yield from secrets_in(self._passed, by_shape=True)
        for server in self.agent.settings.mcp_servers:
            yield from secrets_in(
                {name: value.split()[-1] for name, value in server.variables.items() if value.strip()}, by_shape=True
            )

    def refuse_if_unsafe(self) -> None:
        if self.guarded and self.guarded.never_asks:
            raise Explained(Say.NEVER_ASKS, product=plain(self.guarded.title))
