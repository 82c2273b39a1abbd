"""Finds what an agent's programs need to read, so that confinement needs no configuration in the usual cases."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sidekicks_bridge.config.wrapped_command import invocations
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.standalone.installed import PATH_VARIABLES
from sidekicks_bridge.confinement.standalone.system_info import find_installation, find_toolchain_variables
from sidekicks_bridge.confinement.standalone.toolchains import MANAGER_VARIABLES
from sidekicks_bridge.confinement.standalone_runner import look_up
from sidekicks_bridge.runtimes.environment import matching
from sidekicks_bridge.runtimes.runtime import Runtime


def installation_policy(
    runtime: Runtime,
    command_lines: Iterable[Sequence[str]],
    variables: Mapping[str, str],
    untrusted: Iterable[Path] = (),
) -> Policy:
    """Return read-only grants for what the lines name, the toolchains on PATH, and certificates. It blocks.

    `untrusted` are the folders that any agent can write, such as workspaces. What lies there cannot widen the grants.
    """
    programs: list[str] = []
    arguments: list[str] = []
    for line in filter(None, command_lines):
        programs.append(line[0])
        arguments += line[1:]
        for call in invocations(line):
            programs.append(call.program)
            arguments += call.args
            folders = call.variables.get("PATH", "").split(":")
            programs += (f"{folder}/{call.program}" for folder in folders if folder)
            arguments += (
                path for value in matching(call.variables, PATH_VARIABLES).values() for path in value.split(":")
            )
    untrusted = tuple(untrusted)
    arguments = [argument for argument in arguments if "/" in argument]
    home = str(runtime.home())
    found = look_up(runtime, find_installation, _relevant(variables), home, programs, arguments, [*map(str, untrusted)])
    return Policy(read=tuple(map(Path, found)), untrusted=untrusted)


def toolchain_variables(runtime: Runtime, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables by which version managers find their files once HOME has moved. It blocks."""
    return look_up(runtime, find_toolchain_variables, _relevant(variables), str(runtime.home()))


def _relevant(variables: Mapping[str, str]) -> dict[str, str]:
    """Leave out keys and tokens, since a lookup in another place has its variables on a command line."""
    return matching(variables, ("PATH", *PATH_VARIABLES, *MANAGER_VARIABLES))
