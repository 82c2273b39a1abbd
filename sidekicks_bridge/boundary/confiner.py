"""Builds the confined runtime that one agent has in one room."""

from collections.abc import Sequence

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.boundary.room_policy import RoomPolicy, prepare_room_policy
from sidekicks_bridge.boundary.sharing import WorkspaceAccess
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.config.hosts import HostRule
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.confinement.network import ClosedNetwork
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.homes.keys import ModelAccess
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.network.access import RoomHosts
from sidekicks_bridge.network.keys import RoomKeys
from sidekicks_bridge.network.outbound import OutboundSettings
from sidekicks_bridge.network.service import NetworkService
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.room_folder import RoomFolder


class RoomConfiner:
    """Fills an agent's HOME in a room, and gives it the runtime in which all of its programs start there."""

    def __init__(self, config: LiveConfig, network: NetworkService, mask: Masker) -> None:
        self.models: dict[str, ModelAccess] = {}
        """How each agent reaches its models, as of the last time that it was confined."""
        self._config = config
        self._network = network
        self._mask = mask

    async def confine(
        self,
        launch: AgentLaunch,
        place: ConfinementSetup,
        room: RoomFolder,
        workspace: WorkspaceInfo,
        access: WorkspaceAccess,
    ) -> ConfinedRuntime:
        """Raise `UserFacingError` if the HOME cannot be filled."""
        assert place.backend
        base, config = launch.runtime, self._config.current
        keeper = RoomKeys(self._network.keys, f"{launch.agent.name} {room.path}")
        try:
            grants = await base.do_long(prepare_room_policy, launch, config, place, room, workspace, access, keeper)
        except OSError as error:
            raise UserFacingError(Phrase.NO_HOME, detail=code_block(self._mask(str(error)))) from error
        finally:
            self._network.keys.start_new()
        self.models[launch.agent.name] = grants.models
        for secret in grants.secrets:
            self._mask.add(secret)
        network = self._closed_network(launch, room, workspace, grants) if launch.agent.is_autonomous else None
        return ConfinedRuntime(base, place.backend, grants.policy, grants.variables, network, grants.models.replaced)

    def _closed_network(
        self, launch: AgentLaunch, room: RoomFolder, workspace: WorkspaceInfo, grants: RoomPolicy
    ) -> ClosedNetwork:
        agent, known = launch.agent, launch.known
        hosts = RoomHosts(
            agent.name,
            room.path.name,
            work=room.checkout(workspace),
            needed=grants.hosts,
            telemetry=_rules(known.telemetry_hosts if known else ()),
            housekeeping=_rules(known.housekeeping_hosts if known else ()),
        )
        outbound = OutboundSettings.from_variables(grants.models.variables)
        return self._network.closed_network(hosts, lambda: _rules(self._config.settings_of(agent).hosts), outbound)


def _rules(patterns: Sequence[str]) -> list[HostRule]:
    return [HostRule.parse(pattern) for pattern in patterns]
