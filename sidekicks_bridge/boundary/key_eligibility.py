"""Works out whether the bridge may hold an agent's API keys, given its command line, variables and workspace."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.homes.endpoints import endpoint_layout
from sidekicks_bridge.homes.files import read_whole
from sidekicks_bridge.homes.keys import KeyKeeper, KeyOptions
from sidekicks_bridge.runtimes.environment import OF_THE_MACHINE, matching
from sidekicks_bridge.workspace.info import WorkspaceInfo

_URL_OPTION = re.compile(r"base[-_]?url|api[-_]base", re.IGNORECASE)
_LARGEST_SETTINGS = 2**20


def key_options(launch: AgentLaunch, workspace: WorkspaceInfo, home: Path, keeper: KeyKeeper) -> KeyOptions:
    """`home` is the operator's. It blocks."""
    agent, known = launch.agent, launch.known
    if not agent.place.shares_files:
        return KeyOptions(launch.variables(), None)
    variables = {**matching(launch.offered, OF_THE_MACHINE), **launch.variables()}
    if known and known.lists_endpoints:
        listed = partial(resolve_name(known.lists_endpoints), launch.own_args, agent.workspace, home)
        return KeyOptions(variables, keeper, listed_endpoints=listed)
    if any(_URL_OPTION.search(word) for word in agent.args) or _sets_variables(launch):
        return KeyOptions(variables, keeper, "its command line sets a base URL or a key")
    for path in _files_with_base_url(launch, workspace):
        return KeyOptions(variables, keeper, f"{path} may set a base URL")
    return KeyOptions(variables, keeper)


def _sets_variables(launch: AgentLaunch) -> bool:
    """Whether a wrapper such as `env NAME=value` gives it a variable that the bridge would have to change."""
    names = {*endpoint_layout(launch.known).url_names, *(launch.known.keys if launch.known else ())}
    return any(f"{name}=" in word for name in names for word in launch.agent.args)


def _files_with_base_url(launch: AgentLaunch, workspace: WorkspaceInfo) -> Iterator[Path]:
    """The bridge sends a key only to a URL of the operator's, never to one that a repository names."""
    layout = endpoint_layout(launch.known)
    for folder in dict.fromkeys([workspace.path, workspace.top or workspace.path]):
        for path in (folder / name for name in layout.project_files):
            with suppress(OSError), launch.runtime.open(path.parent) as parent:
                text = read_whole(parent, path.name, _LARGEST_SETTINGS)
                if any(name.encode() in text for name in layout.url_names):
                    yield path
