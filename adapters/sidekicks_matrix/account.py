"""Keeps an account signed in."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager

import anyio
import structlog

from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.errors import ungrouped
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.crypto.encryption import DeviceEncryption
from sidekicks_matrix.crypto.peer_identities import IdentityPins
from sidekicks_matrix.login import DeviceLogin
from sidekicks_matrix.retry_queue import slow_backoff

Job = Callable[[], Coroutine[object, object, None]]

_SETTLED_AFTER = 600.0

log = structlog.get_logger()


class SignedInDevice:
    """An account's login and its device's encryption, both renewed when the token is revoked."""

    encryption: DeviceEncryption
    """Replaced with each sign-in, which may bring a new device."""

    def __init__(self, client: MatrixClient, sign_in: Callable[[], Awaitable[DeviceLogin]], pins: IdentityPins) -> None:
        self.client = client
        self._sign_in = sign_in
        self._pins = pins

    @asynccontextmanager
    async def signed_in(self, *, wait: bool = True) -> AsyncIterator[None]:
        """Sign in for the length of the context. `wait` says whether to retry during an outage."""
        async with self.client.client_session:
            self._adopt(await (with_retries(self._sign_in) if wait else self._sign_in()))
            try:
                yield
            finally:
                self.encryption.device.store.close()

    async def run(self, *jobs: Job) -> None:
        """Run the jobs. When a call finds the token revoked, stop them, sign in again and restart them, or raise."""
        revocations = 0
        while True:
            started = anyio.current_time()
            await self._until_revoked(self.encryption.maintain_keys, *jobs)
            log.warning("Matrix no longer accepts the bridge's token", account=self.client.user_id)
            revocations = revocations + 1 if anyio.current_time() < started + _SETTLED_AFTER else 0
            await anyio.sleep(slow_backoff(revocations - 1))
            old = self.encryption
            self._adopt(await with_retries(self._sign_in))
            old.device.store.close()
            log.info("signed in again", device=self.client.device_id)

    async def _until_revoked(self, *jobs: Job) -> None:
        revoked = self.client.revoked = anyio.Event()
        with ungrouped(ChatError):
            async with anyio.create_task_group() as tasks:
                for job in jobs:
                    tasks.start_soon(job)
                await revoked.wait()
                tasks.cancel_scope.cancel()

    def _adopt(self, login: DeviceLogin) -> None:
        client, device = self.client, login.device
        client.access_token, client.user_id, client.device_id = login.token, device.user_id, device.device_id
        client.is_service = login.is_service
        self.encryption = DeviceEncryption(client, device, login.prekeys, self._pins)
