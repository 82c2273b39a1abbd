"""Combines an agent's definition in sidekicks.yaml with its settings in bridge.yaml."""

from pathlib import Path, PurePath

from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.confine import ConfineSettings
from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.engine_command import read_engine_command
from sidekicks_bridge.config.location import ENGINES, LAUNCHERS, AgentLocation
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.config.sidekicks import AgentDefinition


def resolve_agent(
    written: AgentDefinition, settings: AgentSettings, sidekicks: ConfigDocument, bridge: ConfigDocument
) -> AgentConfig:
    servers = [
        server.model_copy(update={"command": bridge.program(server.command)}) if server.command else server
        for server in settings.mcp_servers
    ]
    workspace = sidekicks.locate(written.workspace)
    inner = settings.remote.workspace_path if settings.remote else written.runtime.workspace_path
    place = _place(written, settings, sidekicks.program(written.command))
    confine = settings.confine or ConfineSettings()
    confine_path = bridge.locate if place.kind == "local" else Path
    moves_home = place.kind == "local" and settings.confine is not None
    return AgentConfig(
        name=written.name,
        title=written.title or written.name,
        icon=written.icon,
        description=written.description,
        command=sidekicks.program(written.command),
        args=_with_home_expanded(written.args, sidekicks) if moves_home else tuple(written.args),
        after_stop=sidekicks.command_line(written.after_stop),
        env=written.env,
        workspace=workspace,
        inner_workspace=Path(inner or workspace),
        place=place,
        settings=settings.model_copy(update={"mcp_servers": servers}),
        workspaces={channel: bridge.locate(path) for channel, path in settings.workspaces.items()},
        setup=bridge.command_line(settings.setup),
        check=bridge.command_line(settings.check),
        confined=settings.confine is not None,
        confine_read=tuple(map(confine_path, confine.read)),
        confine_write=tuple(map(confine_path, confine.write)),
    )


def _with_home_expanded(args: list[str], sidekicks: ConfigDocument) -> tuple[str, ...]:
    """A program that expands `~/` by itself would look in the room's HOME, and not in the operator's."""
    return tuple(str(sidekicks.locate(word)) if word.startswith("~/") else word for word in args)


def _place(written: AgentDefinition, settings: AgentSettings, command: str) -> AgentLocation:
    runtime = written.runtime
    if runtime.type != "local":
        name = runtime.container or runtime.sandbox
        program = PurePath(command).name
        line = read_engine_command((command, *written.args), name)
        return AgentLocation(
            runtime.type,
            name,
            engine=settings.engine or (program if program in ENGINES else ""),
            user=settings.run_as or (line.user if line else ""),
            entered_by_command=program in LAUNCHERS or settings.host_launcher,
            as_written=line.entry if line else (),
        )
    if settings.remote and (pod := settings.remote.kubernetes):
        return AgentLocation("kubernetes", pod.target, namespace=pod.namespace, container=pod.container)
    if settings.remote:
        return AgentLocation("ssh", settings.remote.ssh)
    return AgentLocation("account", settings.run_as) if settings.run_as else AgentLocation()
