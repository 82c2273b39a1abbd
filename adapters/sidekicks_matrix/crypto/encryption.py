"""Encryption as the rest of the adapter uses it, for one device."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from uuid import uuid4

import anyio
import structlog
from cachetools import TTLCache

from sidekicks_bridge.chat.port import ChatError, Refused
from sidekicks_matrix.api import Json, MatrixClient
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.peer_devices import PeerDevices, by_device
from sidekicks_matrix.crypto.peer_identities import DeviceTrust, IdentityPins, KeyGiver, PeerIdentities
from sidekicks_matrix.crypto.prekeys import PrekeyPublisher
from sidekicks_matrix.crypto.room_encryptor import RoomAudience, RoomEncryptor
from sidekicks_matrix.crypto.room_keys import Decrypted, DecryptFailure, DistrustedEvent, InboundRoomKeys
from sidekicks_matrix.retry_queue import retry_slowly

_UPKEEP_DELAY = 1.0
_HOUR = 3600.0
_LOOKUP_WAIT = 1.0
"""How long a sync waits for its senders' identities. After that, only their own messages wait."""

log = structlog.get_logger()


class DeviceEncryption:
    """Receives keys, encrypts for rooms, and keeps one device's keys and sessions in order."""

    def __init__(self, client: MatrixClient, device: BotDevice, prekeys: PrekeyPublisher, pins: IdentityPins) -> None:
        self.device = device
        self.room_keys = InboundRoomKeys(device.store)
        self._client = client
        self._prekeys = prekeys
        self._identities = PeerIdentities(pins)
        self._peers = PeerDevices(client, device, self._identities)
        self._unknown: set[str] = set()
        """The people whose messages wait for their identity to be looked up."""
        self._unknown_added = anyio.Event()
        self._encryptors: dict[str, RoomEncryptor] = {}
        self._restarted: TTLCache[str, bool] = TTLCache(1000, _HOUR)
        self._work = anyio.Event()

    def receive_sync(self, response: Json) -> None:
        """Store a sync response's keys. They are on disk when this returns, so the next sync may acknowledge them."""
        if events := response.get("to_device", {}).get("events"):
            with self.device.store.transaction():
                for event in events:
                    self._receive(event)
        self._peers.note(response)
        self._prekeys.note(response)
        if self._prekeys.needed or self.device.broken:
            self._work.set()

    def note_device_changes(self, response: Json) -> None:
        """Learn from another account's sync, which may be ahead of this one's, whose devices have changed."""
        self._peers.note(response)

    def decrypt(self, room: str, event: Json, *, is_news: bool = False) -> Decrypted:
        """Decrypt the event, and check its device against its sender's pinned identity.

        News wait, as for a key, until the sender has been looked up. What is only read back goes by the pin alone.
        """
        opened = self.room_keys.decrypt(room, event)
        if isinstance(opened, DecryptFailure):
            return opened
        match self._trust(room, event):
            case DeviceTrust.UNSIGNED:
                return DistrustedEvent("device", opened)
            case DeviceTrust.CHANGED:
                return DistrustedEvent("identity", opened)
            case DeviceTrust.NOT_LOOKED_UP if is_news or self._identities.pins.pinned(event["sender"]):
                if not self._peers.is_current(event["sender"]):
                    self._unknown.add(event["sender"])
                    self._unknown_added.set()
                return DecryptFailure.KEY_MISSING
        return opened

    async def look_up_senders(self, events: Iterable[tuple[str, Json]]) -> None:
        """Look up, briefly, the identities that these encrypted events need, so that they keep their order."""
        senders = {event["sender"] for room, event in events if self._needs_lookup(room, event)}
        with anyio.move_on_after(_LOOKUP_WAIT), suppress(ChatError):
            await self._peers.devices(senders - self._unknown)

    async def follow_identities(self, on_known: Callable[[], object]) -> None:
        """Look up the people whose messages wait for that, and then call `on_known`."""
        while True:
            await self._unknown_added.wait()
            self._unknown_added = anyio.Event()
            users = set(self._unknown)
            try:
                await retry_slowly(partial(self._look_up, users))
            except Refused as error:
                log.error("the server refused to list people's devices", reason=str(error))
                continue
            self._unknown -= users
            on_known()

    async def _look_up(self, users: set[str]) -> None:
        await self._peers.devices(users)

    def _needs_lookup(self, room: str, event: Json) -> bool:
        names_session = isinstance(event["content"].get("session_id"), str)
        is_stale = names_session and not self._peers.is_current(event["sender"])
        return is_stale and self._trust(room, event) is DeviceTrust.NOT_LOOKED_UP

    def _trust(self, room: str, event: Json) -> DeviceTrust | None:
        sender, giver = event["sender"], self.room_keys.giver(room, event)
        return self._identities.trust(sender, giver, is_current=self._peers.is_current(sender)) if giver else None

    async def encrypt_for(self, room: str, content: Json, audience: Callable[[], RoomAudience], settings: Json) -> Json:
        if room not in self._encryptors:
            self._encryptors[room] = RoomEncryptor(room, self._client, self.device, self._peers, self.room_keys)
        return await self._encryptors[room].encrypt(content, audience, settings)

    async def maintain_keys(self) -> None:
        """Replenish prekeys and restart broken sessions, whenever a sync response shows the need."""
        while True:
            await self._work.wait()
            await anyio.sleep(_UPKEEP_DELAY)
            self._work = anyio.Event()
            try:
                await retry_slowly(self._upkeep)
            except Refused as error:
                log.error("the server refused the bot's encryption keys", reason=str(error))
                await anyio.sleep(_HOUR)

    def _receive(self, event: Json) -> None:
        match event:
            case {"type": "m.room_key.withheld", "sender": str(sender), "content": dict(content)}:
                self.room_keys.withhold(sender, content)
            case {"type": "m.room.encrypted", "sender": str(sender), "content": dict(content)}:
                match payload := self.device.decrypt_to_device(sender, content) or {}:
                    case {"type": "m.room_key", "content": dict(key)}:
                        giver = KeyGiver(content["sender_key"], payload.get("sender_device_keys", {}))
                        self.room_keys.add(sender, key, giver)
                    case {"type": "m.dummy"}:  # It has restarted its session with us, so it may have missed a key.
                        for encryptor in self._encryptors.values():
                            encryptor.share_again((sender, content["sender_key"]))

    async def _upkeep(self) -> None:
        if self._prekeys.needed:
            await self._prekeys.replenish(self._client)
        for key, user in list(self.device.broken.items()):
            if key not in self._restarted:
                await self._restart_session(user, key)
                self._restarted[key] = True
            del self.device.broken[key]

    async def _restart_session(self, user: str, key: str) -> None:
        """Start a new Olm session and say so, as the spec asks, at most once an hour for a device."""
        for other in await self._peers.devices([user]):
            if other.curve25519 == key:
                log.warning("a device's key message could not be decrypted; starting anew", user=user, device=other.id)
                await self._peers.start_sessions([other])
                if self.device.reaches(other):
                    with self.device.store.transaction():
                        body = {"messages": by_device([(other, self.device.encrypt_for(other, "m.dummy", {}))])}
                    await self._client.call("PUT", "sendToDevice", "m.room.encrypted", uuid4().hex, body=body)
