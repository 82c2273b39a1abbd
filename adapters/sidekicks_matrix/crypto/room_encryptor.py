"""Encrypts for one room, after its key has reached every device that should read it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import uuid4

import anyio
from nio.crypto import OlmDevice, OutboundGroupSession

from sidekicks_bridge.chat.port import Refused
from sidekicks_matrix.api import Json, MatrixClient, compact
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.formats import MEGOLM
from sidekicks_matrix.crypto.peer_devices import PeerDevices, by_device
from sidekicks_matrix.crypto.room_keys import InboundRoomKeys

_DEVICES_A_REQUEST = 100
_SHARED_HISTORY = "org.matrix.msc3061.shared_history"

Recipient = tuple[str, str]
"""A user, and the Curve25519 key of one of their devices."""


@dataclass(frozen=True, slots=True)
class RoomAudience:
    """Who is to read a room's next message."""

    users: Collection[str]
    shares_history: bool
    """Whether those who join later may read it too."""


@dataclass(slots=True)
class _OutboundRoomKey:
    """A Megolm key and who has it. Not stored: a restart makes a new one, so no step of its ratchet is used twice."""

    session: OutboundGroupSession
    shares_history: bool
    """Members may hand it on to those whom they invite later."""
    owed: dict[Recipient, str] = field(default_factory=dict)
    """The key as it was when each device became a reader, so that one that is reached late misses nothing."""
    given: set[Recipient] = field(default_factory=set)
    pending_request: tuple[str, Json, set[Recipient]] | None = None
    """A request of unknown outcome. Encrypting it anew at each try would run the Olm ratchets too far ahead."""


class RoomEncryptor:
    """Shares and rotates one room's Megolm key, and encrypts events with it."""

    def __init__(
        self, room: str, client: MatrixClient, device: BotDevice, peers: PeerDevices, room_keys: InboundRoomKeys
    ) -> None:
        self._room = room
        self._client = client
        self._device = device
        self._peers = peers
        self._room_keys = room_keys
        self._key: _OutboundRoomKey | None = None
        self._lock = anyio.Lock(fast_acquire=True)

    async def encrypt(self, content: Json, audience: Callable[[], RoomAudience], settings: Json) -> Json:
        """Return the encrypted content. The relation stays outside, where the server needs it.

        `settings` is the room's `m.room.encryption`.
        """
        if settings.get("algorithm", MEGOLM) != MEGOLM:
            raise Refused("The room is encrypted in a way that the bridge does not know.")
        inside = dict(content)
        relation = {"m.relates_to": inside.pop("m.relates_to")} if "m.relates_to" in inside else {}
        async with self._lock:
            readers = audience()
            devices = await self._peers.devices(readers.users)
            session = await self._shared_session(devices, settings, readers.shares_history)
            session.message_count += 1
            payload = compact({"type": "m.room.message", "room_id": self._room, "content": inside})
            # nio's wrapper would raise if the key's time ran out while it was being shared.
            ciphertext = session._session.encrypt(payload.encode()).to_base64()
        # The spec has deprecated these two, but nio cannot read an event without them.
        origin = {"sender_key": self._device.curve_key, "device_id": self._device.device_id}
        return {"algorithm": MEGOLM, "session_id": session.id, "ciphertext": ciphertext, **origin, **relation}

    def share_again(self, reader: Recipient) -> None:
        if self._key:
            self._key.given.discard(reader)

    async def _shared_session(
        self, devices: list[OlmDevice], settings: Json, shares_history: bool
    ) -> OutboundGroupSession:
        """Return a session that every device has.

        It is replaced when spent, when a device that has it has left, or when the room's history opens or closes.
        """
        readers = {_recipient(other): other for other in devices}
        key = self._key
        is_fit = key and key.shares_history == shares_history and key.owed.keys() <= readers.keys()
        if not key or key.session.expired or not is_fit:
            key = self._key = self._new_key(settings, shares_history)
        if new := readers.keys() - key.owed.keys():
            key.owed |= dict.fromkeys(new, key.session.session_key)
        await self._deliver(key)
        waiting = await self._peers.reach([readers[reader] for reader in readers.keys() - key.given])
        for start in range(0, len(waiting), _DEVICES_A_REQUEST):
            self._pack(key, waiting[start : start + _DEVICES_A_REQUEST])
            await self._deliver(key)
        return key.session

    def _new_key(self, settings: Json, shares_history: bool) -> _OutboundRoomKey:
        session = OutboundGroupSession()
        session.max_messages = _within(settings.get("rotation_period_msgs"), 100, 10_000)
        week = 7 * 24 * 3600 * 1000
        session.max_age = timedelta(milliseconds=_within(settings.get("rotation_period_ms"), week, week))
        # One of our messages may become the root of a thread, which is then read back.
        key = _OutboundRoomKey(session, shares_history)
        self._room_keys.add(self._device.user_id, self._room_key(key, session.session_key))
        return key

    def _room_key(self, key: _OutboundRoomKey, secret: str) -> Json:
        content = {"algorithm": MEGOLM, "room_id": self._room, "session_id": key.session.id, "session_key": secret}
        return {**content, _SHARED_HISTORY: key.shares_history}

    def _pack(self, key: _OutboundRoomKey, devices: list[OlmDevice]) -> None:
        with self._device.store.transaction():
            messages = by_device(
                (
                    other,
                    self._device.encrypt_for(other, "m.room_key", self._room_key(key, key.owed[_recipient(other)])),
                )
                for other in devices
            )
        key.pending_request = uuid4().hex, {"messages": messages}, set(map(_recipient, devices))

    async def _deliver(self, key: _OutboundRoomKey) -> None:
        if key.pending_request:
            transaction, body, readers = key.pending_request
            try:
                await self._client.call("PUT", "sendToDevice", "m.room.encrypted", transaction, body=body)
            except Refused:
                key.pending_request = None
                raise
            key.pending_request = None
            key.given |= readers


def _recipient(device: OlmDevice) -> Recipient:
    return device.user_id, device.curve25519


def _within(value: object, default: int, most: int) -> int:
    return min(value, most) if isinstance(value, int) and value > 0 else default
