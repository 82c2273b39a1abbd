"""`sidekicks-bridge check`."""

import shlex
import shutil
import sys
from collections.abc import Iterator

from sidekicks_bridge.cli.options import ConfigOption, load_or_exit
from sidekicks_bridge.config.resolved import Config


def check(*, config: ConfigOption = None) -> None:
    """Validate the configuration, offline. Exits with 2 and every fault, or with 0 and a summary."""
    loaded = load_or_exit(config)
    print("\n".join(_summary(loaded)))
    for warning in _warnings(loaded):
        print(f"warning: {warning}", file=sys.stderr)


def _summary(config: Config) -> Iterator[str]:
    yield f"{config.files[0]} is valid."
    yield "Agents:" if config.agents else "Agents: none"
    for agent in config.agents.values():
        yield f"  @{agent.name}: {shlex.join([agent.command, *agent.args])}  (in {agent.workspace})"
    yield "Channels:" if config.channels else "Channels: none"
    for channel in config.channels.values():
        yield f"  {channel.name}: {', '.join(f'@{name}' for name in channel.agents) or 'no agents'}"
        for platform, (_, settings) in config.platforms.items():
            if rooms := settings.rooms.get(channel.name):
                yield f"    {platform}: {', '.join(rooms)}"
    yield f"State: {config.state_dir}"


def _warnings(config: Config) -> Iterator[str]:
    """What keeps one agent or one platform from being used, while the bridge serves the rest."""
    for agent in config.agents.values():
        if agent.runtime != "local":
            yield (
                f"@{agent.name}: the {agent.runtime} runtime is not built yet, "
                "so this agent is refused. It never runs on the host"
            )
            continue
        path = agent.env.get("PATH", config.environment.get("PATH"))
        for program in (agent.command, *agent.after_stop[:1]):
            if not shutil.which(program, path=path):
                yield f"@{agent.name}: {program} is not found, or not executable. Install it, or correct the path"
    for platform, (_, settings) in config.platforms.items():
        if not settings.users and not settings.admins:
            yield f"{platform}: users and admins are empty, so nobody can talk to the agents. Add someone"
