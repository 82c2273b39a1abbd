"""How the bridge reaches a host for an agent: with the proxies and certificates that the agent would have used."""

import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import anyio
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream
from yarl import URL

from sidekicks_bridge.chat.http_session import proxy_for

_CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
_TIME_FOR_AN_ADDRESS = 5.0


@dataclass(frozen=True, slots=True)
class OutboundSettings:
    """An agent's proxy and CA variables."""

    proxies: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    ca_files: tuple[str, ...] = ()
    ca_folder: str = ""

    @classmethod
    def from_variables(cls, variables: Mapping[str, str]) -> Self:
        def value(kind: str) -> str:
            return variables.get(f"{kind}_proxy") or variables.get(f"{kind.upper()}_PROXY", "")

        proxies = {"http": value("http") or value("all"), "https": value("https") or value("all"), "no": value("no")}
        ca_files = tuple(filter(None, map(variables.get, _CA_FILES)))
        return cls(tuple(proxies.items()), ca_files, variables.get("SSL_CERT_DIR", ""))

    def proxy_for(self, url: URL) -> URL | None:
        """Raise `ProxySettingError` if the variable does not name an http(s) proxy."""
        return proxy_for(url, dict(self.proxies))

    async def tls_context(self) -> ssl.SSLContext:
        return await anyio.to_thread.run_sync(_tls_context, self.ca_files, self.ca_folder)

    async def connect_to_proxy(self, proxy: URL) -> ByteStream:
        assert proxy.raw_host and proxy.port
        stream = await anyio.connect_tcp(proxy.raw_host, proxy.port)
        if proxy.scheme == "http":
            return stream
        try:
            context = await self.tls_context()
            return await TLSStream.wrap(stream, hostname=proxy.raw_host, ssl_context=context, standard_compatible=False)
        except BaseException:
            await anyio.aclose_forcefully(stream)
            raise


def proxy_login(proxy: URL) -> tuple[str, ...]:
    """Return the header for the user and password in a proxy's URL, if it has any."""
    if not proxy.user:
        return ()
    login = b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
    return (f"Proxy-Authorization: Basic {login}",)


def resolve(host: str) -> list[str]:
    """Return a host's addresses, or none if it has none from here. It blocks."""
    with suppress(OSError):
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(address[0]) for *_, address in found))
    return []


async def connect(addresses: Sequence[str], port: int) -> ByteStream:
    """Connect to the first address that answers. No name is looked up again, so none can lead elsewhere now."""
    *earlier, last = addresses
    for address in earlier:
        with suppress(OSError), anyio.move_on_after(_TIME_FOR_AN_ADDRESS):
            return await anyio.connect_tcp(address, port)
    return await anyio.connect_tcp(last, port)


@cache
def _tls_context(ca_files: tuple[str, ...], ca_folder: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for path in ca_files:
        with suppress(OSError):  # The handshake then fails, and says why.
            context.load_verify_locations(path)
    if ca_folder:
        context.load_verify_locations(capath=ca_folder)
    return context
