"""Decides which hosts and addresses one agent's programs may reach from one room."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path

import anyio

from sidekicks_bridge.config.hosts import HostRule, as_address, with_port
from sidekicks_bridge.network.addresses import is_public
from sidekicks_bridge.network.gate import HostGate, HostRequest
from sidekicks_bridge.network.request import ProxyRefusal

HOLD = 90.0
"""Seconds for which a connection waits for an answer. Some tools would wait for ever, and agents end one after 120."""
_MOST_QUESTIONS = 8
_LIST_IT = "The operator can add it to the agent's `hosts`"


@dataclass(frozen=True, slots=True)
class RoomHosts:
    """What is known of the hosts that one agent uses in one room, apart from the operator's `hosts`."""

    agent: str
    room: str
    work: Path
    """The folder below which the room's threads work."""
    needed: Sequence[HostRule] = ()
    """Its model's endpoints, and the servers that it was given."""
    telemetry: Sequence[HostRule] = ()
    """It calls these by itself, and works without them."""
    housekeeping: Sequence[HostRule] = ()
    """The same, but a thread's commands may need them too."""


class HostAccess:
    """Applies the allow list, and asks the gate about the rest. Its checks raise `ProxyRefusal`."""

    def __init__(self, hosts: RoomHosts, listed: Callable[[], Sequence[HostRule]], gate: HostGate) -> None:
        """`listed` gives the operator's `hosts` as they are now."""
        self.hosts = hosts
        self._listed = listed
        self._gate = gate
        self._waiting: Counter[tuple[str, int]] = Counter()

    def forwarded_ports(self) -> dict[int, str]:
        """Return the allowed ports of this machine's loopback, each with its host as it was written."""
        return {rule.port: str(rule.host) for rule in self._allowed() if rule.is_loopback and rule.port}

    async def check_host(self, host: str, port: int, find_folder: Callable[[], Awaitable[Path | None]]) -> None:
        """Call it before the name is resolved, since a lookup would carry that name out."""
        if _covered(self._allowed(), host, port):
            return
        address = as_address(host)
        is_private = not is_public(address) if address else host.rpartition(".")[2] == "localhost"
        if is_private:
            raise _closed(host, port)
        if _covered(self.hosts.telemetry, host, port):
            raise _not_needed(host)
        folder = await find_folder()
        is_for_a_thread = folder is not None and folder.is_relative_to(self.hosts.work)
        if _covered(self.hosts.housekeeping, host, port) and not is_for_a_thread:
            raise _not_needed(host)
        await self._ask(HostRequest(self.hosts.agent, self.hosts.room, host, port, folder))

    def usable_addresses(self, host: str, port: int, addresses: Sequence[str]) -> list[str]:
        """Return those of an allowed host's addresses that may be used.

        A private one must be listed, or its exact name: others may control the names below a wildcard.
        """
        exact = [rule for rule in self._allowed() if not rule.is_wildcard]
        if _covered(exact, host, port):
            return list(addresses)
        usable = [each for each in addresses if is_public(ip_address(each)) or _covered(exact, each, port)]
        if addresses and not usable:
            raise _closed(host, port)
        return usable

    def _allowed(self) -> list[HostRule]:
        return [*self.hosts.needed, *self._listed()]

    async def _ask(self, request: HostRequest) -> None:
        key = (request.host, request.port)
        if key not in self._waiting and len(self._waiting) >= _MOST_QUESTIONS:
            raise ProxyRefusal(HTTPStatus.TOO_MANY_REQUESTS, "Too many other hosts wait for an answer in the chat")
        self._waiting[key] += 1
        try:
            with anyio.move_on_after(HOLD):
                if await self._gate.allows(request):
                    return
                raise ProxyRefusal(HTTPStatus.FORBIDDEN, f"Access to {request.host} was not approved in the chat")
        finally:
            self._waiting -= Counter([key])
        raise ProxyRefusal(HTTPStatus.FORBIDDEN, f"Access to {request.host} still waits for approval in the chat")


def _covered(rules: Sequence[HostRule], host: str, port: int) -> bool:
    return any(rule.covers(host, port) for rule in rules)


def _closed(host: str, port: int) -> ProxyRefusal:
    return ProxyRefusal(HTTPStatus.FORBIDDEN, f"{with_port(host, port)} is on a private network. {_LIST_IT}")


def _not_needed(host: str) -> ProxyRefusal:
    return ProxyRefusal(HTTPStatus.FORBIDDEN, f"{host} is closed, as the agent calls it by itself. {_LIST_IT}")
