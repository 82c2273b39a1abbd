"""What the bridge runs for its agents' networks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from anyio.abc import TaskGroup

from sidekicks_bridge.config.hosts import HostRule
from sidekicks_bridge.confinement.network import ClosedNetwork
from sidekicks_bridge.network.access import HostAccess, RoomHosts
from sidekicks_bridge.network.gate import HostGate
from sidekicks_bridge.network.keys import KeyVault
from sidekicks_bridge.network.namespaces import NamespaceServer
from sidekicks_bridge.network.outbound import OutboundSettings
from sidekicks_bridge.network.proxy import HostProxy


class NetworkService:
    """Runs the proxies in `tasks`. Nothing listens until an agent needs it."""

    def __init__(self, gate: HostGate, tasks: TaskGroup) -> None:
        self.keys = KeyVault(tasks)
        self._gate = gate
        self._namespaces = NamespaceServer(tasks)
        self._shared: list[HostRule] = []

    def share_port(self, port: int) -> None:
        """Make a server of the bridge's own, on 127.0.0.1, reachable for the agents that start from now on."""
        self._shared.append(HostRule("127.0.0.1", port))

    def closed_network(
        self, hosts: RoomHosts, listed: Callable[[], Sequence[HostRule]], outbound: OutboundSettings
    ) -> ClosedNetwork:
        """Return the network for one agent in one room. `listed` gives its `hosts` as they are at that moment."""
        access = HostAccess(replace(hosts, needed=(*hosts.needed, *self._shared)), listed, self._gate)
        return self._namespaces.network_for((hosts.agent, hosts.room), HostProxy(access, outbound))
