"""Checks that an agent's settings suit the place where it runs."""

import re
from collections.abc import Iterator
from pathlib import Path

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.paths import in_checkout, is_folder
from sidekicks_bridge.config.problems import ConfigProblem, Key
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.config.variables import VARIABLE_NAME


def location_problems(
    agent: AgentConfig, index: int, sidekicks: ConfigDocument, bridge: ConfigDocument
) -> Iterator[ConfigProblem]:
    """Yield a problem for each setting that cannot work where the agent runs.

    `index` is the agent's position in `sidekicks.yaml`.
    """
    own = ("agents", agent.name)
    settings = agent.settings
    kind = agent.place.kind
    boxed = agent.place.is_boxed
    conflicts = {
        "remote": settings.remote and boxed,
        "runAs": settings.run_as and (agent.place.is_remote or agent.place.as_written),
        "hostLauncher": settings.host_launcher and not boxed,
        "engine": settings.engine and kind != "container",
    }
    for setting in filter(conflicts.get, conflicts):
        yield bridge.problem(
            (*own, setting), f"does not go with how this agent is started ({kind}). Remove one of the two"
        )
    if boxed and agent.place.name.startswith("-"):
        yield sidekicks.problem(("agents", index, "runtime"), "names something that begins with -. Correct the name")
    for name in agent.env:
        if kind != "local" and not re.fullmatch(VARIABLE_NAME, name):
            problem = "cannot be set through a shell. Use letters, digits and _"
            yield sidekicks.problem(("agents", index, "env", name), problem)
    for key, path in bridge.texts(*own, "confine", ..., ...).items():
        if kind != "local" and not path.startswith("/"):
            problem = f"{path} is not an absolute path, and the agent runs elsewhere ({kind})"
            yield bridge.problem(key, f"{problem}. Write the whole path that it has there")
    if agent.is_autonomous and (problem := _autonomy_problem(agent)):
        yield bridge.problem((*own, "autonomy"), f"confined needs {problem}, or write `autonomy: ask`")
    if not agent.place.shares_files:
        yield from _relative_programs(agent, ("agents", index), sidekicks, bridge)
    if settings.isolation == "worktree" and agent.place.kind == "local":
        folders: dict[Key, Path] = {("isolation",): agent.workspace}
        folders |= {("workspaces", channel): folder for channel, folder in agent.workspaces.items()}
        for place, folder in folders.items():
            if is_folder(folder) and not in_checkout(folder):
                problem = f"the workspace {folder} is not in a git checkout, which `isolation: worktree` needs"
                yield bridge.problem((*own, *place), f"{problem}. Set another, or remove isolation")


def _autonomy_problem(agent: AgentConfig) -> str:
    """Return what `autonomy: confined` lacks, and the fix. Only a trial tells whether the network can be closed."""
    if not agent.confined:
        return "confinement. Remove `confine: false`"
    if not agent.place.shares_files:
        return f"the bridge's proxy, which cannot serve another place ({agent.place.kind}). Run it on this machine"
    if agent.settings.isolation != "worktree":
        return "a checkout for each thread. Add `isolation: worktree`"
    return ""


def _relative_programs(
    agent: AgentConfig, defined: Key, sidekicks: ConfigDocument, bridge: ConfigDocument
) -> Iterator[ConfigProblem]:
    """Refuse programs with a relative path, which could start from this file or from the agent's side."""
    fix = "Write the absolute path that it has inside, or a name on its PATH"
    programs = [
        (bridge, ("agents", agent.name, "setup", 0), fix),
        (bridge, ("agents", agent.name, "check", 0), fix),
        (bridge, ("agents", agent.name, "mcpServers", ..., "command"), fix),
    ]
    if agent.place.is_remote:
        programs += [(sidekicks, (*defined, "command"), fix), (sidekicks, (*defined, "afterStop", 0), fix)]
    elif not agent.place.entered_by_command:
        launcher = f"If it is a script that enters by itself, set `hostLauncher: true` for it in {bridge.path.name}"
        programs.append((sidekicks, (*defined, "command"), f"{fix}. {launcher}"))
    for document, pattern, advice in programs:
        for key, program in document.texts(*pattern).items():
            if "/" in program and not program.startswith("/"):
                yield document.problem(key, f"{program} could be a path here or in {agent.place.name}. {advice}")
