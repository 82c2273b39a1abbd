"""One agent's account: it keeps its profile, and is in the rooms to which the agent is invited."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from math import inf

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.chat.port import AgentProfile, ChatError, Host, Refused
from sidekicks_matrix.account import SignedInDevice
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.appservice.profile import publish_profile
from sidekicks_matrix.crypto.peer_identities import IdentityPins
from sidekicks_matrix.login import sign_in_through_service
from sidekicks_matrix.membership import DirectMembership
from sidekicks_matrix.own_accounts import OwnAccounts
from sidekicks_matrix.participant import Participant
from sidekicks_matrix.retry_queue import retry_slowly
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.settings import MatrixSettings

_LEAVE_AFTER = 3.0
"""How long an account must be idle in a room before it leaves. Only it can finish a reply that it has begun."""
_REFUSAL_LASTS = 60.0

log = structlog.get_logger()


class AgentAccount:
    """Runs an agent's `Participant`. While that fails, or may not enter a room, the bot speaks for the agent."""

    def __init__(
        self, profile: AgentProfile, bot: Participant, settings: MatrixSettings, own: OwnAccounts, host: Host
    ) -> None:
        user = own.id_of(profile.name)
        client, rooms = MatrixClient(settings.homeserver, user), RoomStateCache(host)
        device = SignedInDevice(client, partial(sign_in_through_service, settings, user, host), IdentityPins(host))
        membership = DirectMembership(client, host, rooms, lambda: self._wanted)
        self.participant = Participant(device, rooms, membership, own, host)
        self.is_running = False
        self.settled = anyio.Event()
        """Set once it runs, or has failed to."""
        self._profile = profile
        self._bot = bot
        self._host = host
        self._wanted: Collection[RoomId] = ()
        self._is_placed = self._must_leave_later = False
        self._entered: set[RoomId] = set()
        self._busy_until: dict[RoomId, float] = {}
        self._refused_until: dict[RoomId, float] = {}
        self._moving: defaultdict[RoomId, anyio.Lock] = defaultdict(partial(anyio.Lock, fast_acquire=True))
        self._changed = anyio.Event()

    def configure(self, profile: AgentProfile) -> None:
        if profile != self._profile:
            self._profile = profile
            self._changed.set()

    def place(self, rooms: Collection[RoomId]) -> None:
        """Join these rooms, and leave all others but the direct messages."""
        if rooms != self._wanted or not self._is_placed:
            for room in self._wanted:
                self.note_activity(room)
            self._wanted, self._is_placed = rooms, True
            self._changed.set()

    @property
    def has_failed(self) -> bool:
        return self.settled.is_set() and not self.is_running

    def is_in(self, room: RoomId) -> bool:
        return self.is_running and room in self._entered

    def note_activity(self, room: RoomId) -> None:
        self._busy_until[room] = anyio.current_time() + _LEAVE_AFTER

    def follow_bot(self, room: RoomId) -> None:
        """Take the account's membership from what the bot sees. If it was removed, its next message joins again."""
        if not self._bot.rooms.has_joined(room, self.participant.id):
            self._entered.discard(room)
        elif self._is_due_in(room):
            self._entered.add(room)

    def note_refusal(self, room: RoomId, reason: Refused) -> None:
        if room not in self._refused_until:
            fix = "Let the bot invite there, and give the account the power level to post."
            account = self.participant.id
            log.warning(
                "the bot speaks for an agent in a room", account=account, room=room, reason=str(reason), fix=fix
            )
        self._entered.discard(room)
        self._refused_until[room] = anyio.current_time() + _REFUSAL_LASTS

    async def enter(self, room: RoomId) -> bool:
        """Return whether the account is in the room, after joining it if the agent is invited there."""
        if self.is_in(room):
            return True
        async with self._moving[room]:
            if self.is_running and self._is_due_in(room) and room not in self._entered:
                try:
                    await self._join(room)
                    self._entered.add(room)
                except Refused as error:
                    self.note_refusal(room, error)
        return self.is_in(room)

    async def run(self) -> None:
        participant = self.participant
        try:
            async with participant.device.signed_in():
                with suppress(ChatError):  # Before it joins, so that it never shows without its name.
                    await publish_profile(participant.client, self._profile, self._host)
                await participant.start()
                self.is_running = True
                self.settled.set()
                await participant.listen(self._follow_changes)
        except ChatError as error:
            log.error("an agent's account cannot be used", account=participant.client.user, reason=str(error))
        finally:
            self.is_running = False
            self.settled.set()

    def _is_due_in(self, room: RoomId) -> bool:
        return room in self._wanted and anyio.current_time() >= self._refused_until.get(room, -inf)

    async def _join(self, room: RoomId) -> None:
        """Most rooms need the bot's invitation, and in an open one the bot often may not invite."""
        user = self.participant.id
        if not self._bot.rooms.is_public(room):
            with suppress(Refused):  # As when it is a member already. The join says what counts.
                await self._bot.client.call("POST", "rooms", room, "invite", body={"user_id": user})
        await self.participant.client.call("POST", "join", room, body={})

    async def _follow_changes(self) -> None:
        while True:
            self._changed = anyio.Event()
            for step in (self._join_rooms, self._publish_profile, self._leave_rooms):
                try:
                    await retry_slowly(step)
                except Refused as error:
                    log.warning("an agent's account is not up to date", account=self.participant.id, reason=str(error))
            with anyio.move_on_after(_LEAVE_AFTER if self._must_leave_later else inf):
                await self._changed.wait()

    async def _publish_profile(self) -> None:
        await publish_profile(self.participant.client, self._profile, self._host)

    async def _join_rooms(self) -> None:
        for room in self._wanted:
            if room not in self._entered:
                self.follow_bot(room)
            await self.enter(room)

    async def _leave_rooms(self) -> None:
        if not self._is_placed:
            return
        client = self.participant.client
        self._must_leave_later = False
        for room in await joined_rooms(client):
            async with self._moving[room]:
                if not self._is_unwanted(room):
                    continue
                if room in self._bot.rooms and anyio.current_time() < self._busy_until.get(room, -inf):
                    self._must_leave_later = True
                else:
                    self._entered.discard(room)
                    await client.call("POST", "rooms", room, "leave", body={})

    def _is_unwanted(self, room: RoomId) -> bool:
        return room not in self._wanted and not self.participant.membership.began_as_direct(room)


async def joined_rooms(client: MatrixClient) -> list[RoomId]:
    return list((await client.call("GET", "joined_rooms")).get("joined_rooms", []))
