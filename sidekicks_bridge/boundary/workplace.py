"""The process, folders and runtime that one agent has for one room."""

import shlex
from collections.abc import Hashable
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.boundary.confiner import RoomConfiner
from sidekicks_bridge.boundary.home import RoomHome
from sidekicks_bridge.boundary.room_policy import operator_variables
from sidekicks_bridge.boundary.sharing import WorkspaceAccess
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.homes.upgrade import carry_session_over
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.supervisor.checkout_key import checkout_of
from sidekicks_bridge.supervisor.keys import ProcessKey
from sidekicks_bridge.supervisor.supervisor import ProcessSource
from sidekicks_bridge.workspace import room_folder, worktrees
from sidekicks_bridge.workspace.diff import CheckoutDiff
from sidekicks_bridge.workspace.info import WorkspaceInfo, read_workspace
from sidekicks_bridge.workspace.layout import Worktree
from sidekicks_bridge.workspace.operator_repository import OperatorRepository
from sidekicks_bridge.workspace.room_repository import RoomRepository
from sidekicks_bridge.workspace.thread_checkout import ThreadCheckout
from sidekicks_bridge.workspace.worktrees import Setup

_NO_CHANGES = CheckoutDiff("", "", cut=False)


class Workplace(ProcessSource, Protocol):
    """Where an agent works for a room. `worktree` is a thread's name for one. Methods raise `WorkspaceError`."""

    launch: AgentLaunch
    has_worktrees: bool
    writes_workspace: bool
    """Whether the agent can write the operator's workspace and repository."""

    @property
    def workspace_path(self) -> Path: ...

    async def repository(self) -> OperatorRepository | None:
        """Return the repository that holds the workspace, on the unconfined runtime."""

    async def folder_of(self, worktree: str) -> Path:
        """Return what `prepare_folder` does, whether or not it exists."""

    async def thread_checkout(self, worktree: str) -> ThreadCheckout | None:
        """Return the git checkout that holds that folder, or None outside git."""

    async def runtime(self) -> Runtime:
        """Return the runtime in which the agent's `setup` and the bridge's git run."""

    async def prepare_folder(self, worktree: str, setup: Setup | None) -> Path:
        """Make the thread's working folder if need be, and return it."""

    async def checkout(self, cwd: Path) -> Hashable | None:
        """Name the git checkout that a turn there works in, so that two turns in one take turns."""

    def files_folder(self, cwd: Path) -> Path:
        """Return the folder below which inboxes and outboxes lie."""

    async def diff(self, worktree: str, limit: int, stat_above: int) -> CheckoutDiff | None:
        """Return the thread's changes, or None if it does not work in a git checkout."""

    async def adopt_session(self, session: str, old_cwd: Path, cwd: Path) -> bool:
        """Bring a session from the operator's own HOME into this process's. Return False if that cannot be done."""


class RoomWorkplace:
    """A `Workplace` in the room's own folder. Unless the agent has `confine: false`, it can reach little else."""

    def __init__(
        self,
        launch: AgentLaunch,
        config: LiveConfig,
        place: ConfinementSetup,
        room: str,
        workspace: WorkspaceInfo,
        access: WorkspaceAccess,
        home: RoomHome,
        confiner: RoomConfiner,
    ) -> None:
        self.launch = launch
        self.place = place
        self.folder = place.room_folder(room)
        self.workspace = workspace
        self.access = access
        self.has_worktrees = access is WorkspaceAccess.WORKTREE
        self.writes_workspace = access is WorkspaceAccess.SHARED
        self._config = config
        self.home = home
        self._confiner = confiner
        self._runtime: Runtime | None = None
        agent = launch.agent
        is_tied_to_folder = bool(launch.known and launch.known.ignores_cwd)
        self.start_folder = workspace.path if place.backend else agent.inner_workspace
        if is_tied_to_folder and access is WorkspaceAccess.OWN_CHECKOUT:
            self.start_folder = room_folder.room_workspace_path(self.folder, workspace)
        self.key = ProcessKey(agent.name)
        if place.backend:
            reach = (workspace, access, agent.confine_read, agent.confine_write, agent.setup, agent.check)
            self.key = ProcessKey(agent.name, room, sha256(repr(reach).encode()).hexdigest())
        elif is_tied_to_folder:
            self.key = ProcessKey(agent.name, reach=str(self.start_folder))

    @property
    def workspace_path(self) -> Path:
        return self.workspace.path

    async def repository(self) -> OperatorRepository | None:
        return OperatorRepository(self.launch.runtime, self.workspace) if self.workspace.repository else None

    async def folder_of(self, worktree: str) -> Path:
        if self.access is WorkspaceAccess.SHARED:
            return self.workspace.path
        if self.access is WorkspaceAccess.OWN_CHECKOUT:
            return room_folder.room_workspace_path(self.folder, self.workspace)
        return room_folder.room_worktree_path(self.folder, self.workspace, worktree)

    async def thread_checkout(self, worktree: str) -> ThreadCheckout | None:
        operator = await self.repository()
        if operator is None:
            return None
        runtime, top = await self.runtime(), self.workspace.top_of(await self.folder_of(worktree))
        if self.access is WorkspaceAccess.SHARED:
            return ThreadCheckout(runtime, top, operator)
        room = RoomRepository(runtime, operator.runtime, self.folder.checkout(self.workspace), self.workspace)
        return ThreadCheckout(runtime, top, operator, room)

    async def runtime(self) -> Runtime:
        return self._runtime or await self._build_runtime(self.launch)

    async def open_runtime(self, launch: AgentLaunch) -> Runtime:
        """Each start gets settings that are written afresh."""
        runtime = await self._build_runtime(launch)
        await self.home.note_start(launch, self._config.current.bridge.retention)
        return runtime

    async def prepare_folder(self, worktree: str, setup: Setup | None) -> Path:
        if self.access is WorkspaceAccess.SHARED:
            if self.place.backend is None:  # Else the start of the room's own process makes the room's folders.
                await self.runtime()
            return self.workspace.path
        where = (await self.runtime(), self.launch.runtime, self.folder, self.workspace)
        if self.access is WorkspaceAccess.OWN_CHECKOUT:
            return await room_folder.room_workspace(*where)
        return await room_folder.room_worktree(*where, worktree, setup, shlex.join(self.launch.agent.setup))

    async def checkout(self, cwd: Path) -> Hashable | None:
        if self.workspace.repository is None:
            return None
        agent = self.launch.agent
        if self.access is WorkspaceAccess.SHARED and not agent.place.shares_files:
            return await checkout_of(agent, self.launch.runtime, cwd)
        return self.workspace.top_of(cwd)

    def files_folder(self, cwd: Path) -> Path:
        return self.folder.files

    async def diff(self, worktree: str, limit: int, stat_above: int) -> CheckoutDiff | None:
        if self.workspace.repository is None:
            return None
        runtime = await self.runtime()
        if self.access is WorkspaceAccess.SHARED:
            return await worktrees.changes(runtime, self.workspace.path, limit, stat_above)
        if self.access is WorkspaceAccess.WORKTREE:
            return await _changes_if_made(runtime, await self.folder_of(worktree), limit, stat_above)
        return await worktrees.changes(runtime, await self.prepare_folder(worktree, None), limit, stat_above)

    async def adopt_session(self, session: str, old_cwd: Path, cwd: Path) -> bool:
        launch, runtime = self.launch, self.launch.runtime
        await self.runtime()

        def carry() -> bool:
            variables = operator_variables(launch)
            old_home, home = Path(variables["HOME"]), self.folder.home(launch.agent.name)
            return carry_session_over(runtime, launch.known, old_home, variables, home, session, old_cwd, cwd)

        async with self.home.lock:
            return await runtime.do_long(carry)

    async def _build_runtime(self, launch: AgentLaunch) -> Runtime:
        runtime = launch.runtime
        async with self.home.lock:
            await runtime.do(self.folder.make, runtime, launch.agent.name, self.workspace)
            if self.place.backend:
                runtime = await self._confiner.confine(launch, self.place, self.folder, self.workspace, self.access)
        self._runtime = runtime
        return runtime


class UnconfinedWorkplace:
    """A `Workplace` in a container or on a host where nothing keeps rooms apart. All lies in the workspace there."""

    def __init__(self, launch: AgentLaunch, workspace: Path, *, in_worktree: bool = False) -> None:
        self.launch = launch
        self.workspace_path = workspace
        self.key = ProcessKey(launch.agent.name)
        self.start_folder = launch.agent.inner_workspace
        self.has_worktrees = in_worktree or launch.agent.settings.isolation == "worktree"
        self.writes_workspace = True

    async def repository(self) -> OperatorRepository | None:
        runtime = self.launch.runtime
        info = await runtime.do(read_workspace, runtime, self.workspace_path)
        return OperatorRepository(runtime, info) if info.repository else None

    async def folder_of(self, worktree: str) -> Path:
        if not self.has_worktrees:
            return self.workspace_path
        return await worktrees.worktree_of(self.launch.runtime, self.workspace_path, worktree)

    async def thread_checkout(self, worktree: str) -> ThreadCheckout | None:
        operator = await self.repository()
        if operator is None:
            return None
        top = operator.info.require_repository().top
        if self.has_worktrees:
            top = Worktree(operator.runtime, top, worktree).path
        return ThreadCheckout(operator.runtime, top, operator)

    async def runtime(self) -> Runtime:
        return self.launch.runtime

    async def open_runtime(self, launch: AgentLaunch) -> Runtime:
        return launch.runtime

    async def prepare_folder(self, worktree: str, setup: Setup | None) -> Path:
        if not self.has_worktrees:
            return self.workspace_path
        command = shlex.join(self.launch.agent.setup)
        return await worktrees.ensure_worktree(self.launch.runtime, self.workspace_path, worktree, setup, command)

    async def checkout(self, cwd: Path) -> Hashable | None:
        return await checkout_of(self.launch.agent, self.launch.runtime, cwd)

    def files_folder(self, cwd: Path) -> Path:
        return cwd

    async def diff(self, worktree: str, limit: int, stat_above: int) -> CheckoutDiff | None:
        return await _changes_if_made(self.launch.runtime, await self.folder_of(worktree), limit, stat_above)

    async def adopt_session(self, session: str, old_cwd: Path, cwd: Path) -> bool:
        return False


async def _changes_if_made(runtime: Runtime, folder: Path, limit: int, stat_above: int) -> CheckoutDiff | None:
    if not await runtime.do(runtime.first_existing, [folder]):
        return _NO_CHANGES
    return await worktrees.changes(runtime, folder, limit, stat_above)
