"""Encryption as the rest of the adapter uses it, for one device."""

from collections.abc import Callable, Collection
from uuid import uuid4

import anyio
import structlog
from cachetools import TTLCache

from sidekicks_bridge.chat.port import Refused
from sidekicks_matrix.api import Json, MatrixClient
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.peer_devices import PeerDevices, by_device
from sidekicks_matrix.crypto.prekeys import PrekeyPublisher
from sidekicks_matrix.crypto.room_encryptor import RoomEncryptor
from sidekicks_matrix.crypto.room_keys import InboundRoomKeys
from sidekicks_matrix.retry_queue import retry_slowly

_UPKEEP_DELAY = 1.0
_HOUR = 3600.0

log = structlog.get_logger()


class DeviceEncryption:
    """Receives keys, encrypts for rooms, and keeps one device's keys and sessions in order."""

    def __init__(self, client: MatrixClient, device: BotDevice, prekeys: PrekeyPublisher) -> None:
        self.device = device
        self.room_keys = InboundRoomKeys(device.store)
        self._client = client
        self._prekeys = prekeys
        self._peers = PeerDevices(client, device)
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

    async def encrypt_for(self, room: str, content: Json, users: Callable[[], Collection[str]], settings: Json) -> Json:
        if room not in self._encryptors:
            self._encryptors[room] = RoomEncryptor(room, self._client, self.device, self._peers, self.room_keys)
        return await self._encryptors[room].encrypt(content, users, settings)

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
                match self.device.decrypt_to_device(sender, content):
                    case {"type": "m.room_key", "content": dict(key)}:
                        self.room_keys.add(sender, key)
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
