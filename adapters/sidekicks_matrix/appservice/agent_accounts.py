"""The accounts of all agents, kept in step with the configuration."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.chat.port import AgentProfile, Host, Refused, Unauthorized
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix.api import Json
from sidekicks_matrix.appservice.access import service_client
from sidekicks_matrix.appservice.agent_account import AgentAccount, joined_rooms
from sidekicks_matrix.own_accounts import OwnAccounts
from sidekicks_matrix.participant import Participant
from sidekicks_matrix.restore_markers import check_stamps
from sidekicks_matrix.retry_queue import retry_slowly
from sidekicks_matrix.settings import MatrixSettings

_SIGN_IN_WAIT = 10.0
"""How long a start or a reply waits for an account. After that the bot speaks for its agent meanwhile."""


class AgentAccounts:
    """Runs the agents' accounts. Without the application service there are none."""

    def __init__(self, bot: Participant, settings: MatrixSettings, own: OwnAccounts, host: Host) -> None:
        self._bot = bot
        self._settings = settings
        self._own = own
        self._host = host
        self._profiles: dict[str, AgentProfile] = {}
        self._invited: Mapping[RoomId, Sequence[str]] | None = None
        self._bots_rooms: set[RoomId] = set()
        self._accounts: dict[str, AgentAccount] = {}
        self._retired: set[str] = set()
        self._tasks: TaskGroup | None = None

    def __iter__(self) -> Iterator[AgentAccount]:
        return (account for account in self._accounts.values() if account.is_running)

    def get(self, agent: str) -> AgentAccount | None:
        return self._accounts.get(agent)

    def configure(self, agents: Sequence[AgentProfile]) -> None:
        self._profiles = {agent.name: agent for agent in agents}
        self._apply()

    def place(self, rooms: Mapping[RoomId, Sequence[str]]) -> None:
        self._invited = {room: tuple(agents) for room, agents in rooms.items()}
        self._place()

    def note_sync(self, response: Json) -> None:
        """Follow one of the bot's syncs, which tells the agents' accounts about the rooms that they share with it."""
        for account in self:
            account.participant.device.encryption.note_device_changes(response)
            for room in response.get("rooms", {}).get("join", ()):
                account.follow_bot(room)
        if self._accounts and self._bots_rooms != self._bot.rooms.joined():
            self._place()

    async def entered(self, agent: str, room: RoomId) -> AgentAccount | None:
        """Return the agent's account if it is in one of the bot's rooms, or can join it now."""
        account = self._accounts.get(agent)
        if account is None or room not in self._bot.rooms:
            return None
        if not account.settled.is_set():
            with anyio.move_on_after(_SIGN_IN_WAIT):
                await account.settled.wait()
        account.note_activity(room)
        return account if await account.enter(room) else None

    async def check_stamps(self) -> None:
        """Show the host the stamps of the agents' messages. Call it before any account's keys are used."""
        async with anyio.create_task_group() as checks:
            for user in self._own.agents if self._settings.appservice else ():
                checks.start_soon(self._check_stamps_of, user)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the accounts. Enter once they know their direct messages, in which stored replies may wait."""
        if not self._settings.appservice:
            yield
            return
        async with anyio.create_task_group() as self._tasks:
            self._apply()
            with anyio.move_on_after(_SIGN_IN_WAIT):
                for account in list(self._accounts.values()):
                    await account.settled.wait()
            yield
            self._tasks.cancel_scope.cancel()

    def _apply(self) -> None:
        if self._tasks is None:
            return
        self._own.add(self._profiles)
        for name, profile in self._profiles.items():
            if name not in self._accounts or self._accounts[name].has_failed:
                self._accounts[name] = AgentAccount(profile, self._bot, self._settings, self._own, self._host)
                self._tasks.start_soon(self._accounts[name].run)
            self._accounts[name].configure(profile)
        # The account of an agent that a reload has removed runs on, for a turn that is under way, and leaves by itself.
        retired = self._own.agents.keys() - set(map(self._own.id_of, self._accounts))
        for user in retired - self._retired:
            self._tasks.start_soon(retry_slowly, partial(self._leave_shared_rooms, user))
        self._retired = retired
        self._place()

    def _place(self) -> None:
        if self._invited is None:
            return
        self._bots_rooms = self._bot.rooms.joined()
        for name, account in self._accounts.items():
            account.place({room for room in self._bots_rooms if name in self._invited.get(room, ())})

    async def _check_stamps_of(self, user: str) -> None:
        client = service_client(self._settings, user)
        async with client.client_session:
            with suppress(Unauthorized):  # Signing in explains it.
                await with_retries(partial(check_stamps, client, self._host))

    async def _leave_shared_rooms(self, user: str) -> None:
        """Take the account of a removed agent out of the bot's rooms. Its direct messages stay."""
        client = service_client(self._settings, user)
        async with client.client_session:
            with suppress(Refused, Unauthorized):  # As after a change of the prefix.
                for room in await joined_rooms(client):
                    if room in self._bot.rooms and user in self._retired:
                        await client.call("POST", "rooms", room, "leave", body={})
