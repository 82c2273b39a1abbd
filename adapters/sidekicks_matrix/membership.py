"""Joins rooms, answers invitations, follows upgrades, and knows which rooms are direct messages."""

import anyio
import structlog

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import Host, Refused
from sidekicks_matrix.api import Json, MatrixClient
from sidekicks_matrix.rooms import RoomStateCache, RoomUpgrade

log = structlog.get_logger()


class RoomMembership:
    """Manages which rooms the bot is in, and its list of direct messages."""

    def __init__(self, client: MatrixClient, host: Host, rooms: RoomStateCache) -> None:
        self._client = client
        self._host = host
        self._rooms = rooms
        self._direct: dict[str, list[str]] = {}
        self._listing = anyio.Lock()

    def is_direct(self, room: RoomId) -> bool:
        """Return whether the room began as a direct message, or replaced one, and still has only two members."""
        upgrade = self._rooms.upgrades.get(room)
        partner = self._partner(room) or (upgrade and self._partner(upgrade.room))
        return bool(partner) and 0 < self._rooms.size(room) <= 2

    async def load(self) -> None:
        try:
            listed = await self._client.call("GET", "user", self._client.user_id, "account_data", "m.direct")
        except Refused:
            listed = {}
        self._direct = {user: rooms for user, rooms in listed.items() if isinstance(rooms, list)}

    async def answer(self, room: RoomId, invitation: Json) -> None:
        """Accept an invitation from one of `users`, or to an upgraded room's replacement. Decline all others."""
        events = invitation.get("invite_state", {}).get("events", [])
        ours = [e for e in events if e.get("type") == "m.room.member" and e.get("state_key") == self._client.user_id]
        invited = ours[-1] if ours else {}
        inviter = UserId(invited.get("sender", ""))
        try:
            if room not in self._rooms.upgrades and not await self._host.admits(inviter):
                log.info("declined an invitation from outside `users`", room=room, inviter=inviter)
                await self._client.call("POST", "rooms", room, "leave", body={})
                return
            if invited.get("content", {}).get("is_direct"):
                await self._list_as_direct(room, inviter)
            await self._client.call("POST", "join", room, body={})
        except Refused as error:
            log.warning("an invitation could not be answered", room=room, reason=str(error))

    async def follow(self, upgrade: RoomUpgrade) -> None:
        """Join an upgraded room's replacement, through the upgrader's server, since a room's id names none."""
        server = upgrade.by.partition(":")[2]
        try:
            if partner := self._partner(upgrade.room):
                await self._list_as_direct(upgrade.to, partner)
            if upgrade.to not in self._rooms:
                await self._client.call(
                    "POST", "join", upgrade.to, body={}, query={"via": server, "server_name": server}
                )
        except Refused as error:
            log.warning(
                "a room was upgraded, and the bot may not join its replacement",
                room=upgrade.room,
                reason=str(error),
                fix=f"Have {upgrade.by}, or another member of {upgrade.to}, invite {self._client.user_id}.",
            )

    async def resolve(self, reference: str) -> RoomId:
        if reference.startswith("!"):
            return RoomId(reference)
        return RoomId(await self._client.call_for("room_id", "GET", "directory", "room", reference))

    async def join_if_open(self, reference: str) -> None:
        """Join a configured room without an invitation, which works if anyone may."""
        try:
            if await self.resolve(reference) not in self._rooms:
                await self._client.call("POST", "join", reference, body={})
        except Refused as error:
            fix = f"Have one of `users` invite {self._client.user_id}."
            log.warning("the bot is not in a configured room", room=reference, reason=str(error), fix=fix)

    def _partner(self, room: RoomId) -> str | None:
        return next((user for user, rooms in self._direct.items() if room in rooms), None)

    async def _list_as_direct(self, room: RoomId, user: str) -> None:
        async with self._listing:  # Each request replaces the whole list.
            if not self._partner(room):
                direct = {**self._direct, user: [*self._direct.get(user, []), room]}
                await self._client.call("PUT", "user", self._client.user_id, "account_data", "m.direct", body=direct)
                self._direct = direct
