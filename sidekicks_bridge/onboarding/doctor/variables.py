"""Names the variables, or the login, that an agent probably needs and is not given."""

from sidekicks_bridge.agents.catalog import by_command, known_agents
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.homes.login_status import has_login, takes_login
from sidekicks_bridge.homes.logins import login_advice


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
            self._check_login(list(self._launch.known.keys) if self._launch.known else any_key)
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

    def _check_login(self, keys: list[str]) -> None:
        try:
            if has_login(self._launch, self._config):
                return
            step = login_advice(self._config, self._launch.agent.name)
        except OSError as error:
            self._report.fail(f"Its login cannot be read: {error}", "Run doctor under the bridge's account.")
            return
        if step:
            problem, _, fix = step.rpartition(". ")
            self._report.warn(f"{problem}.", fix)
        else:
            self._check_api_keys(keys)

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
            fix = f"{self._how_to_set}{more}."
            if takes_login(launch):
                fix += f" For a subscription, run `sidekicks-bridge login {launch.agent.name}`."
            self._report.warn(f"Unless it has a login or a key of its own, it needs {' or '.join(keys)}.", fix)
