"""The command line that leads into each kind of place.

All of them start `sh`, which reads one line from stdin and runs it. The folder, the variables, the program and its
arguments are in that line, so no value is on a command line and no other shell gets to read an argument.
"""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from sidekicks_bridge.config.engine_command import read_engine_command
from sidekicks_bridge.config.location import ENGINES, AgentLocation
from sidekicks_bridge.runtimes.environment import BASE, OF_THE_MACHINE, matching
from sidekicks_bridge.runtimes.runtime import CLOSING, OPENING

_READ_A_LINE = 'IFS= read -r _line && eval "$_line"'
# ssh must not ask for anything, lend the agent the bridge's keys or ports, or carry other agents' connections.
_SSH = (
    *("-T", "-a", "-x", "-oBatchMode=yes", "-oControlMaster=no", "-oClearAllForwardings=yes", "-oRemoteCommand=none"),
    *("-oConnectTimeout=10", "-oServerAliveInterval=15"),
)
_OF_ENGINES = ("DOCKER_*", "CONTAINER_*", "CONTAINERS_*", "PODMAN_*", "SBX_*", "DBUS_SESSION_BUS_ADDRESS")
_OF_TOOLS = {
    "container": (*BASE, *_OF_ENGINES, "SSH_AUTH_SOCK"),
    "sbx": (*BASE, *_OF_ENGINES),
    "ssh": (*BASE, "SSH_AUTH_SOCK", "KRB5*"),
    "kubernetes": (*BASE, "KUBE*", "AWS_*", "AZURE_*", "CLOUDSDK_*", "GOOGLE_APPLICATION_CREDENTIALS"),
    "account": OF_THE_MACHINE,
}


def tool_environment(place: AgentLocation, offered: Mapping[str, str]) -> dict[str, str]:
    """Return the variables for `docker`, `ssh` and the like, which pass none of them on."""
    return matching(offered, _OF_TOOLS[place.kind])


def exec_command(place: AgentLocation, path: str | None) -> list[str]:
    """Return the command line that starts `sh` in a place. `path` is where to look for an engine."""
    shell = ["sh", "-c", _READ_A_LINE]
    user = _option("-u", place.user)
    match place.kind:
        case _ if place.as_written:
            return [*place.as_written, *shell]
        case "container":
            engine = place.engine or next((name for name in ENGINES if shutil.which(name, path=path)), ENGINES[0])
            return [engine, "exec", "-i", *user, place.name, *shell]
        case "sbx":
            return ["sbx", "exec", "-i", *user, place.name, *shell]
        case "ssh":
            return ["ssh", *_SSH, "--", place.name, shlex.join(["exec", *shell])]
        case "kubernetes":
            flags = [*_option("-n", place.namespace), *_option("-c", place.container)]
            return ["kubectl", "exec", "-i", "-q", *flags, place.name, "--", *shell]
    runuser = shutil.which("runuser", path="/usr/sbin:/sbin") if os.geteuid() == 0 else None
    switch_user = [runuser] if runuser else ["sudo", "-n", "-H"]
    return [*switch_user, "-u", place.name, "--", "/bin/sh", *shell[1:]]


def _option(name: str, value: str) -> list[str]:
    return [name, value] if value else []


def preamble(script: str, before: str = ":") -> bytes:
    """Return the line that makes that `sh` run a script, unless `before` fails. Quote their words with `quote`."""
    opening, closing = (mark.decode().replace("\n", r"\n") for mark in (OPENING, CLOSING))
    newline = "_nl=$(printf '\\n.'); _nl=${_nl%.}"
    report = f"_status=$?; printf '{closing}' $_status; exit $_status"
    return os.fsencode(f"{newline}; {{ {before}; }} || exit; printf '{opening}'; ({script}); {report}\n")


def export_command(variables: Mapping[str, str]) -> str:
    if not variables:
        return ":"
    return "export " + " ".join(quote(f"{name}={value}") for name, value in variables.items())


def quote(word: str | PurePath) -> str:
    """Quote a word for the shell. Line breaks are written as a variable, so that the script stays on one line."""
    if "\0" in str(word):
        raise ValueError("embedded null byte")
    return shlex.quote(str(word)).replace("\n", "'\"$_nl\"'")


def forwarded_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that go into the container. Those that the operator's launcher needs itself stay outside."""
    its_own = matching(variables, ("PATH", "HOME", "SSH_AUTH_SOCK", *_OF_ENGINES))
    return {name: value for name, value in variables.items() if name not in its_own}


def with_flags(argv: Sequence[str], container: str, flags: Sequence[str]) -> list[str]:
    """Insert flags after the verb of a `docker`, `podman` or `sbx` line. Any other line stays as it is."""
    line = read_engine_command(argv, container)
    if not line:
        return [*argv]
    return [*argv[: line.flags_at], *flags, *argv[line.flags_at :]]
