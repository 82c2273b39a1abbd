"""Describes what an agent can reach, for `check`. It starts nothing, and enters no container or host."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.boundary.room_policy import prepare_room_policy
from sidekicks_bridge.boundary.sharing import WorkspaceAccess, workspace_access
from sidekicks_bridge.config.hosts import HostRule
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.confinement.backends import ConfinementBackend
from sidekicks_bridge.confinement.standalone.rules import READ, WRITE, resolve_policy
from sidekicks_bridge.homes.keys import ModelAccess
from sidekicks_bridge.homes.login_status import has_login
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.info import describe_workspace

_ROOM_FOLDERS = "its room's HOME, temporary folder and attachments"


class _PretendKeeper:
    """A `KeyKeeper` that opens no port."""

    URL = "http://127.0.0.1:1"

    def placeholder(self, key: str) -> str:
        return "placeholder"

    def local_url(self, url: str, keys: list[str], variables: Mapping[str, str]) -> str:
        return self.URL


def reach_lines(launch: AgentLaunch, config: Config) -> list[str]:
    """Return a few lines that say what the agent can read and write, in each kind of room."""
    agent = launch.agent
    if not agent.confined:
        return ["NOT CONFINED (confine: false): it reaches all that its account does, other rooms' work included"]
    if agent.place.kind != "local":
        return list(_lines_elsewhere(agent))
    try:
        with TemporaryDirectory(prefix="sidekicks-check-") as root:
            return list(_local_lines(launch, config, Path(root).resolve()))
    except (OSError, WorkspaceError) as error:
        return [f"confined, but what it reaches cannot be worked out: {error}"]


def _local_lines(launch: AgentLaunch, config: Config, root: Path) -> Iterator[str]:
    """Prepare a room as a turn would, but below `root` rather than in the state folder, and describe its grants."""
    agent, runtime = launch.agent, launch.runtime
    place = ConfinementSetup(root, ConfinementBackend("", sys.executable))  # All backends enforce the same grants.
    folders = dict.fromkeys([agent.workspace, *agent.workspaces.values()])
    workspaces = [describe_workspace(runtime, folder, place.workspace_records) for folder in folders]
    room, workspace = place.room_folder("room"), workspaces[0]
    room.make(runtime, agent.name, workspace)
    grants = prepare_room_policy(launch, config, place, room, workspace, WorkspaceAccess.OWN_CHECKOUT, _PretendKeeper())
    rules = resolve_policy(grants.policy.as_strings()).rules

    def granted(access: str) -> list[Path]:
        paths = (Path(path) for path in rules if rules[path] == access and os.path.lexists(path))
        return [path for path in paths if not path.is_relative_to(root)]

    readable = [path for path in granted(READ) if path not in workspace.read_paths]
    login = ["its login"] if has_login(launch, config) else []
    yield f"reads: {', '.join(['the system', *_shortened(readable)])}"
    yield f"writes: {', '.join([_ROOM_FOLDERS, *login, *_shortened(granted(WRITE))])}"
    for each in workspaces:
        own = "a checkout of its own" if each.repository else "a folder of its own"
        yield from _workspace_lines(agent, _shortened(each.read_paths), _shortened(each.write_paths), own)
    yield from _network_lines(agent, grants.hosts)
    yield from key_lines(grants.models)


def _lines_elsewhere(agent: AgentConfig) -> Iterator[str]:
    yield f"confined if {agent.place.kind} {agent.place.name} allows it, which doctor tries. Then it"
    yield f"reads: {', '.join(['the system', 'its installation', *map(str, agent.confine_read)])}"
    yield f"writes: {', '.join([_ROOM_FOLDERS, *map(str, agent.confine_write)])}"
    for folder in dict.fromkeys([agent.inner_workspace, *map(agent.workspace_for, agent.workspaces)]):
        yield from _workspace_lines(agent, [str(folder)], [str(folder)], "a checkout or folder of its own")
    yield from _network_lines(agent, ())


def _network_lines(agent: AgentConfig, needed: Sequence[HostRule]) -> Iterator[str]:
    if not agent.is_autonomous:
        return
    own = [str(rule) for rule in needed if rule != HostRule.of_url(_PretendKeeper.URL)]
    hosts = ", ".join(dict.fromkeys(["its model", *own, *agent.settings.hosts]))
    yield "acts in its thread's checkout without asking (autonomy: confined), which needs bubblewrap"
    yield f"network: closed, except {hosts}; it asks for other public hosts"


def key_lines(models: ModelAccess) -> Iterator[str]:
    """Yield what becomes of each API key that was found."""
    yield from (
        f"the key in {name} stays in the bridge, which sends it to {host}" for name, host in models.kept.items()
    )
    yield from (f"the key in {name} can be read by its commands: {reason}" for name, reason in models.given.items())


def _workspace_lines(agent: AgentConfig, read: Sequence[str], written: Sequence[str], own: str) -> Iterator[str]:
    if workspace_access(agent, may_share=True) is WorkspaceAccess.WORKTREE:
        yield f"in every room: reads {', '.join(read)}; writes that room's worktrees"
        return
    yield f"in an open room, or the only room with this workspace: writes {', '.join(written)}"
    yield f"in a direct message or another private room: reads {', '.join(read)}; writes {own}"


def _shortened(paths: Iterable[Path]) -> list[str]:
    """Return the paths as a shell would take them: with `~`, and with neighbours joined as in `/opt/x/{bin,lib}`."""
    names: defaultdict[Path, list[str]] = defaultdict(list)
    home = Path.home().resolve()
    for path in paths:
        is_in_home = path.is_relative_to(home) and home != home.parent
        short = "~" / path.relative_to(home) if is_in_home else path
        names[short.parent].append(short.name)
    return [
        str(folder / (found[0] if len(found) == 1 else f"{{{','.join(found)}}}")) for folder, found in names.items()
    ]
