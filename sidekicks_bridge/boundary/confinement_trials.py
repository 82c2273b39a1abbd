"""Finds out, for each place where agents run, how they can be confined there and where rooms' folders lie."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.confinement.backends import ConfinementBackend, ConfinementUnavailable, choose_backend
from sidekicks_bridge.workspace.room_folder import RoomFolder

_RETRY_AFTER = 10.0
_RETRY_AFTER_ELSEWHERE = 300.0
"""Seconds until a failed trial is repeated. Elsewhere, agents go on serving open rooms and should not wait for it."""

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class ConfinementSetup:
    """How rooms are kept apart in one place."""

    root: Path
    """The folder there that no agent can reach: on this machine, the state folder."""
    backend: ConfinementBackend | None
    """None for an agent with `confine: false`."""

    @property
    def rooms(self) -> Path:
        return self.root / "rooms"

    @property
    def workspace_records(self) -> Path:
        return self.root / "workspaces"

    def room_folder(self, name: str) -> RoomFolder:
        return RoomFolder(self.rooms / name)

    def login_folder(self, agent: str) -> Path:
        return self.root / "logins" / agent


class ConfinementTrials:
    """Tries each place once. A success holds until the bridge stops, so that a passing error cannot undo it."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._passed: dict[AgentLocation, ConfinementSetup] = {}
        self._failed: dict[AgentLocation, tuple[float, str]] = {}
        self._closing_network: set[AgentLocation] = set()
        self._locks: dict[AgentLocation, anyio.Lock] = {}

    async def setup_for(self, launch: AgentLaunch) -> ConfinementSetup:
        """Raise `ConfinementUnavailable` if the agent's place has no room folders, or lacks what `autonomy` needs."""
        place = launch.agent.place
        if not launch.agent.confined:
            if place.kind == "local":
                return ConfinementSetup(self._state_dir, None)
            raise ConfinementUnavailable("It has `confine: false`.")
        if place not in self._passed:
            async with self._locks.setdefault(place, anyio.Lock()):
                if place not in self._passed:
                    self._passed[place] = await self._try(launch)
        if launch.agent.is_autonomous and place not in self._closing_network:
            async with self._locks[place]:
                if place not in self._closing_network:
                    await _try_network(launch, self._passed[place])
                    self._closing_network.add(place)
        return self._passed[place]

    async def _try(self, launch: AgentLaunch) -> ConfinementSetup:
        place, runtime = launch.agent.place, launch.runtime
        retry_at, reason = self._failed.get(place, (0.0, ""))
        if reason and anyio.current_time() < retry_at:
            raise ConfinementUnavailable(reason)
        where = f"{place.kind} {place.name}".strip()
        try:
            backend = await choose_backend(runtime)
        except ConfinementUnavailable as error:
            is_local = place.kind == "local"
            effect = "local agents are refused" if is_local else "an agent serves only one room, or open rooms"
            if not reason:
                log.warning(f"agents cannot be confined, so {effect}", place=where, reason=str(error))
            wait = _RETRY_AFTER if is_local else _RETRY_AFTER_ELSEWHERE
            self._failed[place] = (anyio.current_time() + wait, str(error))
            raise
        log.info("agents are confined", place=where, by=backend.name)
        if place.kind == "local":
            return ConfinementSetup(self._state_dir, backend)
        bridge = sha256(bytes(self._state_dir)).hexdigest()[:8]  # Two bridges may use one account.
        return ConfinementSetup(
            await runtime.do(runtime.home) / ".local/state/sidekicks-bridge-agents" / bridge, backend
        )


async def _try_network(launch: AgentLaunch, place: ConfinementSetup) -> None:
    # `check` uses this module, and must not load aiohttp.
    from sidekicks_bridge.network.trial import NetworkNotClosed, prove_network_closes

    assert place.backend
    try:
        await prove_network_closes(launch.runtime, place.backend)
    except NetworkNotClosed as error:
        log.warning("an agent with `autonomy: confined` is refused", agent=launch.agent.name, reason=str(error))
        raise
    log.info("the network is closed for `autonomy: confined`", by=place.backend.name)
