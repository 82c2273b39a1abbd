"""Other people's devices: which there are, and an Olm session with each."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from math import inf

import anyio
from nio import KeysQueryResponse
from nio.crypto import OlmDevice

from sidekicks_matrix.api import Json, MatrixClient
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.formats import ONE_TIME, is_signed, keys_of
from sidekicks_matrix.crypto.peer_identities import PeerIdentities

_OTHER_SERVERS_MS = 5000
_RETRY_AFTER = 60.0
"""For a server that did not answer, or a device without keys. Until then, replies go out without them."""


class PeerDevices:
    """Caches people's device lists, and starts Olm sessions with their devices."""

    def __init__(self, client: MatrixClient, device: BotDevice, identities: PeerIdentities) -> None:
        self._identities = identities
        self._client = client
        self._device = device
        self._devices: dict[str, list[OlmDevice]] = {}
        self._changes: Counter[str] = Counter()
        self._asked: dict[str, tuple[int, float]] = {}
        """For each user, the count of changes that the list covers, and when it runs out."""
        self._claim_at: dict[str, float] = {}

    def note(self, response: Json) -> None:
        lists = response.get("device_lists", {})
        self._changes.update([*lists.get("changed", []), *lists.get("left", [])])

    async def devices(self, users: Collection[str]) -> list[OlmDevice]:
        """Return these people's devices. The server is asked only about those who are new or have changed."""
        if stale := {user: self._changes[user] for user in users if not self.is_current(user)}:
            await self._query(stale)
        return [device for user in users for device in self._devices[user]]

    async def reach(self, devices: Collection[OlmDevice]) -> list[OlmDevice]:
        """Start the missing sessions, and return the devices that now have one."""
        now = anyio.current_time()
        missing = [other for other in devices if not self._device.reaches(other)]
        if due := [other for other in missing if self._claim_at.get(other.curve25519, now) <= now]:
            await self.start_sessions(due)
        return [other for other in devices if self._device.reaches(other)]

    async def start_sessions(self, devices: Collection[OlmDevice]) -> None:
        body = {"one_time_keys": by_device((other, ONE_TIME) for other in devices), "timeout": _OTHER_SERVERS_MS}
        claimed = (await self._client.call("POST", "keys", "claim", body=body)).get("one_time_keys", {})
        with self._device.store.transaction():
            for other in devices:
                self._claim_at[other.curve25519] = anyio.current_time() + _RETRY_AFTER
                for key in claimed.get(other.user_id, {}).get(other.id, {}).values():
                    if is_signed(key, other.user_id, other.id, other.ed25519):
                        with suppress(LookupError, TypeError, ValueError):  # Signed, but not a key.
                            self._device.create_session(key["key"], other.curve25519)

    def is_current(self, user: str) -> bool:
        changes, until = self._asked.get(user, (0, -inf))
        return changes == self._changes[user] and anyio.current_time() < until

    async def _query(self, stale: dict[str, int]) -> None:
        body = {"device_keys": {user: [] for user in stale}, "timeout": _OTHER_SERVERS_MS}
        answer = await self._client.call("POST", "keys", "query", body=body)
        listed = {user: answer.get("device_keys", {}).get(user) or {} for user in stale}
        failed = {user for user in stale if not listed[user] and user.partition(":")[2] in answer.get("failures", {})}
        with self._device.store.transaction():
            for user in stale:
                if user not in failed:
                    self._learn(user, listed[user])
                self._devices[user] = list(self._device.device_store.active_user_devices(user))
        for user, changes in stale.items():
            if user in failed:
                self._identities.forget(user)
            elif user != self._device.user_id:
                self._identities.learn(user, answer)
            self._asked[user] = changes, anyio.current_time() + _RETRY_AFTER if user in failed else inf

    def _learn(self, user: str, listed: Json) -> None:
        """Store only well-formed devices: nio would raise, and stop the room. It keeps each one's first key."""
        sound = {name: {**keys, "unsigned": {}} for name, keys in listed.items() if keys_of(keys, user)}
        for name, known in self._device.device_store[user].items():
            known.deleted &= name not in sound  # To nio, a device that was once left out is gone for good.
        self._device.handle_response(KeysQueryResponse({user: sound}, {}))


def by_device(values: Iterable[tuple[OlmDevice, object]]) -> Json:
    """Nest the values by user and device id, as the API addresses devices."""
    nested: Json = {}
    for device, value in values:
        nested.setdefault(device.user_id, {})[device.id] = value
    return nested
