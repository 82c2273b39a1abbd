"""Passes each request of the proxy for a host to the platform of the room that it comes from."""

from collections.abc import Mapping

from sidekicks_bridge.app.platform_service import PlatformService
from sidekicks_bridge.network.gate import HostRequest


class PlatformHostGate:
    """A `HostGate` for all platforms."""

    def __init__(self, platforms: Mapping[str, PlatformService]) -> None:
        self._platforms = platforms

    async def allows(self, request: HostRequest) -> bool:
        candidates = [(each.hosts, each.hosts.turn_behind(request)) for each in self._platforms.values()]
        if not candidates:
            return False
        hosts, row = max(candidates, key=lambda candidate: candidate[1] is not None)
        return await hosts.allows(request, row)
