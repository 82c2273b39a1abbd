"""Where a confined agent's subscription login is kept, and what the operator must do to get one."""

from contextlib import suppress
from pathlib import Path, PurePath

from sidekicks_bridge.agents.catalog import KnownAgent
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.homes import formats
from sidekicks_bridge.homes.filtering import leaves, matches
from sidekicks_bridge.homes.layout import layout_of
from sidekicks_bridge.homes.operator import OperatorHome
from sidekicks_bridge.homes.setup import saved_logins
from sidekicks_bridge.runtimes.local import LocalRuntime


def login_folder(config: Config, agent_name: str) -> Path:
    """Return the folder that holds this agent's login and nothing else. All of its rooms share it."""
    return config.state_dir / "logins" / agent_name


def can_log_in(known: KnownAgent | None) -> bool:
    """Whether `sidekicks-bridge login` knows how this agent signs in."""
    return layout_of(known).login is not None


def operator_variables(launch: AgentLaunch) -> dict[str, str]:
    """Return the variables that say where the operator keeps a local agent's files."""
    return {"HOME": str(Path.home()), **launch.offered, **launch.agent.env}


def login_advice(config: Config, agent_name: str) -> str | None:
    """Return the step to take if the operator's own HOME has a login that the confined agent does not get."""
    launch = AgentLaunch(config.agents[agent_name], config)
    known, layout = launch.known, layout_of(launch.known)
    if not (known and layout.login and launch.agent.confined and launch.agent.place.kind == "local"):
        return None
    runtime = LocalRuntime({}, {})
    has_key = any(launch.variables().get(name) for name in known.keys)
    if has_key or saved_logins(runtime, layout.login, login_folder(config, agent_name)):
        return None
    variables = operator_variables(launch)
    operator = OperatorHome(runtime, layout, Path(variables["HOME"]), variables)
    for name, pattern in layout.login.signs.items():
        source = operator.locate(PurePath(name))
        with suppress(OSError, ValueError):
            settings = formats.parse(operator.read(source) or b"", formats.format_of(name))
            if any(matches((pattern,), key, value) for key, value in leaves(settings)):
                return (
                    f"{agent_name} is confined, so it does not get your own {known.title} login ({source}). "
                    f"Run `sidekicks-bridge login {agent_name}`."
                )
    return None
