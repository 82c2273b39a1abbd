"""Opens the ways to look at the bridge: always the local socket, and HTTP if `status.listen` is set."""

import json
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict
from functools import partial

import anyio
import structlog
from anyio.abc import SocketListener, SocketStream, TaskStatus

from sidekicks_bridge.status.collector import StatusCollector
from sidekicks_bridge.status.unix_socket import listening
from sidekicks_bridge.triggers.webhooks import WebhookReceiver

_MEMORY_TIMEOUT, _LIMIT = 1.0, 10.0

log = structlog.get_logger()


async def serve_status(collector: StatusCollector, webhooks: WebhookReceiver, *, task_status: TaskStatus[None]) -> None:
    config = collector.config.current
    async with AsyncExitStack() as stack:
        if config.bridge.status:
            from sidekicks_bridge.status.web import serving  # Only then are a web server and templates loaded.

            await stack.enter_async_context(serving(collector, webhooks, *config.bridge.status.address))
        try:
            listener = await SocketListener.from_socket(stack.enter_context(listening(config.state_dir)))
        except OSError as error:  # Some file systems cannot hold a socket.
            log.warning("`sidekicks-bridge status` cannot reach this bridge", reason=str(error))
            listener = None
        task_status.started()
        if config.bridge.status:
            await collector.usage()  # So that the first visitor does not wait for it.
        await (listener.serve(partial(_answer, collector)) if listener else anyio.sleep_forever())


async def _answer(collector: StatusCollector, client: SocketStream) -> None:
    try:
        async with client:
            with anyio.move_on_after(_LIMIT), suppress(anyio.BrokenResourceError):
                await client.send(json.dumps(asdict(await collector.snapshot(_MEMORY_TIMEOUT))).encode())
    except Exception:  # Looking at the bridge must never end it.
        log.exception("the status could not be told")
