"""Builds the confined runtime that one agent has in one room."""

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.boundary.grants import prepare_grants
from sidekicks_bridge.boundary.places import PlaceSetup
from sidekicks_bridge.boundary.sharing import WorkspaceAccess
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.room_folder import RoomFolder


class RoomConfiner:
    """Fills an agent's HOME in a room, and gives it the runtime in which all of its programs start there."""

    def __init__(self, config: LiveConfig, mask: Masker) -> None:
        self._config = config
        self._mask = mask

    async def confine(
        self,
        launch: AgentLaunch,
        place: PlaceSetup,
        room: RoomFolder,
        workspace: WorkspaceInfo,
        access: WorkspaceAccess,
    ) -> ConfinedRuntime:
        """Raise `UserFacingError` if the HOME cannot be filled."""
        assert place.backend
        base, config = launch.runtime, self._config.current
        try:
            grants = await base.do_long(prepare_grants, launch, config, place, room, workspace, access)
        except OSError as error:
            raise UserFacingError(Phrase.NO_HOME, detail=code_block(self._mask(str(error)))) from error
        for secret in grants.secrets:
            self._mask.add(secret)
        return ConfinedRuntime(base, place.backend, grants.policy, grants.variables)
