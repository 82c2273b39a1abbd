"""What a turn may do on its requester's behalf, kept in step with the configuration."""

import structlog

from sidekicks_bridge.approvals.handler import PermissionHandler
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.rooms.connection import PlatformConnection, UserAccess
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.budgets import refuse_if_spent

log = structlog.get_logger()


class TurnAccess:
    def __init__(self, row: TurnRow, chat: PlatformConnection, services: Services) -> None:
        self.access: UserAccess | None = None
        """As last looked up."""
        self._row = row
        self._chat = chat
        self._services = services
        self._guarded: tuple[AgentConfig, PermissionHandler] | None = None
        self._deciders: object = None
        self._doubts = self._settled = 0

    async def admit(self) -> str:
        """The channel through which the requester reaches the agent. Checked again after any wait in line."""
        channel = (await self._look_up()).agents.get(self._row.agent)
        if channel is None:
            raise UserFacingError(Phrase.NO_LONGER_ALLOWED)
        refuse_if_spent(self._row, channel, self._services)
        return channel

    def guard(self, agent: AgentConfig, asker: PermissionHandler) -> None:
        """The turn has reached the agent."""
        self._guarded, self._deciders = (agent, asker), self._who_decides(agent)

    def doubt(self) -> None:
        """Access may have changed. A grant for the turn ends with any change to who could have given it."""
        self._doubts += 1
        if self._guarded and (deciders := self._who_decides(self._guarded[0])) != self._deciders:
            self._deciders = deciders
            self._guarded[1].forget_grants()

    async def settle(self) -> None:
        """Look, if there is a doubt. A running turn whose requester is shut out goes on, but is allowed no more."""
        if (doubts := self._doubts) == self._settled:
            return
        try:
            access = await self._look_up()
        except Unauthorized:  # The platform is stopping, and nothing can be confirmed.
            self._close()
            return
        if not self._shuts_out(access):
            self._settled = doubts
        elif (agent := self._close()) and (row := self._row).state == "running":
            log.info("the requester has lost access, so requests are refused", turn=row.id)
            why = self._services.say(Phrase.ACCESS_LOST, who=plain(row.requester_name), agent=plain(agent.title))
            self._chat.relay.say(row.thread, why, turn=row.id)

    def _close(self) -> AgentConfig | None:
        """Gives the agent whose requests it has just ended."""
        if not self._guarded:
            return None
        (agent, asker), self._guarded = self._guarded, None
        asker.close()
        return agent

    async def _look_up(self) -> UserAccess:
        row = self._row
        self.access = await self._chat.access(row.requester, row.thread.room, direct=row.direct)
        return self.access

    def _shuts_out(self, access: UserAccess) -> bool:
        """An agent that has only left its channel, or the file, may finish, and its requests can still be answered."""
        row = self._row
        in_reach = bool(access.agents) if row.direct else self._chat.rooms.known_channel(row.thread.room) is not None
        return not (access.role and in_reach) or row.agent in access.closed

    def _who_decides(self, agent: AgentConfig) -> object:
        rules, platform = self._services.rules_for(agent), self._chat.settings
        return platform.users, platform.admins, rules.approvers, rules.four_eyes
