"""Who may see the page and the metrics."""

import hmac
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web

from sidekicks_bridge.config.status import StatusSettings, is_loopback


def authorize(headers: Mapping[str, str], settings: StatusSettings) -> None:
    """Raise an HTTP error unless the request may see the page and the metrics.

    The right token is always enough. Without it, a server on loopback refuses any other Host: that is a page elsewhere,
    whose name was made to resolve to this machine.
    """
    token = settings.token.get_secret_value().encode() if settings.token else None
    if token and hmac.compare_digest(offered_token(headers.get("Authorization", "")), token):
        return
    if is_loopback(settings.address[0]) and not is_loopback(_host(headers.get("Host", ""))):
        raise web.HTTPForbidden(text="Use localhost or 127.0.0.1, or set status.token and send it.\n")
    if token:
        challenge = {"WWW-Authenticate": 'Basic realm="Sidekicks Bridge"'}
        raise web.HTTPUnauthorized(headers=challenge, text="Give status.token as a Bearer token, or as the password.\n")


def offered_token(authorization: str) -> bytes:
    """Return the Bearer token of an Authorization header, or the password that a browser asked for."""
    scheme, _, value = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "bearer":
            return value.strip().encode()
        if scheme.lower() == "basic":
            return b64decode(value).partition(b":")[2].strip()
    return b""


def _host(header: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname or ""
    return ""
