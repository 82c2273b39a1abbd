"""Keeps keys on the server with which others can reach the device while the bridge is down."""

from math import inf

import anyio

from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.formats import ONE_TIME

# Only two fallback keys are kept, and messages for the older one may still be on their way.
_FALLBACK_LASTS = 3600.0
_COLLISIONS = 20


class PrekeyPublisher:
    """Uploads the device's one-time and fallback keys."""

    def __init__(self, device: BotDevice) -> None:
        self._device = device
        self._account = device.account._account  # nio's wrapper has no fallback keys.
        self._few = self._fallback_used = False
        self._fallback_at = -inf

    @property
    def needed(self) -> bool:
        return self._few or self._fallback_used

    def note(self, response: Json) -> None:
        """Note from a sync response whether keys are needed. A count that it leaves out is zero."""
        self._few = self._is_few(response.get("device_one_time_keys_count", {}))
        used = ONE_TIME not in response.get("device_unused_fallback_key_types", [ONE_TIME])
        self._fallback_used = used and anyio.current_time() > self._fallback_at + _FALLBACK_LASTS

    async def publish_device(self, client: MatrixClient) -> None:
        """Publish the device together with its first keys, so that nobody finds a device that cannot be reached."""
        self._fallback_used = True
        await self._upload(client, self._account.max_number_of_one_time_keys, {"device_keys": self._device.description})

    async def replenish(self, client: MatrixClient) -> None:
        counts = (await client.call("POST", "keys", "upload", body={})).get("one_time_key_counts", {})
        self._few = self._is_few(counts)  # The sync response may have been older than the last upload.
        if self.needed:
            await self._upload(client, self._account.max_number_of_one_time_keys - counts.get(ONE_TIME, 0), {})

    def _is_few(self, counts: Json) -> bool:
        return bool(counts.get(ONE_TIME, 0) <= self._account.max_number_of_one_time_keys // 2)

    async def _upload(self, client: MatrixClient, count: int, more: Json) -> None:
        """Store new keys and then upload them, so that an upload that is cut short is repeated with the same ones."""
        for left in reversed(range(_COLLISIONS)):
            try:
                await client.call("POST", "keys", "upload", body=self._generate(count) | more)
                break
            except MatrixRefused as error:
                if error.status != 400 or not left:
                    raise
                self._mark_published()  # A store restored from a backup gives out ids that the server already has.
        self._mark_published()
        self._few = self._fallback_used = False

    def _generate(self, count: int) -> Json:
        account, sign = self._account, self._device.sign
        account.generate_one_time_keys(max(0, count - len(account.one_time_keys)))
        if self._fallback_used and not account.fallback_key:
            account.generate_fallback_key()
        self._save()
        return {
            name: {f"{ONE_TIME}:{id_}": sign({"key": key.to_base64(), **more}) for id_, key in keys.items()}
            for name, keys, more in (
                ("one_time_keys", account.one_time_keys, {}),
                ("fallback_keys", account.fallback_key, {"fallback": True}),
            )
        }

    def _mark_published(self) -> None:
        if self._account.fallback_key:
            self._fallback_at = anyio.current_time()
        self._account.mark_keys_as_published()
        self._save()

    def _save(self) -> None:
        with self._device.store.transaction():
            self._device.save_account()
