"""Joins rooms, answers invitations, follows upgrades, and knows which rooms are direct messages."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from urllib.parse import parse_qs

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import Host, Refused, Unavailable
from sidekicks_matrix.api import Json, MatrixClient
from sidekicks_matrix.rooms import RoomStateCache, RoomUpgrade

_JOIN_TRIES = 7
"""With the pauses between them, about 15 s."""
_MOST_SERVERS = 5

log = structlog.get_logger()


class RoomMembership:
    """Manages which rooms an account is in, and its list of direct messages."""

    def __init__(self, client: MatrixClient, host: Host, rooms: RoomStateCache, servers: Sequence[str] = ()) -> None:
        """`servers` may be in a room that the account's own server does not know yet."""
        self._servers = servers
        self._refused_joins: Counter[RoomId] = Counter()
        self._client = client
        self._host = host
        self._rooms = rooms
        self._direct: dict[str, list[str]] = {}
        self._listing = anyio.Lock()

    def is_direct(self, room: RoomId) -> bool:
        """Return whether the room began as a direct message, or replaced one, and still has only two members."""
        return self.began_as_direct(room) and 0 < self._rooms.size(room) <= 2

    def began_as_direct(self, room: RoomId) -> bool:
        upgrade = self._rooms.upgrades.get(room)
        return bool(self._partner(room) or (upgrade and self._partner(upgrade.room)))

    def reads(self, room: RoomId) -> bool:
        """Return whether this account is the one that follows the room."""
        return True

    def read_by_another(self) -> Collection[RoomId]:
        """Return rooms that this account's syncs can leave out."""
        return ()

    async def load(self) -> None:
        try:
            listed = await self._client.call("GET", "user", self._client.user_id, "account_data", "m.direct")
        except Refused:
            listed = {}
        self._direct = {user: rooms for user, rooms in listed.items() if isinstance(rooms, list)}

    async def answer(self, room: RoomId, invitation: Json) -> None:
        """Accept an invitation from one of `users`, or to an upgraded room's replacement. Decline all others."""
        inviter, is_direct = self._read_invitation(invitation)
        try:
            if room not in self._rooms.upgrades and not await self._host.admits(inviter):
                log.info("declined an invitation from outside `users`", room=room, inviter=inviter)
                await self._client.call("POST", "rooms", room, "leave", body={})
                return
            if is_direct:
                await self._list_as_direct(room, inviter)
            await self._join_invited(room, inviter)
        except Refused as error:
            log.warning("an invitation could not be answered", room=room, reason=str(error))

    async def follow(self, upgrade: RoomUpgrade) -> None:
        """Join an upgraded room's replacement, through the upgrader's server, since a room's id names none."""
        try:
            if partner := self._partner(upgrade.room):
                await self._list_as_direct(upgrade.to, partner)
            if upgrade.to not in self._rooms:
                await self._join(upgrade.to, [upgrade.by.partition(":")[2]])
        except Refused as error:
            log.warning(
                "a room was upgraded, and the bot may not join its replacement",
                room=upgrade.room,
                reason=str(error),
                fix=f"Have {upgrade.by}, or another member of {upgrade.to}, invite {self._client.user_id}.",
            )

    async def resolve(self, reference: str) -> RoomId:
        if reference.startswith("!"):
            return RoomId(reference.partition("?")[0])
        return RoomId(await self._client.call_for("room_id", "GET", "directory", "room", reference))

    async def join_if_open(self, reference: str) -> None:
        """Join a configured room without an invitation, which works if anyone may."""
        try:
            if await self.resolve(reference) not in self._rooms:
                await self.join(reference)
        except Refused as error:
            fix = f"Have one of `users` invite {self._client.user_id}."
            log.warning("the bot is not in a configured room", room=reference, reason=str(error), fix=fix)

    async def join(self, reference: str) -> None:
        await self._join(reference.partition("?")[0] if reference[0] == "!" else reference, self.via(reference))

    def via(self, reference: str) -> list[str]:
        """Return the servers through which to find a room by its id: those after `?via=`, or else the likely ones."""
        if not reference.startswith("!"):
            return []
        room, _, query = reference.partition("?")
        servers = parse_qs(query).get("via") or filter(None, [room.partition(":")[2], *self._servers])
        return list(dict.fromkeys(servers))[:_MOST_SERVERS]

    async def _join(self, room: str, servers: Sequence[str]) -> None:
        await self._client.call("POST", "join", room, body={}, query={"via": servers, "server_name": servers})

    async def _join_invited(self, room: RoomId, inviter: UserId) -> None:
        """Join, and count a refusal as an outage at first: another server sends an invitation before it stores it."""
        server = inviter.partition(":")[2]
        try:
            await self._join(room, [server])
        except Refused as error:
            self._refused_joins[room] += 1
            if server != self._client.user_id.partition(":")[2] and self._refused_joins[room] < _JOIN_TRIES:
                raise Unavailable(str(error)) from error
            del self._refused_joins[room]
            raise
        del self._refused_joins[room]

    def _read_invitation(self, invitation: Json) -> tuple[UserId, bool]:
        """Return who has invited the account, and whether to a direct message."""
        events = invitation.get("invite_state", {}).get("events", [])
        ours = [e for e in events if e.get("type") == "m.room.member" and e.get("state_key") == self._client.user_id]
        invited = ours[-1] if ours else {}
        return UserId(invited.get("sender", "")), bool(invited.get("content", {}).get("is_direct"))

    def _partner(self, room: RoomId) -> str | None:
        return next((user for user, rooms in self._direct.items() if room in rooms), None)

    async def _list_as_direct(self, room: RoomId, user: str) -> None:
        async with self._listing:  # Each request replaces the whole list.
            if not self._partner(room):
                direct = {**self._direct, user: [*self._direct.get(user, []), room]}
                await self._client.call("PUT", "user", self._client.user_id, "account_data", "m.direct", body=direct)
                self._direct = direct


class DirectMembership(RoomMembership):
    """The membership of an agent's account, which follows only its direct messages. The bot reads its other rooms."""

    _MOST_SKIPPED = 40
    """The filter goes into a URL."""

    def __init__(
        self, client: MatrixClient, host: Host, rooms: RoomStateCache, shared: Callable[[], Collection[RoomId]]
    ) -> None:
        """`shared` returns the rooms to which the agent is invited with the bot."""
        super().__init__(client, host, rooms)
        self._shared = shared

    def reads(self, room: RoomId) -> bool:
        return self.began_as_direct(room)

    def read_by_another(self) -> Collection[RoomId]:
        return sorted(room for room in self._shared() if not self.reads(room))[: self._MOST_SKIPPED]

    async def answer(self, room: RoomId, invitation: Json) -> None:
        """Decline all but direct messages: `!invite` says which rooms the agent is in."""
        inviter, is_direct = self._read_invitation(invitation)
        if is_direct or room in self._rooms.upgrades:
            await super().answer(room, invitation)
        elif room not in self._shared():
            log.info("an agent declined an invitation to a room", room=room, inviter=inviter, fix="Use !invite there.")
            with suppress(Refused):
                await self._client.call("POST", "rooms", room, "leave", body={})
