"""Finds the `Workplace` of an agent in a room."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anyio.abc import TaskGroup
from cachetools import TTLCache

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup, ConfinementTrials
from sidekicks_bridge.boundary.confiner import RoomConfiner
from sidekicks_bridge.boundary.home import RoomHome
from sidekicks_bridge.boundary.phrases import BoundaryPhrase
from sidekicks_bridge.boundary.sharing import RoomProfile, WorkspaceAccess, may_share, overlap, workspace_access
from sidekicks_bridge.boundary.workplace import RoomWorkplace, UnconfinedWorkplace, Workplace
from sidekicks_bridge.chat.markdown import code, code_block
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.config.paths import real
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.confinement.backends import ConfinementUnavailable
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.network.gate import HostGate
from sidekicks_bridge.network.service import NetworkService
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.info import WorkspaceInfo, describe_workspace

_WORKSPACE_KEPT = 30.0
"""Seconds for which a workspace's description is used, so that a follow-up reads no file."""


class WorkplaceRegistry:
    """Applies the rules of `sharing` to the configuration, and keeps the workplaces that result."""

    def __init__(
        self,
        config: LiveConfig,
        agents_in: Callable[[str], list[str]],
        mask: Masker,
        gate: HostGate,
        tasks: TaskGroup,
    ) -> None:
        """`agents_in` gives the agents that are invited to a channel. The agents' proxies run in `tasks`."""
        self.network = NetworkService(gate, tasks)
        self.places = ConfinementTrials(config.current.state_dir)
        self._config = config
        self._agents_in = agents_in
        self._mask = mask
        self.confiner = RoomConfiner(config, self.network, mask)
        self._workspaces: TTLCache[tuple[AgentLocation, Path], WorkspaceInfo] = TTLCache(1000, _WORKSPACE_KEPT)
        self._workplaces: dict[tuple[str, str, WorkspaceAccess], RoomWorkplace] = {}
        self._homes: dict[tuple[Path, str], RoomHome] = {}

    def forget(self) -> None:
        """Drop what a reload may have outdated."""
        self._workspaces.clear()
        self._workplaces.clear()

    async def workplace(self, launch: AgentLaunch, room: RoomProfile, *, in_worktree: bool = False) -> Workplace:
        """Return where the agent works for the room. Raise `UserFacingError` if it must not serve that room.

        With `in_worktree`, it works in threads' worktrees even if it has no `isolation`.
        """
        agent = launch.agent
        try:
            place = await self.places.setup_for(launch)
        except ConfinementUnavailable as error:
            if agent.is_autonomous:
                raise UserFacingError(BoundaryPhrase.NETWORK_OPEN, detail=code_block(str(error))) from error
            return await self._without_confinement(launch, room, str(error), in_worktree)
        with self.explained():
            workspace = await self.describe(launch, place, agent.workspace_for(room.channel))
        is_shareable = may_share(room, has_neighbours=await self._has_neighbours(agent, room, same_place=False))
        access = workspace_access(agent, may_share=is_shareable, in_worktree=in_worktree)
        known = self._workplaces.get((agent.name, room.name, access))
        if known and (known.launch, known.workspace) == (launch, workspace):
            return known
        made = self.in_room(launch, place, room.name, workspace, access)
        self._workplaces[agent.name, room.name, access] = made
        return made

    def in_room(
        self, launch: AgentLaunch, place: ConfinementSetup, room: str, workspace: WorkspaceInfo, access: WorkspaceAccess
    ) -> RoomWorkplace:
        folder, agent = place.room_folder(room), launch.agent.name
        home = self._homes.setdefault((folder.path, agent), RoomHome(folder, agent))
        return RoomWorkplace(launch, self._config, place, room, workspace, access, home, self.confiner)

    async def describe(self, launch: AgentLaunch, place: ConfinementSetup, workspace: Path) -> WorkspaceInfo:
        return await self._describe(launch.runtime, place.workspace_records, workspace)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a `WorkspaceError` into one that the thread can be told."""
        try:
            yield
        except WorkspaceError as error:
            raise UserFacingError(Phrase.WORKSPACE, detail=code_block(self._mask(str(error))[-1200:])) from error

    async def _describe(self, runtime: Runtime, records: Path, workspace: Path) -> WorkspaceInfo:
        info = self._workspaces.get((runtime.place, workspace))
        if info is None:
            info = await runtime.do(describe_workspace, runtime, workspace, records)
            self._workspaces[runtime.place, workspace] = info
        return info

    async def _without_confinement(
        self, launch: AgentLaunch, room: RoomProfile, reason: str, in_worktree: bool
    ) -> Workplace:
        agent = launch.agent
        if agent.place.kind == "local":
            raise UserFacingError(Phrase.NOT_CONFINED, detail=code_block(reason))
        has_neighbours = await self._has_neighbours(agent, room, same_place=True)
        if agent.confined and not may_share(room, has_neighbours=has_neighbours):
            place = code(f"{agent.place.kind} {agent.place.name}")
            raise UserFacingError(Phrase.OPEN_ROOMS_ONLY, place=place, detail=code_block(reason))
        return UnconfinedWorkplace(launch, agent.workspace_for(room.channel), in_worktree=in_worktree)

    async def _has_neighbours(self, agent: AgentConfig, room: RoomProfile, *, same_place: bool) -> bool:
        """Return whether another room has an agent in the same workspace or, with `same_place`, in the same place."""
        if room.is_public or room.is_direct:
            return True  # It makes no difference to them.
        machine, own = await self._reach(agent, room.channel)
        for channel in room.other_channels:
            for other in map(self._config.current.agents.get, self._agents_in(channel)):
                if other is None:
                    continue
                if same_place and (other.place.kind, other.place.name) == (agent.place.kind, agent.place.name):
                    return True
                other_machine, theirs = await self._reach(other, channel)
                if other_machine == machine and any(overlap(mine, path) for mine in own for path in theirs):
                    return True
        return False

    async def _reach(self, agent: AgentConfig, channel: str) -> tuple[str, tuple[Path, ...]]:
        """Return the machine, and the folders there, in which the agent's work for that channel would lie."""
        if agent.place.is_remote:
            return agent.place.name, (agent.workspace_for(channel),)
        workspace = agent.workspaces.get(channel, agent.workspace)
        records = ConfinementSetup(self._config.current.state_dir, None).workspace_records
        with suppress(WorkspaceError):
            return "", (await self._describe(LocalRuntime({}, {}), records, workspace)).write_paths
        return "", (real(workspace),)
