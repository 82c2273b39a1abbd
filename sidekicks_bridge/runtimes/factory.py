"""Creates the runtime for a place."""

from collections.abc import Mapping

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime


def runtime_for(place: AgentLocation, offered: Mapping[str, str], variables: Mapping[str, str]) -> Runtime:
    """`offered` is the bridge's environment without its secrets; `variables` are the agent's own."""
    return LocalRuntime(offered, variables) if place.kind == "local" else ShellRuntime(place, offered, variables)
