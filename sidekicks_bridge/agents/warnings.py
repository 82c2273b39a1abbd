"""What would keep an agent from starting, as far as that can be told offline."""

import shutil
from collections.abc import Iterator

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.language import UserFacingError


def agent_warnings(config: Config) -> Iterator[tuple[str, str]]:
    """Yield an agent's name and a warning. Programs inside a container or on another machine are not looked for."""
    for agent in config.agents.values():
        launch = AgentLaunch(agent, config)
        try:
            launch.refuse_if_unsafe()
        except UserFacingError as refusal:
            yield agent.name, str(refusal).removeprefix("⚠️ ")
        command = launch.command("", launch.runtime, agent.inner_workspace)
        programs = [command.argv[0]]
        if agent.place.kind == "local" or agent.place.is_boxed:
            programs += agent.after_stop[:1]
        if agent.place.kind == "local":
            servers = [server.command for server in agent.settings.mcp_servers if server.command]
            programs += [*agent.setup[:1], *agent.check[:1], *servers]
        for program in programs:
            if not shutil.which(program, path=command.env.get("PATH")):
                yield agent.name, f"{program} is not found, or not executable. Install it, or correct the path"
