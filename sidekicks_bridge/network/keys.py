"""Keeps API keys in the bridge. An agent gets a placeholder, and a base URL on loopback at which that works."""

import hmac
import secrets
import socket
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from anyio.abc import TaskGroup
from yarl import URL

from sidekicks_bridge.network.key_proxy import KeyProxy, new_placeholder
from sidekicks_bridge.network.outbound import OutboundSettings


class KeyVault:
    """Has one `KeyProxy` for each base URL that is in use."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._salt = secrets.token_bytes(32)
        self._lock = threading.Lock()
        self._proxies: dict[tuple[str, OutboundSettings], KeyProxy] = {}
        self._unstarted: list[KeyProxy] = []

    def placeholder(self, owner: str, key: str) -> str:
        """Return what stands for a key in one agent's room, until the bridge stops."""
        return new_placeholder(hmac.digest(self._salt, f"{owner} {key}".encode(), "sha256"))

    def proxy_for(self, url: str, outbound: OutboundSettings) -> KeyProxy:
        """Any thread may call it. A new proxy has its port at once, and answers after `start_new`."""
        with self._lock:
            if (url, outbound) not in self._proxies:
                proxy = KeyProxy(URL(url), outbound, socket.create_server(("127.0.0.1", 0)))
                self._proxies[url, outbound] = proxy
                self._unstarted.append(proxy)
            return self._proxies[url, outbound]

    def start_new(self) -> None:
        while self._unstarted:
            self._tasks.start_soon(self._unstarted.pop().serve)


@dataclass(frozen=True, slots=True)
class RoomKeys:
    """The `KeyKeeper` of one agent in one room."""

    vault: KeyVault
    owner: str

    def placeholder(self, key: str) -> str:
        return self.vault.placeholder(self.owner, key)

    def local_url(self, url: str, keys: list[str], variables: Mapping[str, str]) -> str:
        proxy = self.vault.proxy_for(url, OutboundSettings.from_variables(variables))
        for key in keys:
            proxy.keys[self.placeholder(key)] = key
        return proxy.local_url
