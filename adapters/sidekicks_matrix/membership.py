"""Joins rooms, answers invitations, and knows which rooms are direct messages."""

from functools import partial

import structlog

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import Host, Refused
from sidekicks_bridge.chat.retry import persist
from sidekicks_matrix.api import Client, Json

log = structlog.get_logger()


class Membership:
    def __init__(self, client: Client, host: Host) -> None:
        self._client = client
        self._host = host
        self._direct: dict[str, list[str]] = {}

    def is_direct(self, room: RoomId) -> bool:
        """Opened as one, and still only the bot and one person."""
        known = self._client.rooms.get(room)
        return bool(known) and len(known.users) <= 2 and any(room in rooms for rooms in self._direct.values())

    async def load(self) -> None:
        try:
            listed = await self._client.call("GET", "user", self._client.user_id, "account_data", "m.direct")
        except Refused:
            listed = {}
        self._direct = {user: rooms for user, rooms in listed.items() if isinstance(rooms, list)}

    async def answer(self, room: RoomId, invitation: Json) -> None:
        """Accept from one of `users`, and decline from anyone else."""
        events = invitation.get("invite_state", {}).get("events", [])
        ours = [e for e in events if e.get("type") == "m.room.member" and e.get("state_key") == self._client.user_id]
        inviter = UserId(ours[-1].get("sender", "") if ours else "")
        try:
            if not await self._host.admits(inviter):
                log.info("declined an invitation from outside `users`", room=room, inviter=inviter)
                await self._client.call("POST", "rooms", room, "leave", body={})
                return
            if ours[-1].get("content", {}).get("is_direct") and room not in self._direct.setdefault(inviter, []):
                direct = {**self._direct, inviter: [*self._direct[inviter], room]}
                await self._client.call("PUT", "user", self._client.user_id, "account_data", "m.direct", body=direct)
                self._direct[inviter].append(room)
            await self._client.call("POST", "join", room, body={})
        except Refused as error:
            log.warning("an invitation could not be answered", room=room, reason=str(error))

    async def resolve(self, reference: str) -> RoomId:
        if reference.startswith("!"):
            return RoomId(reference)
        return RoomId((await self._client.call("GET", "directory", "room", reference))["room_id"])

    async def join_if_open(self, reference: str) -> None:
        """A configured room that anyone may join needs no invitation."""
        try:
            room = await persist(partial(self.resolve, reference))
            if room not in self._client.rooms:
                await persist(partial(self._client.call, "POST", "join", reference, body={}))
        except Refused as error:
            mend = f"Have one of `users` invite {self._client.user_id}."
            log.warning("the bot is not in a configured room", room=reference, reason=str(error), mend=mend)
