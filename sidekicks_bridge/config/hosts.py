"""An entry of an agent's `hosts`, and the hosts and ports that it covers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator

from sidekicks_bridge.config.fields import Text

WEB_PORTS = {"http": 80, "https": 443}
_LONGEST_NAME = 253
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*(?!(\d+|0x[0-9a-f]*)$)[a-z0-9_-]{1,63}")
"""A name that ends in a number is left out, since a resolver would take it for an address."""
_WITH_PORT = re.compile(r"(?:\[(?P<bracketed>[^\]]*)\]|(?P<plain>[^:]*))(?::(?P<port>[0-9]{1,5}))?")
_NOT_A_HOST = "is not a host. Write one like example.org, *.example.org, example.org:8443 or 10.0.0.0/8, and no URL"


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost"


def normal_host(text: str) -> str:
    """Return a name in lower-case ASCII, or an address in its usual form. Raise `ValueError` for anything else."""
    if len(text) > _LONGEST_NAME or "%" in text:
        raise ValueError(_NOT_A_HOST)
    if address := as_address(text):
        return str(address)
    try:
        name = text.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        raise ValueError(_NOT_A_HOST) from None
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise ValueError(_NOT_A_HOST)
    return name


def split_port(text: str) -> tuple[str, int | None]:
    """Split `host:port` or `[address]:port`. Raise `ValueError` for a port that does not exist."""
    parts = _WITH_PORT.fullmatch(text)
    if not parts:
        return text, None
    port = int(parts["port"]) if parts["port"] else None
    if port is not None and not 0 < port < 2**16:
        raise ValueError("has no valid port. Write one from 1 to 65535")
    return parts["bracketed"] or parts["plain"] or "", port


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True, slots=True)
class HostRule:
    """One host, the hosts below a name, or a range of addresses."""

    host: str | IPv4Network | IPv6Network
    """A name that begins with a dot stands for all names below it."""
    port: int | None = None
    """None for the ports of http and https."""

    @classmethod
    def parse(cls, text: str) -> Self:
        host, port = split_port(text)
        if host.startswith("*."):
            return cls(f".{normal_host(host[2:])}", port)
        if "/" not in host:
            return cls(normal_host(host), port)
        try:
            return cls(ip_network(host), port)
        except ValueError:
            raise ValueError(_NOT_A_HOST) from None

    @classmethod
    def of_url(cls, url: str) -> Self | None:
        """Return the rule for just this URL's server, or None if it is not an http(s) URL."""
        with suppress(ValueError, KeyError):
            parts = urlsplit(url)
            usual_port = WEB_PORTS[parts.scheme]
            return cls(normal_host(parts.hostname or ""), parts.port or usual_port)
        return None

    @property
    def is_wildcard(self) -> bool:
        return isinstance(self.host, str) and self.host.startswith(".")

    @property
    def is_loopback(self) -> bool:
        return isinstance(self.host, str) and is_loopback(self.host)

    def covers(self, host: str, port: int) -> bool:
        """`host` is as `normal_host` gives it."""
        if port not in ((self.port,) if self.port else WEB_PORTS.values()):
            return False
        if isinstance(self.host, str):
            return host.endswith(self.host) if self.is_wildcard else host == self.host
        address = as_address(host)
        return address is not None and address in self.host

    def __str__(self) -> str:
        host = f"*{self.host}" if self.is_wildcard else str(self.host)
        return with_port(host, self.port) if self.port else host


def _checked(text: str) -> str:
    rule = HostRule.parse(text)
    if rule.is_loopback and not rule.port:
        raise ValueError("is this machine, of which only single ports can be opened. Write it like localhost:5432")
    return text


HostPattern = Annotated[Text, AfterValidator(_checked)]
