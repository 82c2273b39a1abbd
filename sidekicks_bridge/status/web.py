"""The HTTP server of `status.listen`."""

import errno
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import anyio
import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client import CONTENT_TYPE_LATEST

from sidekicks_bridge.status.auth import authorize, offered_token
from sidekicks_bridge.status.collector import StatusCollector
from sidekicks_bridge.status.gauges import exposition
from sidekicks_bridge.status.page import StatusPage
from sidekicks_bridge.triggers.webhooks import MAX_BODY, WebhookReceiver

_FIXES = {
    errno.EADDRINUSE: "Stop the program that has this port, or choose another",
    errno.EACCES: "Choose a port above 1023",
}
_BODY_TIMEOUT = 10.0

log = structlog.get_logger()


@asynccontextmanager
async def serving(collector: StatusCollector, webhooks: WebhookReceiver, host: str, port: int) -> AsyncIterator[None]:
    """Serve the page, the metrics, the health checks and the webhooks while the context is open."""
    # A scanner's bad request is not an error of the bridge's, and would fill the log.
    logging.getLogger("aiohttp.server").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
    )
    with _listening_socket(host, port) as server:
        app = _application(collector)
        app.add_routes([web.post("/hooks/{name}", partial(_take_webhook, webhooks))])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, keepalive_timeout=75)
        await runner.setup()
        try:
            await (site := web.SockSite(runner, server)).start()
            log.info("serving the status page", url=site.name)
            yield
        finally:
            await runner.cleanup()


def _listening_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else getattr(error, "strerror", error)
        fix = _FIXES.get(number, "Give an address of this machine")
        raise OSError(f"status.listen: cannot listen on {host}, port {port}: {reason}. {fix}.") from error


async def _take_webhook(webhooks: WebhookReceiver, request: web.Request) -> web.Response:
    """Answer only once the delivery is stored. The status token and the Host play no part: each has its own secret."""
    if (request.content_length or 0) > MAX_BODY:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
    try:
        with anyio.fail_after(_BODY_TIMEOUT):
            body = await request.read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise web.HTTPBadRequest(text="The body did not arrive whole.\n") from None
    token = offered_token(request.headers.get("Authorization", ""))
    result = webhooks.receive(request.match_info["name"], token, request.headers, body)
    if result == "refused":
        raise web.HTTPUnauthorized(text="No webhook has this name and this Bearer token or X-Hub-Signature-256.\n")
    return web.Response(status=202 if result == "accepted" else 200, text=f"{result}\n")


def _application(collector: StatusCollector) -> web.Application:
    page = StatusPage()

    def admit(request: web.Request) -> None:
        """Check a request against the token of the current configuration."""
        settings = collector.config.current.bridge.status
        assert settings
        authorize(request.headers, settings)

    async def health(_request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_request: web.Request) -> web.Response:
        return (
            web.Response(text="ok\n") if collector.phase() == "ready" else web.Response(status=503, text="not ready\n")
        )

    async def metrics(request: web.Request) -> web.Response:
        admit(request)
        return web.Response(body=await exposition(collector), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def status(request: web.Request) -> web.Response:
        admit(request)
        html = page.render(await collector.snapshot(patience=0), collector.config.current.sidekicks.ui)
        return web.Response(body=html.encode(errors="replace"), content_type="text/html", charset="utf-8")

    async def harden(_request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(
            {
                "Cache-Control": "no-store",
                "Content-Security-Policy": page.policy,
                "Referrer-Policy": "no-referrer",
                "Server": "sidekicks-bridge",
                "X-Content-Type-Options": "nosniff",
            }
        )

    app = web.Application(client_max_size=MAX_BODY)
    app.add_routes([web.get("/", status), web.get("/healthz", health), web.get("/readyz", readiness)])
    app.add_routes([web.get("/metrics", metrics)])
    app.on_response_prepare.append(harden)
    return app
