"""Says whether an agent has something to sign in with, for the commands that advise the operator."""

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.homes.layout import layout_of
from sidekicks_bridge.homes.logins import can_log_in, login_folder
from sidekicks_bridge.homes.setup import saved_logins
from sidekicks_bridge.runtimes.local import LocalRuntime


def takes_login(launch: AgentLaunch) -> bool:
    """Return whether `sidekicks-bridge login` serves this agent."""
    return can_log_in(launch.known) and launch.agent.confined and launch.agent.place.kind == "local"


def has_login(launch: AgentLaunch, config: Config) -> bool:
    """Return whether the agent gets a login that `sidekicks-bridge login` has saved."""
    folder = login_folder(config, launch.agent.name)
    return takes_login(launch) and bool(saved_logins(LocalRuntime({}, {}), layout_of(launch.known).login, folder))


def agents_without_login(config: Config) -> list[str]:
    """Return the agents that could be signed in, and have no login and no key in a variable.

    One of them may still work, with a key in its own settings or with a local model.
    """
    launches = (AgentLaunch(agent, config) for agent in config.agents.values())
    return [
        launch.agent.name
        for launch in launches
        if takes_login(launch) and not _has_key(launch) and not has_login(launch, config)
    ]


def _has_key(launch: AgentLaunch) -> bool:
    keys = launch.known.keys if launch.known else ()
    return any(map(launch.variables().get, keys))
