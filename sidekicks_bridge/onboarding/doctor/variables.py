"""Names the variables that an agent probably needs, and is not given."""

from sidekicks_bridge.agents.catalog import by_command, known_agents
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.config.resolved import Config


class VariableCheck:
    """Compares the variables that an agent is given with those that it probably needs."""

    def __init__(self, launch: AgentLaunch, config: Config, report: DoctorReport) -> None:
        self._launch = launch
        self._config = config
        self._report = report
        self._given = {name for name, value in launch.variables().items() if value}
        self._how_to_set = (
            f"Set it in {config.files[2] if config.bridge.env_file else 'the environment, or an envFile'}"
        )
        self._how_to_pass = f"list it in agents.{launch.agent.name}.passEnv"

    def examine(self, persona_variables: list[str], *, signed_in: bool) -> None:
        agent = self._launch.agent
        any_key = sorted({key for known in known_agents() for key in known.keys})
        named = list(dict.fromkeys([*agent.settings.pass_env, *persona_variables]))
        for name in named:
            if name not in self._given:
                self._report_missing(name)
        if not signed_in:
            self._check_api_keys(list(self._launch.known.keys) if self._launch.known else any_key)
        stored = {*self._config.env_file_values, *agent.env}
        if only_in_environment := sorted((self._given & {*any_key, *named}) - stored):
            self._report.note(
                f"It gets {', '.join(only_in_environment)} from this environment, which a service may lack."
            )

    def _report_missing(self, name: str) -> None:
        if name in self._launch.agent.settings.pass_env:
            self._report.warn(f"{name} is in its passEnv, but is not set.", f"{self._how_to_set}.")
        else:
            first = "It is set, so" if name in self._launch.offered else f"{self._how_to_set}, and"
            self._report.warn(f"It probably needs {name}, and is not given it.", f"{first} {self._how_to_pass}.")

    def _check_api_keys(self, keys: list[str]) -> None:
        """Warn if the agent is given none of these keys. Any one of them would do."""
        launch = self._launch
        if not self._given.isdisjoint(keys):
            return
        if withheld := [name for name in keys if launch.offered.get(name)]:
            text = f"It is not given {', '.join(withheld)}, which the bridge has."
            self._report.warn(text, f"If it needs one, {self._how_to_pass}.")
        elif launch.known and keys:
            more = "" if by_command(launch.agent.command, launch.agent.args) else f", and {self._how_to_pass}"
            self._report.warn(f"Unless it is logged in, it needs {' or '.join(keys)}.", f"{self._how_to_set}{more}.")
