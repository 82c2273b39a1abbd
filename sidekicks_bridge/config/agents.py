"""Joins what the two files say of an agent."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.document import Document
from sidekicks_bridge.config.faults import Fault, Key
from sidekicks_bridge.config.paths import in_checkout, is_folder
from sidekicks_bridge.config.place import ENGINES, LAUNCHERS, Place
from sidekicks_bridge.config.resolved import Agent
from sidekicks_bridge.config.sidekicks import AgentDefinition
from sidekicks_bridge.config.variables import VARIABLE_NAME

_WITH_VALUES = ("-u", "--user", "-w", "--workdir", "-e", "--env", "--env-file")


def resolve_agent(written: AgentDefinition, settings: AgentSettings, sidekicks: Document, bridge: Document) -> Agent:
    servers = [
        server.model_copy(update={"command": bridge.program(server.command)}) if server.command else server
        for server in settings.mcp_servers
    ]
    workspace = sidekicks.locate(written.workspace)
    inner = settings.remote.workspace_path if settings.remote else written.runtime.workspace_path
    return Agent(
        name=written.name,
        title=written.title or written.name,
        icon=written.icon,
        description=written.description,
        command=sidekicks.program(written.command),
        args=tuple(written.args),
        after_stop=sidekicks.command_line(written.after_stop),
        env=written.env,
        workspace=workspace,
        inner_workspace=Path(inner or workspace),
        place=_place(written, settings, sidekicks.program(written.command)),
        settings=settings.model_copy(update={"mcp_servers": servers}),
        workspaces={channel: bridge.locate(path) for channel, path in settings.workspaces.items()},
        setup=bridge.command_line(settings.setup),
    )


def _place(written: AgentDefinition, settings: AgentSettings, command: str) -> Place:
    runtime, program = written.runtime, PurePath(command).name
    if runtime.type != "local":
        name, is_launcher = runtime.container or runtime.sandbox, program in LAUNCHERS
        return Place(
            runtime.type,
            name,
            engine=settings.engine or (program if program in ENGINES else ""),
            entered_by_command=is_launcher or settings.host_launcher,
            as_written=_up_to(name, (command, *written.args)) if is_launcher else (),
        )
    if settings.remote and (pod := settings.remote.kubernetes):
        return Place("kubernetes", pod.target, namespace=pod.namespace, container=pod.container)
    if settings.remote:
        return Place("ssh", settings.remote.ssh)
    return Place("account", settings.run_as) if settings.run_as else Place()


def _up_to(name: str, argv: tuple[str, ...]) -> tuple[str, ...]:
    after_verb = range(argv.index("exec") + 1, len(argv)) if "exec" in argv else ()
    return next((argv[: at + 1] for at in after_verb if argv[at] == name and argv[at - 1] not in _WITH_VALUES), ())


def misplaced(agent: Agent, index: int, sidekicks: Document, bridge: Document) -> Iterator[Fault]:
    """What does not fit the place where the agent runs."""
    own, settings, kind = ("agents", agent.name), agent.settings, agent.place.kind
    boxed = kind in ("container", "sbx")
    unfit = {
        "remote": settings.remote and boxed,
        "runAs": settings.run_as and kind != "account",
        "hostLauncher": settings.host_launcher and not boxed,
        "engine": settings.engine and kind != "container",
    }
    for key in filter(unfit.get, unfit):
        yield bridge.fault((*own, key), f"does not go with an agent that runs as {kind}. Remove one of the two")
    if boxed and agent.place.name.startswith("-"):
        yield sidekicks.fault(("agents", index, "runtime"), "names something that begins with -. Correct the name")
    for name in agent.env if kind != "local" else ():
        if not re.fullmatch(VARIABLE_NAME, name):
            problem = "cannot be set through a shell. Use letters, digits and _"
            yield sidekicks.fault(("agents", index, "env", name), problem)
    if not agent.place.shares_files:
        yield from _ambiguous(agent, ("agents", index), sidekicks, bridge)
    if settings.isolation == "worktree" and agent.place.kind == "local":
        folders: dict[Key, Path] = {("isolation",): agent.workspace}
        folders |= {("workspaces", channel): folder for channel, folder in agent.workspaces.items()}
        for place, folder in folders.items():
            if is_folder(folder) and not in_checkout(folder):
                problem = f"the workspace {folder} is not in a git checkout, which `isolation: worktree` needs"
                yield bridge.fault((*own, *place), f"{problem}. Set another, or remove isolation")


def _ambiguous(agent: Agent, defined: Key, sidekicks: Document, bridge: Document) -> Iterator[Fault]:
    """A relative path could start from this file or from the workspace inside."""
    mend = "Write the absolute path that it has inside, or a name on its PATH"
    programs = [
        (bridge, ("agents", agent.name, "setup", 0), mend),
        (bridge, ("agents", agent.name, "mcpServers", ..., "command"), mend),
    ]
    if agent.place.is_remote:
        programs += [(sidekicks, (*defined, "command"), mend), (sidekicks, (*defined, "afterStop", 0), mend)]
    elif not agent.place.entered_by_command:
        launcher = f"If it is a script that enters by itself, set `hostLauncher: true` for it in {bridge.path.name}"
        programs.append((sidekicks, (*defined, "command"), f"{mend}. {launcher}"))
    for document, pattern, advice in programs:
        for key, program in document.texts(*pattern).items():
            if "/" in program and not program.startswith("/"):
                yield document.fault(key, f"{program} could be a path here or in {agent.place.name}. {advice}")
