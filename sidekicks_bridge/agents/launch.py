"""What an agent's process is given: a small environment, its launch options, and the settings that make it ask."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from sidekicks_bridge.agents.bypass import LaunchOption, acts_freely, find_bypass, modes_in, read_options
from sidekicks_bridge.agents.catalog import KnownAgent, by_id, by_name, quirks_class, recognise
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
    """How one configured agent is started, and which of its modes are allowed."""

    def __init__(self, agent: AgentConfig, config: Config) -> None:
        self.agent = agent
        self.offered = offered(config)
        known, self._call = recognise(agent.command, agent.args)
        # An unknown wrapper, such as ssh, may hold the agent's whole line in one argument.
        self._words = self._call.args if known else " ".join(self._call.args).split()
        self._passed = matching(self.offered, agent.settings.pass_env)
        self._given = {**self._passed, **agent.env}
        if known:  # Only the command earns provider keys. A name that a process gives itself does not.
            self._given = {**known.launch_env, **matching(self.offered, known.variables), **self._given}
        # What the operator wrote for this agent, which leaves out variables that only lie in the bridge's environment.
        self._written = list(read_options(self._words, {**self._passed, **agent.env, **self._call.variables}))
        self._identify(known)
        self.options = dict(self._options())
        """Those of `model`, `effort` and `instructions` that it is started with."""

    def recognise_by_name(self, name: str) -> None:
        """Recognise an agent behind an unknown wrapper, by the name that it gave at `initialize`."""
        if not self.known:
            self._identify(by_name(name))

    def _identify(self, known: KnownAgent | None) -> None:
        """Work out, once, all that follows from the catalog's entry and the command line."""
        self.known = known
        self.quirks = quirks_class(known)
        in_variables = self.quirks.find_bypass({**self._given, **self._call.variables})
        self._written_bypass = in_variables or find_bypass(known, self._written)
        self._written_modes = modes_in(known, self._written) if known else []

    @cached_property
    def runtime(self) -> Runtime:
        """The place where the agent runs, without confinement."""
        return runtime_for(self.agent.place, self.offered, self.variables())

    @property
    def own_args(self) -> Sequence[str]:
        """The arguments of the agent itself, behind any wrapper."""
        return self._call.args

    @property
    def guarded(self) -> KnownAgent | None:
        """The catalog's entry, unless the configuration lets this agent act without asking."""
        return None if self.agent.settings.bypass_permissions else self.known

    @property
    def starts_with_instructions(self) -> bool:
        """Whether `instructions` reach the agent in a way of its own, so that no prompt needs to carry them."""
        return "instructions" in self.options or self.quirks.sends_instructions

    @property
    def required_variables(self) -> list[str]:
        """The variables that must reach the agent, because nothing else makes it ask."""
        known = self.guarded
        return [*known.ask_env, *known.ask_variables] if known and not known.ask_mode else []

    @property
    def home_mode(self) -> str | None:
        """The mode that the operator chose, in `mode`, an option or a variable. Else the agent's asking mode."""
        if self.agent.settings.mode:
            return self.agent.settings.mode
        if not self.guarded:
            return None
        return self._written_modes[-1].value if self._written_modes else self.guarded.ask_mode

    def allows_mode(self, mode: str, first_mode: str | None) -> bool:
        """Say whether a session that began in `first_mode` may be in `mode`.

        An agent with no known asking mode is trusted only in its first mode, the operator's and `plan`. If the name of
        its first mode says that it does not ask, `default` is trusted instead.
        """
        if self.agent.settings.bypass_permissions:
            return True
        if self.known and self.known.ask_mode:
            return self.known.asks_in(mode)
        is_ambiguous = first_mode == "auto" and not self.known  # To an unknown program, `auto` may mean anything.
        if first_mode and acts_freely(first_mode) and not is_ambiguous:
            first_mode = "default"
        safe_modes = self.known.safe_modes if self.known else ()
        return mode in (first_mode, self.agent.settings.mode, "plan", *safe_modes)

    def starts_like(self, other: "AgentLaunch") -> bool:
        """Say whether a process of `other` can go on serving in place of one of this launch."""

        def facts(launch: AgentLaunch) -> object:
            agent, settings = launch.agent, launch.agent.settings
            session = (settings.bypass_permissions, settings.mcp_servers, settings.chat_tools, settings.instructions)
            place = (agent.workspace, agent.inner_workspace, agent.place, settings.autonomy, settings.hosts)
            return agent.command, agent.args, place, agent.env, launch._passed, launch._given, launch.options, session

        return facts(self) == facts(other)

    def command(self, marker: str, runtime: Runtime, cwd: Path, added: Mapping[str, str] | None = None) -> ProcessSpec:
        """Return what starts the agent in `runtime`, with `added` variables. `cwd` is a path as the agent sees it."""
        variables = {**self.marked_variables(marker), **(added or {})}
        argv = self.argv()
        files = runtime.variables.get("SIDEKICKS_FILES")
        if files and self.known and self.known.folder_option and self._call.takes_args:
            argv += (f"{self.known.folder_option}={files}",)
        if isinstance(runtime, ShellRuntime) and self.agent.place.entered_by_command:
            return runtime.launcher(argv, self.agent.workspace, variables)
        return runtime.command(argv, cwd, variables)

    def argv(self) -> tuple[str, ...]:
        added = (f"{option.name}={option.value}" for option in self.options.values() if not option.is_variable)
        return (self.agent.command, *self.agent.args, *added)

    def variables(self) -> dict[str, str]:
        """Return the agent's own variables. The runtime adds those of the place where it runs."""
        added = {option.name: option.value for option in self.options.values() if option.is_variable}
        asking = self.guarded.ask_env if self.guarded else {}
        return {**self._given, **added, **asking}

    def marked_variables(self, marker: str) -> dict[str, str]:
        return {**self.variables(), MARKER: marker}

    def secrets(self) -> Iterator[str]:
        """Yield the values that the agent is given and that must be masked."""
        yield from secrets_in({**matching(self.offered, BASE), **self._given})
        yield from secrets_in(self._passed, by_shape=True)
        for server in self.agent.settings.mcp_servers:
            # The last word, because a header's value may be `Bearer TOKEN`.
            last_words = {name: value.split()[-1] for name, value in server.variables.items() if value.strip()}
            yield from secrets_in(last_words, by_shape=True)

    def missing_acp_option(self) -> str | None:
        """Return advice if a known agent serves ACP only when told to, and nothing in its line mentions ACP."""
        known = self.known
        line = " ".join([PurePath(self._call.program).name, *self._words])
        if known and "acp" in " ".join(known.launch[1:]) and "acp" not in line.lower():
            return f"{known.title} serves ACP when started as `{shlex.join(known.launch)}`. Correct its args."
        return None

    def refuse_if_unsafe(self) -> None:
        """Raise `UserFacingError` if the agent cannot serve as configured, or would act without asking."""
        known = self.known
        product = plain(known.title if known else PurePath(self._call.program).name)
        if known and known.adapter:
            adapter = by_id(known.adapter)
            way = {"install": code(adapter.install), "command": code(adapter.launch[0])}
            raise UserFacingError(Phrase.NEEDS_ADAPTER, product=product, **way)
        if known and not known.launch:
            raise UserFacingError(Phrase.NO_ACP, product=product)
        has_several_folders = self.agent.settings.isolation != "none" or self.agent.workspaces
        if known and known.ignores_cwd and has_several_folders:
            raise UserFacingError(Phrase.IGNORES_FOLDER, product=product)
        if self.agent.settings.bypass_permissions:
            return
        if known and known.never_asks:
            raise UserFacingError(Phrase.NEVER_ASKS, product=product)
        if setting := self._unsafe_mode() or self._written_bypass:
            raise UserFacingError(Phrase.BYPASS_REFUSED, setting=code(setting), product=product)
        if lost := [name for name in self.required_variables if not self._call.lets_through(name)]:
            raise UserFacingError(Phrase.VARIABLES_LOST, product=product, names=listed(lost))

    def refuse_if_untried(self, version: str) -> None:
        """Raise `UserFacingError` for a major version that has not been seen to ask. The agent tells its version."""
        known = self.guarded
        if known and known.is_untried(version):
            tried = plain(known.versions[-1])
            raise UserFacingError(
                Phrase.UNTRIED_VERSION, product=plain(known.title), version=code(version or "?"), tried=tried
            )

    def _unsafe_mode(self) -> str | None:
        """Return the `mode` setting, as written, if the agent would not ask in it. A reload can change it."""
        mode = self.agent.settings.mode
        if not mode:
            return None
        asks = self.known.asks_in(mode) if self.known and self.known.ask_mode else not acts_freely(mode)
        return None if asks else f"mode: {mode}"

    def _options(self) -> Iterator[tuple[str, LaunchOption]]:
        """Yield the settings that are sure to reach the agent at its start.

        The others go over ACP, where a failure shows.
        """
        if not self.known:
            return
        for setting, names in self.known.passes.items():
            option = LaunchOption(names[0], getattr(self.agent.settings, setting))
            if option.is_variable:
                arrives = self._call.lets_through(option.name)
            else:
                is_written = any(written.is_named(name) for written in self._written for name in names)
                arrives = self._call.takes_args and not is_written
            if arrives and 0 < len(option.value.encode(errors="replace")) <= _LONGEST_OPTION:
                yield setting, option
