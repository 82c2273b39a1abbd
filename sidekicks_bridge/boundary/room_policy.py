"""Puts together all that one agent may reach in one room."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.boundary.key_eligibility import key_options
from sidekicks_bridge.boundary.sharing import WorkspaceAccess
from sidekicks_bridge.config.hosts import HostRule
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.confinement.installation import installation_policy, toolchain_variables
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.homes.keys import KeyKeeper, ModelAccess
from sidekicks_bridge.homes.setup import prepare_home
from sidekicks_bridge.runtimes.environment import matching
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.room_folder import RoomFolder


@dataclass(frozen=True, slots=True)
class RoomPolicy:
    """The policy and the variables with which an agent's programs run in a room."""

    policy: Policy
    variables: Mapping[str, str]
    secrets: Sequence[str]
    """Those of its login and its own settings, to be masked."""
    hosts: Sequence[HostRule]
    """Those that it needs in a closed network: its model's, and its MCP servers'."""
    models: ModelAccess


def prepare_room_policy(
    launch: AgentLaunch,
    config: Config,
    place: ConfinementSetup,
    room: RoomFolder,
    workspace: WorkspaceInfo,
    access: WorkspaceAccess,
    keeper: KeyKeeper,
) -> RoomPolicy:
    """Fill the room's HOME, and return what the agent may reach. It blocks, and fails with `OSError`."""
    assert place.backend
    agent, runtime = launch.agent, launch.runtime
    variables = operator_variables(launch)
    operator_home = Path(variables["HOME"])
    untrusted = (place.rooms, *workspace.write_paths, *_writable_by_agents(agent, config))
    login = place.login_folder(agent.name)
    keys = key_options(launch, workspace, operator_home, keeper)
    paths = (room.home(agent.name), login, untrusted)
    home = prepare_home(
        runtime, launch.known, operator_home, variables, *paths, keys, keeps_proxies=not agent.is_autonomous
    )
    granted = (
        installation_policy(runtime, _command_lines(launch), variables, untrusted)
        | Policy(read=tuple(_files_read(launch, operator_home)))
        | home.policy
        | room_policy(agent, room, workspace, access)
    )
    own_variables = {
        **toolchain_variables(runtime, variables),
        **home.variables,
        "TMPDIR": str(room.tmp(agent.name)),
        "SIDEKICKS_FILES": str(room.files),
        "SIDEKICKS_CONFINEMENT": place.backend.name,
    }
    if agent.is_autonomous and launch.known:
        own_variables |= launch.known.quiet_env
    if home.models.kept:
        own_variables |= _without_proxy_for_loopback(home.models.variables)
    hosts = [*home.models.hosts, *filter(None, (HostRule.of_url(server.url) for server in agent.settings.mcp_servers))]
    hidden = _hidden(agent, config, place, workspace, granted, operator_home)
    return RoomPolicy(granted | Policy(hidden=hidden), own_variables, home.secrets, hosts, home.models)


def room_policy(agent: AgentConfig, room: RoomFolder, workspace: WorkspaceInfo, access: WorkspaceAccess) -> Policy:
    """Return the grants for the room's own folders, the workspace, and the operator's additions."""
    policy = Policy(
        read=(*workspace.read_paths, *agent.confine_read),
        write=(room.files, room.tmp(agent.name), *agent.confine_write),
    )
    if access is WorkspaceAccess.SHARED:
        return policy | Policy(write=workspace.write_paths, protected=workspace.protected_paths)
    return policy | Policy(write=(room.checkout(workspace),))


def operator_variables(launch: AgentLaunch) -> dict[str, str]:
    """Return the variables that the agent would have without confinement. HOME is among them. It blocks."""
    of_the_bridge = launch.offered if launch.agent.place.kind == "local" else {}
    if launch.agent.place.kind == "account":
        of_the_bridge = matching(launch.offered, ("PATH",))
    return {"HOME": str(launch.runtime.home()), **of_the_bridge, **launch.variables()}


def _without_proxy_for_loopback(variables: Mapping[str, str]) -> dict[str, str]:
    """An upstream proxy could not reach the bridge's port."""
    if not matching(
        {name.lower(): value for name, value in variables.items()}, ("http_proxy", "https_proxy", "all_proxy")
    ):
        return {}
    exempt = variables.get("no_proxy") or variables.get("NO_PROXY", "")
    return dict.fromkeys(("NO_PROXY", "no_proxy"), exempt if exempt == "*" else f"{exempt},127.0.0.1".lstrip(","))


def _command_lines(launch: AgentLaunch) -> Iterator[Sequence[str]]:
    agent = launch.agent
    yield launch.argv()
    yield ["git", *(str(agent.inner_workspace / word) for word in agent.args if word.startswith("../"))]
    yield agent.setup
    yield agent.check
    yield from ((server.command, *server.args) for server in agent.settings.mcp_servers if server.command)


def _files_read(launch: AgentLaunch, operator_home: Path) -> list[Path]:
    """Return the files that a local agent finds by itself, if the catalog names a function that lists them."""
    agent = launch.agent
    if not (launch.known and launch.known.lists_files and agent.place.kind == "local"):
        return []
    return list(resolve_name(launch.known.lists_files)(launch.own_args, agent.workspace, operator_home))


def _workspaces(agent: AgentConfig, config: Config) -> list[Path]:
    """Return the workspaces of all agents in this agent's place."""
    neighbours = [other for other in config.agents.values() if _is_same_place(other, agent)]
    return [other.inside(path) for other in neighbours for path in (other.workspace, *other.workspaces.values())]


def _writable_by_agents(agent: AgentConfig, config: Config) -> list[Path]:
    added = (path for other in config.agents.values() if _is_same_place(other, agent) for path in other.confine_write)
    return [*_workspaces(agent, config), *added]


def _is_same_place(first: AgentConfig, second: AgentConfig) -> bool:
    return first.place == second.place or (first.place.shares_files and second.place.shares_files)


def _hidden(
    agent: AgentConfig, config: Config, place: ConfinementSetup, workspace: WorkspaceInfo, granted: Policy, home: Path
) -> tuple[Path, ...]:
    """Return what must stay out of reach even if it lies in a system folder, such as /etc or /opt."""
    secret = [place.root]
    private = [home, *_workspaces(agent, config)]
    if agent.place.shares_files:
        secret += [config.state_dir, *config.files[2:]]
        private += config.files[:2]
        if isinstance(config.database, Path):
            secret += [Path(f"{config.database}{ending}") for ending in ("", "-wal", "-shm")]
    # The operator may keep the two YAML files in a workspace, and one workspace inside another.
    on_purpose = (*workspace.read_paths, agent.inner_workspace, *agent.confine_read, *agent.confine_write)
    private = [path for path in private if path not in granted.read and not any(map(path.is_relative_to, on_purpose))]
    return (*secret, *private)
