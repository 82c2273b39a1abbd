"""Joins what the two files say of an agent."""

from itertools import pairwise
from pathlib import Path, PurePath

from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.confine import ConfineSettings
from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.location import ENGINES, LAUNCHERS, AgentLocation
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.config.sidekicks import AgentDefinition

_WITH_VALUES = ("-u", "--user", "-w", "--workdir", "-e", "--env", "--env-file")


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
        confined=settings.confine is not None,
        confine_read=tuple(map(confine_path, confine.read)),
        confine_write=tuple(map(confine_path, confine.write)),
    )


def _with_home_expanded(args: list[str], sidekicks: ConfigDocument) -> tuple[str, ...]:
    """A program that expands `~/` by itself would look in the room's HOME, and not in the operator's."""
    return tuple(str(sidekicks.locate(word)) if word.startswith("~/") else word for word in args)


def _place(written: AgentDefinition, settings: AgentSettings, command: str) -> AgentLocation:
    runtime, program = written.runtime, PurePath(command).name
    if runtime.type != "local":
        name, is_launcher = runtime.container or runtime.sandbox, program in LAUNCHERS
        return AgentLocation(
            runtime.type,
            name,
            engine=settings.engine or (program if program in ENGINES else ""),
            user=settings.run_as or (_user_in(written.args) if is_launcher else ""),
            entered_by_command=is_launcher or settings.host_launcher,
            as_written=_up_to(name, (command, *written.args)) if is_launcher else (),
        )
    if settings.remote and (pod := settings.remote.kubernetes):
        return AgentLocation("kubernetes", pod.target, namespace=pod.namespace, container=pod.container)
    if settings.remote:
        return AgentLocation("ssh", settings.remote.ssh)
    return AgentLocation("account", settings.run_as) if settings.run_as else AgentLocation()


def _user_in(args: list[str]) -> str:
    words = [part for word in args for part in (word.split("=", 1) if word.startswith("--user=") else [word])]
    return next((value for flag, value in pairwise(words) if flag in ("-u", "--user")), "")


def _up_to(name: str, argv: tuple[str, ...]) -> tuple[str, ...]:
    after_verb = range(argv.index("exec") + 1, len(argv)) if "exec" in argv else ()
    return next((argv[: at + 1] for at in after_verb if argv[at] == name and argv[at - 1] not in _WITH_VALUES), ())
