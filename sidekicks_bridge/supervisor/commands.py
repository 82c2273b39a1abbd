"""Joins a launch to the runtime of its place."""

from weakref import WeakKeyDictionary

from sidekicks_bridge.runtimes.choice import runtime_for
from sidekicks_bridge.runtimes.inner import Inner
from sidekicks_bridge.runtimes.runtime import Command, Runtime
from sidekicks_bridge.runtimes.tree import MARKER
from sidekicks_bridge.supervisor.launch import Launch

_runtimes: WeakKeyDictionary[Launch, Runtime] = WeakKeyDictionary()


def runtime_of(launch: Launch) -> Runtime:
    if launch not in _runtimes:
        _runtimes[launch] = runtime_for(launch.agent.place, launch.offered, launch.variables())
    return _runtimes[launch]


def command_of(launch: Launch, marker: str) -> Command:
    agent, runtime, variables = launch.agent, runtime_of(launch), {**launch.variables(), MARKER: marker}
    if isinstance(runtime, Inner) and agent.place.entered_by_command:
        return runtime.launcher(launch.argv(), agent.workspace, variables)
    return runtime.command(launch.argv(), agent.inner_workspace, variables)
