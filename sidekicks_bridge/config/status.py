"""The `status` section of `bridge.yaml`."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from sidekicks_bridge.config.fields import Text, Token
from sidekicks_bridge.config.model import ConfigModel

_ADDRESS = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[A-Za-z0-9][A-Za-z0-9.-]*)):(?P<port>[0-9]{1,5})")
_NEW_TOKEN = "`openssl rand -hex 16` makes one"


def is_loopback(host: str) -> bool:
    """Return whether a host is loopback. Of names only localhost counts: any other could resolve to anything."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def _host_and_port(listen: object) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(str(listen))
    if found and int(found["port"]) < 2**16:
        host = found["v6"] or found["name"]
        with suppress(ValueError):
            # Each of these calls raises ValueError for a host that is not valid.
            if found["v6"]:
                IPv6Address(host)
            elif host.replace(".", "").isdigit():
                IPv4Address(host)
            host.encode("idna")
            return host, int(found["port"])
    raise ValueError('is not HOST:PORT. Write it like "127.0.0.1:8710", or "0.0.0.0:8710" for every interface')


def _address(listen: object) -> object:
    _host_and_port(listen)
    return listen


def long_enough(token: SecretStr) -> SecretStr:
    if len(token) < 16:
        raise ValueError(f"is too short. Give 16 or more ASCII characters: {_NEW_TOKEN}")
    return token


class StatusSettings(ConfigModel):
    """Health, metrics and the status page."""

    listen: Annotated[Text, BeforeValidator(_address)]
    """The address to listen on, as HOST:PORT."""
    token: Annotated[Token, AfterValidator(long_enough)] | None = None
    """What a visitor must give. Needed on any address but loopback."""

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.listen)

    @model_validator(mode="after")
    def _is_not_open_to_all(self) -> Self:
        if self.token is None and not is_loopback(self.address[0]):
            raise ValueError(f"listens beyond loopback, so it needs a token. Add token: {_NEW_TOKEN}")
        return self
