"""Makes HTTP sessions that follow the usual proxy and CA variables.

aiohttp's `trust_env` would not do: it also reads `~/.netrc`, whose entries clash with an Authorization header, and it
does not use HTTPS_PROXY for a `wss` address.
"""

import os
import ssl
from collections.abc import Mapping
from functools import cache
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
import structlog
from aiohttp.helpers import strip_auth_from_url
from yarl import URL

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
"""Besides SSL_CERT_FILE and SSL_CERT_DIR, which OpenSSL reads by itself."""

log = structlog.get_logger()


def http_session(timeout: aiohttp.ClientTimeout | None = None) -> aiohttp.ClientSession:
    """Return a session that chooses the proxy for each request, each redirect and each WebSocket."""
    proxies = getproxies_environment()

    async def through_proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if proxy := proxy_for(request.url, proxies):
            request.update_proxy(*strip_auth_from_url(proxy), None)  # Errors show the URL, so not its password.
        return await send(request)

    connector = aiohttp.TCPConnector(ssl=_trusted_authorities())
    return aiohttp.ClientSession(connector=connector, middlewares=[through_proxy], timeout=timeout)


def proxy_for(url: URL, proxies: Mapping[str, str]) -> URL | None:
    """Return the proxy for the URL, if any. Loopback has none: to a proxy, that would be its own machine."""
    scheme = "https" if url.scheme in ("https", "wss") else "http"
    address = proxies.get(scheme)
    if not address or url.host in _LOOPBACK or proxy_bypass_environment(f"{url.host}:{url.port}", proxies):
        return None
    try:
        proxy = URL(address if "://" in address else f"http://{address}")
    except ValueError:
        proxy = URL()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise ProxySettingError(f"{scheme.upper()}_PROXY is not an http(s) URL. Write it like http://proxy:3128")
    return proxy


class ProxySettingError(aiohttp.ClientConnectionError):
    """A proxy variable cannot be used, so the request was not made."""


@cache
def _trusted_authorities() -> ssl.SSLContext | bool:
    """Return a context with the system's authorities and those that the variables name, or True for aiohttp's own."""
    bundles = {name: os.environ[name] for name in _CA_VARIABLES if os.environ.get(name)}
    if not bundles:
        return True
    context = ssl.create_default_context()
    for name, path in bundles.items():
        try:
            context.load_verify_locations(path)
        except OSError as error:
            log.warning("a file of CA certificates cannot be used", variable=name, path=path, reason=str(error))
    return context
