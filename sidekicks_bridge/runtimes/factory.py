"""Gives a place its runtime."""

from collections.abc import Mapping

from sidekicks_bridge.config.location import Place
from sidekicks_bridge.runtimes.local import Local
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.runtimes.shell_runtime import Inner


def runtime_for(place: Place, offered: Mapping[str, str], variables: Mapping[str, str]) -> Runtime:
    """`offered` is the bridge's environment without its secrets; `variables` are the agent's own."""
    return Local(offered, variables) if place.kind == "local" else Inner(place, offered, variables)
