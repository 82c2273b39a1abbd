"""Gives an agent a trial room, as a turn would get one, and checks its confinement there."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.sharing import workspace_access
from sidekicks_bridge.boundary.workplace import RoomWorkplace, UnconfinedWorkplace, Workplace
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.confinement.backends import ConfinementUnavailable
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.onboarding import advice
from sidekicks_bridge.onboarding.doctor.markers import MarkerFile, check_markers
from sidekicks_bridge.onboarding.doctor.named_paths import check_named_paths
from sidekicks_bridge.onboarding.doctor.network import check_network, report_keys
from sidekicks_bridge.onboarding.doctor.scratch import ScratchPlace, make_scratch_place, removed_afterwards
from sidekicks_bridge.onboarding.doctor.upgrade import UpgradeCheck
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.info import WorkspaceInfo

_FIX_BEGINS = re.compile(r"(?<=\.) (?=Install |Start |Write |To run |Run the |See that )")
_AS_IT_SAYS = "Correct what that error names."


class TrialRoomCheck:
    """Finds where one agent would work, reports how it is confined there, and has it started there."""

    def __init__(
        self,
        launch: AgentLaunch,
        markers: list[MarkerFile],
        registry: WorkplaceRegistry,
        upgrade: UpgradeCheck,
        report: DoctorReport,
    ) -> None:
        self._launch = launch
        self._markers = markers
        self._registry = registry
        self._upgrade = upgrade
        self._report = report

    async def run(self, start_agent: Callable[[Workplace], Awaitable[None]]) -> None:
        """Call `start_agent`, unless the bridge would refuse to run the agent."""
        launch = self._launch
        if not launch.agent.confined:
            self._report.warn(
                f"It is not confined, so it can read other rooms' work. {advice.SHELL_WARNING}",
                f"Remove agents.{launch.agent.name}.confine, unless you would give everyone who uses it that shell.",
            )
        fix = "See that it is running, and that this account can enter it."
        place = await self._report.step("The place where it runs", self._find_place, fix)
        if isinstance(place, ConfinementSetup):
            await self._in_scratch_room(place, start_agent)
        elif place:
            await start_agent(place)

    async def _find_place(self) -> ConfinementSetup | UnconfinedWorkplace | None:
        agent = self._launch.agent
        try:
            return await self._registry.places.setup_for(self._launch)
        except ConfinementUnavailable as error:
            reason, _, fix = _FIX_BEGINS.sub("\0", str(error), count=1).partition("\0")
        if agent.place.kind == "local" or agent.is_autonomous:
            self._report.fail(f"The bridge refuses to run it.\n{reason}", fix or _AS_IT_SAYS)
            return None
        if agent.confined:
            self._report.warn(
                f"It cannot be confined in {agent.place.kind} {agent.place.name}, "
                f"so it serves only rooms that are open to all, or its only room.\n{reason}",
                fix or _AS_IT_SAYS,
            )
        return UnconfinedWorkplace(self._launch, agent.inner_workspace)

    async def _in_scratch_room(
        self, place: ConfinementSetup, start_agent: Callable[[Workplace], Awaitable[None]]
    ) -> None:
        runtime = self._launch.runtime
        fix = f"Run doctor under the bridge's account, and see that {place.root} can be written."
        scratch = await self._report.step("A trial room", partial(make_scratch_place, runtime, place), fix)
        if not scratch:
            return
        async with removed_afterwards(runtime, scratch.folder):
            if workplace := await self._open_room(place, scratch):
                await start_agent(workplace)

    async def _open_room(self, place: ConfinementSetup, scratch: ScratchPlace) -> RoomWorkplace | None:
        """Return an open room's workplace, once its confinement is checked. None if it cannot be prepared."""
        launch, report = self._launch, self._report
        workspace = await self._check_workspaces(place, scratch)
        if not workspace:
            return None
        access = workspace_access(launch.agent, may_share=True)
        workplace = self._registry.in_room(launch, scratch, "trial", workspace, access)
        runtime = await report.step("Its room", workplace.runtime, _AS_IT_SAYS)
        if isinstance(runtime, ConfinedRuntime):
            markers = partial(check_markers, workplace, runtime, self._markers, report)
            await report.step("Its confinement", markers, _AS_IT_SAYS)
            if runtime.network:
                await report.step("Its network", partial(check_network, launch, runtime, report), _AS_IT_SAYS)
            report_keys(self._registry.confiner.models[launch.agent.name], report)
            paths = partial(check_named_paths, launch, runtime, workplace.start_folder, report)
            await report.step("The paths in its definition", paths, _AS_IT_SAYS)
        return workplace if runtime else None

    async def _check_workspaces(self, place: ConfinementSetup, scratch: ScratchPlace) -> WorkspaceInfo | None:
        """Describe each workspace as the bridge would, look for upgrade steps there, and return the main one."""
        launch, agent = self._launch, self._launch.agent

        async def describe(folder: Path) -> WorkspaceInfo:
            try:
                return await self._registry.describe(launch, scratch, folder)
            except WorkspaceError as error:  # It may tell the operator to delete a record, of which this is a copy.
                text = str(error).replace(str(scratch.workspace_records), str(place.workspace_records))
                raise WorkspaceError(text) from error

        described = {}
        for folder in dict.fromkeys([agent.inner_workspace, *map(agent.workspace_for, agent.workspaces)]):
            fix = "Create it, or correct what that error names."
            described[folder] = await self._report.step(f"The workspace {folder}", partial(describe, folder), fix)
        for info in filter(None, described.values()):
            await self._upgrade.examine(launch, place, info)
        return described[agent.inner_workspace]
