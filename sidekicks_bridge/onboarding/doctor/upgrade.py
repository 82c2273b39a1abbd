"""Names the steps that an operator has to take after upgrading from 0.1.0."""

from pathlib import Path

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.workspace import upgrade
from sidekicks_bridge.workspace.folders import HOME, name_for
from sidekicks_bridge.workspace.info import WorkspaceInfo


class UpgradeCheck:
    """Looks for what 0.1.0 left in workspaces. It reports on each once, however many agents work there."""

    def __init__(self, config: Config, report: DoctorReport) -> None:
        self._config = config
        self._report = report
        self._seen: set[tuple[AgentLocation, Path]] = set()

    async def examine(self, launch: AgentLaunch, place: ConfinementSetup, info: WorkspaceInfo) -> None:
        """`place` is the bridge's own, and not a scratch one."""

        async def look() -> None:
            if self._is_new(launch, info.path):
                await self._check_old_threads(launch, place, info)
            if info.common_dir and self._is_new(launch, info.common_dir):
                await self._check_old_commits(launch, info)
            if self._is_new(launch, place.root):
                await self._check_unclaimed(launch, place.root / "unclaimed")

        await self._report.step(f"The workspace {info.path}", look, "Correct what that error names.")

    def _is_new(self, launch: AgentLaunch, path: Path) -> bool:
        is_new = (launch.agent.place, path) not in self._seen
        self._seen.add((launch.agent.place, path))
        return is_new

    async def _check_old_threads(self, launch: AgentLaunch, place: ConfinementSetup, info: WorkspaceInfo) -> None:
        runtime = launch.runtime
        if not await runtime.do(upgrade.needs_upgrade, runtime, info):
            return
        found = f"Threads' worktrees or attachments lie in {(info.top or info.path) / HOME}{_where(launch)}"
        # The bridge records a workspace just before it clears it.
        was_tried = await runtime.do(runtime.first_existing, [place.workspace_records / f"{name_for(info.path)}.json"])
        if not was_tried:
            self._report.note(f"{found}. The bridge moves them to their rooms' folders when it next starts.")
        elif self._is_used_from_elsewhere(launch.agent):
            self._report.warn(
                f"{found}, where every room can read them. Those of an agent that runs in another place stay there.",
                "Give that agent a workspace of its own, or let it be confined. Then restart the bridge.",
            )
        else:
            self._report.fail(
                f"{found}, and the bridge has not moved them. Every room could read them, so no agent may work there.",
                "Restart the bridge, which tries again. If they stay, its log gives the reason, "
                "after `an agent's workspace cannot be used`.",
            )

    def _is_used_from_elsewhere(self, agent: AgentConfig) -> bool:
        own = {agent.workspace, *agent.workspaces.values()}
        others = (other for other in self._config.agents.values() if other.place != agent.place)
        return any(not own.isdisjoint((other.workspace, *other.workspaces.values())) for other in others)

    async def _check_old_commits(self, launch: AgentLaunch, info: WorkspaceInfo) -> None:
        if await upgrade.unreachable_thread_commits(launch.runtime, info):
            self._report.warn(
                f"Git's packs in {info.common_dir}{_where(launch)} still hold commits of threads that have moved to "
                "their rooms' folders. Every room can read them.",
                f"Run `{upgrade.purge_command(info)}`. It also deletes all other objects that nothing leads to.",
            )

    async def _check_unclaimed(self, launch: AgentLaunch, folder: Path) -> None:
        if await launch.runtime.do(launch.runtime.first_existing, [folder]):
            self._report.warn(
                f"Worktrees or attachments of threads that the bridge no longer knows lie in {folder}{_where(launch)}.",
                "Take what you need from that folder, and delete it. No agent can read it, and `retention` skips it.",
            )


def _where(launch: AgentLaunch) -> str:
    place = launch.agent.place
    return "" if place.kind == "local" else f" ({place.kind} {place.name})"
