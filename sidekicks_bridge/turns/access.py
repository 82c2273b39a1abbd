"""Checks a turn's requester again and again: before the turn runs, after each wait, and after any change of access."""

import anyio
import structlog

from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Phrase, Translator, UserFacingError, duration
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.access import AccessControl, UserAccess
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.lookups import LookupFailed
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.turn import Turn

log = structlog.get_logger()


class TurnAccess:
    """Decides whether a turn may still act on its requester's behalf."""

    def __init__(
        self, config: LiveConfig, control: AccessControl, bindings: RoomBindings, relay: Relay, say: Translator
    ) -> None:
        self._config = config
        self._control = control
        self._bindings = bindings
        self._relay = relay
        self._say = say

    async def admit(self, turn: Turn) -> str:
        """Return the channel through which the requester reaches the agent, or raise if they no longer do."""
        turn.access = await self._look_up(turn.row)
        channel = turn.access.agents.get(turn.row.agent)
        if channel is None:
            raise UserFacingError(Phrase.NO_LONGER_ALLOWED)
        return channel

    def can_be_seen(self, turn: Turn) -> bool:
        """Return False while the bot may not post in the turn's room. No turn may begin there until it can."""
        return self._relay.may_post_in(turn.row.thread.room)

    async def until_it_can_be_seen(self, turn: Turn) -> None:
        if self.can_be_seen(turn):
            return
        limit = self._config.current.bridge.catch_up
        with anyio.move_on_after(limit - turn.age):
            await self._relay.until_allowed_in(turn.row.thread.room)
            return
        raise UserFacingError(Phrase.TOO_OLD, time=duration(limit))

    async def reaches_agent(self, turn: Turn) -> bool:
        access = await self._look_up(turn.row)
        return turn.row.agent in access.agents

    async def recheck_running(self, turn: Turn, permissions: PermissionHandler) -> bool:
        """Return whether the turn may make a request now. Once its requester is shut out it never may, but goes on."""
        if turn.access and turn.access.revision == self._control.revision:
            return True
        try:
            access = turn.access = await self._look_up(turn.row)
        except (Unauthorized, LookupFailed):  # Nothing can be confirmed until a later lookup passes.
            permissions.expire()
            return False
        if self._is_shut_out(turn.row, access) and not permissions.is_closed:
            permissions.close()
            row = turn.row
            log.info("the requester has lost access, so requests are refused", turn=row.id)
            notice = self._say(Phrase.ACCESS_LOST, who=plain(row.requester_name), agent=plain(permissions.agent.title))
            self._relay.say(row.thread, notice, turn=row.id)
        return not permissions.is_closed

    async def _look_up(self, row: TurnRow) -> UserAccess:
        return await self._control.in_room(row.requester, row.thread.room, direct=row.direct)

    def _is_shut_out(self, row: TurnRow, access: UserAccess) -> bool:
        """An agent that has only left its channel, or the file, may finish, and its requests can still be answered."""
        if not access.role or row.agent in access.closed:
            return True
        if row.direct:
            return not access.agents
        return self._bindings.known_channel(row.thread.room) is None
