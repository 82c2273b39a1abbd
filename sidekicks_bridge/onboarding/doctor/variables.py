"""Names the variables that an agent probably needs, and is not given."""

from contextlib import suppress

from sidekicks_bridge.agents.catalog import by_command, known_agents
from sidekicks_bridge.chat.onboarding import Report
from sidekicks_bridge.config.faults import ConfigError
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.onboarding.personas import persona_of
from sidekicks_bridge.supervisor.launch import Launch


def examine_variables(launch: Launch, config: Config, signed_in: bool, report: Report) -> None:
    agent, given = launch.agent, {name for name, value in launch.variables().items() if value}
    set_here = f"Set it in {config.files[2] if config.bridge.env_file else 'the environment, or in an envFile'}"
    pass_on = f"list it in agents.{agent.name}.passEnv"
    of_persona, of_any = (
        _of_persona(launch),
        {key for known in known_agents() for key in known.keys},
    )
    for name in dict.fromkeys([*agent.settings.pass_env, *of_persona]):
        if name not in given and name in agent.settings.pass_env:
            report.warn(f"{name} is in its passEnv, but is not set.", f"{set_here}.")
        elif name not in given:
            mend = f"It is set, so {pass_on}" if name in launch.offered else f"{set_here}, and {pass_on}"
            report.warn(f"It probably needs {name}, and is not given it.", f"{mend}.")
    keys = launch.known.keys if launch.known else sorted(of_any)
    if not signed_in and given.isdisjoint(keys):
        if withheld := [name for name in keys if launch.offered.get(name)]:
            report.warn(f"It is not given {', '.join(withheld)}, which the bridge has.", f"If it needs one, {pass_on}.")
        elif launch.known and keys:
            more = "" if by_command(agent.command, agent.args) else f", and {pass_on}"
            report.warn(f"Unless it is logged in, it needs one of {', '.join(keys)}.", f"{set_here}{more}.")
    stored = {*config.env_file_values, *agent.env}
    if fleeting := sorted(given & {*of_any, *of_persona, *agent.settings.pass_env} - stored):
        report.note(f"It gets {', '.join(fleeting)} from this environment, which a service may lack.")


def _of_persona(launch: Launch) -> list[str]:
    with suppress(ValueError, ConfigError):  # Its start has failed, and said why.
        if found := persona_of(launch.agent):
            return found[1].variables(found[0], launch.offered)
    return []
