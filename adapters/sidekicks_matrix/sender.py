"""Puts an event into a room: encrypted if the room is, and in plain text only if it is known not to be."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from sidekicks_bridge.chat.events import MessageId, RoomId
from sidekicks_bridge.chat.outgoing import Upload
from sidekicks_bridge.chat.port import Forbidden, Host, Unavailable
from sidekicks_matrix import outbound
from sidekicks_matrix.account import SignedInDevice
from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused
from sidekicks_matrix.crypto.room_encryptor import RoomAudience
from sidekicks_matrix.media import MediaRepository
from sidekicks_matrix.own_accounts import OwnAccounts
from sidekicks_matrix.power_levels import has_level_to_send
from sidekicks_matrix.restore_markers import stamped
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.sent_messages import keyed


class EventSender:
    """Sends one account's messages and files to the rooms that one cache describes, which may be another's."""

    def __init__(
        self, device: SignedInDevice, rooms: RoomStateCache, media: MediaRepository, own: OwnAccounts, host: Host
    ) -> None:
        self._client = device.client
        self._device = device
        self._own = own
        self._rooms = rooms
        self._media = media
        self._host = host

    async def upload(self, room: RoomId, file: Upload) -> Json:
        """Upload the file, and return the body to `put`."""
        async with self._detecting_lost_rights(room):
            await self._require_known_state(room)
        return await self._media.message(file, room, encrypted=self._rooms.encryption(room) is not None)

    async def put(self, room: RoomId, body: Json, key: str) -> MessageId:
        """Send the event. The key is the transaction id, so a repeat returns the first event, even if encrypted."""
        async with self._detecting_lost_rights(room):
            return await self._put(room, body, key)

    async def _put(self, room: RoomId, body: Json, key: str) -> MessageId:
        await self._require_known_state(room)
        kind = "m.room.message"
        if encrypted := self._rooms.encryption(room):
            if "url" in body:
                raise Unavailable("The room became encrypted during the upload.")
            kind, audience = "m.room.encrypted", partial(self._audience, room)
            body = await self._device.encryption.encrypt_for(
                room, outbound.fit_to_encrypt(body), audience, encrypted.settings
            )
        body = stamped(keyed(body, key), self._host)
        if agent := self._own.agents.get(self._client.user_id):
            key = f"{agent}.{key}"  # All accounts of a service share one set of transaction ids.
        return MessageId(await self._client.call_for("event_id", "PUT", "rooms", room, "send", kind, key, body=body))

    def _audience(self, room: RoomId) -> RoomAudience:
        """The bridge's other accounts are left out: they find the key in the file that they share."""
        users = [user for user in self._rooms.readers(room) if user == self._client.user_id or user not in self._own]
        return RoomAudience(users, self._rooms.shares_history(room))

    @asynccontextmanager
    async def _detecting_lost_rights(self, room: RoomId) -> AsyncIterator[None]:
        """Turn a 403 into `Forbidden` if the bot may not post. A spam filter gives the same answer for one message."""
        try:
            yield
        except MatrixRefused as error:
            suspended = error.body.get("errcode") == "M_USER_SUSPENDED"
            if suspended or (error.status == 403 and not await self.may_post(room)):
                raise Forbidden(f"The bot may not post in the room. {error}") from error
            raise

    async def may_post(self, room: RoomId) -> bool:
        """Ask the server, since the sync that brings the change may be yet to come."""
        bot = self._client.user_id
        try:
            member = await self._client.call("GET", "rooms", room, "state", "m.room.member", bot)
            levels = await self._client.call("GET", "rooms", room, "state", "m.room.power_levels", "")
        except MatrixRefused as error:
            return error.status != 403
        kind = "m.room.encrypted" if self._rooms.encryption(room) else "m.room.message"
        return member.get("membership") == "join" and has_level_to_send(levels, bot, kind)

    async def _require_known_state(self, room: RoomId) -> None:
        """Raise unless it is known whether the room is encrypted.

        This costs a request only for a room that no sync has brought yet, or while syncs fail.
        """
        if room not in self._rooms:
            if room not in (await self._client.call("GET", "joined_rooms")).get("joined_rooms", [room]):
                raise Forbidden("The bot is not in the room.")
            raise Unavailable("The room's state is not known yet.")
        if not self._rooms.current and not self._rooms.encryption(room) and await is_encrypted_now(self._client, room):
            raise Unavailable("The room has become encrypted, and its members are not known yet.")


async def is_encrypted_now(client: MatrixClient, room: RoomId) -> bool:
    try:
        await client.call("GET", "rooms", room, "state", "m.room.encryption", "")
    except MatrixRefused as error:
        if error.body.get("errcode") == "M_NOT_FOUND":
            return False
        raise
    return True
