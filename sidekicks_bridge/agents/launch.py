"""What an agent's process is given: a small environment, its launch options, and the settings that make it ask."""

import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePath

from sidekicks_bridge.agents import opencode
from sidekicks_bridge.agents.bypass import LaunchOption, acts_freely, find_bypass, modes_in, read_options
from sidekicks_bridge.agents.catalog import KnownAgent, by_id, recognise
from sidekicks_bridge.chat.markdown import code, listed, plain
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import secrets_in
from sidekicks_bridge.runtimes.environment import BASE, matching, offered
from sidekicks_bridge.runtimes.factory import runtime_for
from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.runtime import ProcessSpec, Runtime
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime

# In bytes. Linux takes 128 KB in one argument, and a wrapper may join them all into one.
_LONGEST_OPTION = 16_000


class AgentLaunch:
    def __init__(self, agent: AgentConfig, config: Config) -> None:
        self.agent = agent
        self.known, self._call = recognise(agent.command, agent.args)
        """`known` is set later if the agent is recognised only by the name that it gives."""
        # An unknown wrapper, such as ssh, may hold the agent's whole line in one argument.
        self._words = self._call.args if self.known else " ".join(self._call.args).split()
        # Provider keys follow the command alone: a name that a process gives itself earns it nothing.
        provider = self.known.variables if self.known else ()
        self.offered = offered(config)
        self._passed = matching(self.offered, agent.settings.pass_env)
        self._given = {**matching(self.offered, provider), **self._passed, **agent.env}
        self._given = {**(self.known.launch_env if self.known else {}), **self._given}
        self.options = dict(self._options())
        """Those of `model`, `effort` and `instructions` that it is started with."""

    @cached_property
    def runtime(self) -> Runtime:
        return runtime_for(self.agent.place, self.offered, self.variables())

    @property
    def guarded(self) -> KnownAgent | None:
        """The catalog's entry, unless the configuration lets this agent act without asking."""
        return None if self.agent.settings.bypass_permissions else self.known

    @property
    def starts_with_instructions(self) -> bool:
        """Whether they reach it in a way of its own, so that neither ACP's system prompt nor a prompt needs them."""
        return "instructions" in self.options or self.is_a("goose")

    @property
    def home_mode(self) -> str | None:
        """The operator's, also where it is named by an option or a variable. Else the asking mode."""
        if self.agent.settings.mode or not (known := self.guarded):
            return self.agent.settings.mode or None
        return next((item.value for item in reversed(modes_in(known, self._defined()))), known.ask_mode)

    def is_a(self, agent_id: str) -> bool:
        return bool(self.known and self.known.id == agent_id)

    def allows_mode(self, mode: str, first_mode: str | None) -> bool:
        """Of an agent with no known asking mode, only the one it began in, the operator's and `plan` are trusted.

        If it began in one whose name says that it does not ask, `default` takes that one's place.
        """
        if self.agent.settings.bypass_permissions:
            return True
        if self.known and self.known.ask_mode:
            return self.known.asks_in(mode)
        # To a program that is not recognised, `auto` may mean anything.
        if first_mode and acts_freely(first_mode) and (self.known or first_mode != "auto"):
            first_mode = "default"
        return mode in (first_mode, self.agent.settings.mode, "plan", *(self.known.safe_modes if self.known else ()))

    def starts_like(self, other: "AgentLaunch") -> bool:
        def facts(launch: AgentLaunch) -> object:
            agent, settings = launch.agent, launch.agent.settings
            session = (settings.bypass_permissions, settings.mcp_servers, settings.instructions)
            place = (agent.workspace, agent.inner_workspace, agent.place)
            return agent.command, agent.args, place, agent.env, launch._passed, launch._given, launch.options, session

        return facts(self) == facts(other)

    def command(self, marker: str) -> ProcessSpec:
        variables = self.marked_variables(marker)
        if isinstance(self.runtime, ShellRuntime) and self.agent.place.entered_by_command:
            return self.runtime.launcher(self.argv(), self.agent.workspace, variables)
        return self.runtime.command(self.argv(), self.agent.inner_workspace, variables)

    def argv(self) -> tuple[str, ...]:
        added = (f"{item.name}={item.value}" for item in self.options.values() if item.name.startswith("-"))
        return (self.agent.command, *self.agent.args, *added)

    def variables(self) -> dict[str, str]:
        """Its own. The runtime adds those of the place where it runs."""
        added = {item.name: item.value for item in self.options.values() if not item.name.startswith("-")}
        return {**self._given, **added, **self._asking_variables()}

    def marked_variables(self, marker: str) -> dict[str, str]:
        return {**self.variables(), MARKER: marker}

    def secrets(self) -> Iterator[str]:
        yield from secrets_in({**matching(self.offered, BASE), **self._given})
        yield from secrets_in(self._passed, by_shape=True)
        for server in self.agent.settings.mcp_servers:
            yield from secrets_in(
                {name: value.split()[-1] for name, value in server.variables.items() if value.strip()}, by_shape=True
            )

    def missing_acp_option(self) -> str | None:
        """What to add, if a known agent serves ACP only when told to, and nothing in its line speaks of ACP."""
        known, line = self.known, " ".join([PurePath(self._call.program).name, *self._words])
        if known and "acp" in " ".join(known.launch[1:]) and "acp" not in line.lower():
            return f"{known.title} serves ACP when started as `{shlex.join(known.launch)}`. Correct its args."
        return None

    def refuse_if_unsafe(self) -> None:
        known = self.known
        product = plain(known.title if known else PurePath(self._call.program).name)
        if known and known.adapter:
            adapter = by_id(known.adapter)
            way = {"install": code(adapter.install), "command": code(adapter.launch[0])}
            raise UserFacingError(Phrase.NEEDS_ADAPTER, product=product, **way)
        if known and not known.launch:
            raise UserFacingError(Phrase.NO_ACP, product=product)
        if known and known.ignores_cwd and (self.agent.settings.isolation != "none" or self.agent.workspaces):
            raise UserFacingError(Phrase.IGNORES_FOLDER, product=product)
        if self.agent.settings.bypass_permissions:
            return
        if known and known.never_asks:
            raise UserFacingError(Phrase.NEVER_ASKS, product=product)
        if setting := self._bypass():
            raise UserFacingError(Phrase.BYPASS_REFUSED, setting=code(setting), product=product)
        lost = [name for name in self._asking_variables() if not self._call.lets_through(name)]
        if lost and known and not known.ask_mode:
            raise UserFacingError(Phrase.VARIABLES_LOST, product=product, names=listed(lost))

    def _bypass(self) -> str | None:
        known, mode = self.known, self.agent.settings.mode
        if mode and (not known.asks_in(mode) if known and known.ask_mode else acts_freely(mode)):
            return f"mode: {mode}"
        if self.is_a("opencode") and (name := opencode.find_bypass({**self._given, **self._call.variables})):
            return name
        return find_bypass(known, self._defined())

    def _defined(self) -> list[LaunchOption]:
        """What the operator wrote for this agent. A variable that merely lies in the bridge's environment is not."""
        return list(read_options(self._words, {**self._passed, **self.agent.env, **self._call.variables}))

    def _asking_variables(self) -> dict[str, str]:
        if self.guarded and self.is_a("opencode"):
            return opencode.asking_variables(self._given, (server.name for server in self.agent.settings.mcp_servers))
        return dict(self.guarded.ask_env) if self.guarded else {}

    def _options(self) -> Iterator[tuple[str, LaunchOption]]:
        """Only those that are sure to arrive. The others go over ACP, where a failure shows."""
        written = list(read_options(self._words, {}))
        for setting, names in self.known.passes.items() if self.known else ():
            option = LaunchOption(names[0], getattr(self.agent.settings, setting))
            if option.name.startswith("-"):
                arrives = self._call.takes_args and not any(item.is_named(name) for item in written for name in names)
            else:
                arrives = self._call.lets_through(option.name)
            if arrives and 0 < len(option.value.encode(errors="replace")) <= _LONGEST_OPTION:
                yield setting, option
