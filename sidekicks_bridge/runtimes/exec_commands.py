"""The command line that leads into each kind of place.

All of them start `sh`, which reads one line from stdin and runs it. The folder, the variables, the program and its
arguments are in that line, so no value is on a command line and no other shell gets to read an argument.
"""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from sidekicks_bridge.config.location import ENGINES, LAUNCHERS, AgentLocation
from sidekicks_bridge.runtimes.environment import BASE, OF_THE_MACHINE, matching
from sidekicks_bridge.runtimes.runtime import CLOSING, OPENING

_READ_A_LINE = 'IFS= read -r _line && eval "$_line"'
# It must not ask for anything, lend the agent the bridge's keys or ports, or carry other agents' connections.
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
    """For `docker`, `ssh` and the like. They hand none of it on."""
    return matching(offered, _OF_TOOLS[place.kind])


def exec_command(place: AgentLocation, path: str | None) -> list[str]:
    shell, user = ["sh", "-c", _READ_A_LINE], ["-u", place.user] if place.user else []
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
            flags = [word for flag in (("-n", place.namespace), ("-c", place.container)) if flag[1] for word in flag]
            return ["kubectl", "exec", "-i", "-q", *flags, place.name, "--", *shell]
    runuser = shutil.which("runuser", path="/usr/sbin:/sbin") if os.geteuid() == 0 else None
    return [*([runuser] if runuser else ["sudo", "-n", "-H"]), "-u", place.name, "--", "/bin/sh", *shell[1:]]


def preamble(script: str, before: str = ":") -> bytes:
    """The line for a script made with `quote`. If `before` fails, the script does not run."""
    opening, closing = (mark.decode().replace("\n", r"\n") for mark in (OPENING, CLOSING))
    newline = "_nl=$(printf '\\n.'); _nl=${_nl%.}"
    report = f"_status=$?; printf '{closing}' $_status; exit $_status"
    return os.fsencode(f"{newline}; {{ {before}; }} || exit; printf '{opening}'; ({script}); {report}\n")


def exporting(variables: Mapping[str, str]) -> str:
    return "export " + " ".join(quote(f"{name}={value}") for name, value in variables.items()) if variables else ":"


def quote(word: str | PurePath) -> str:
    """As one word, on one line."""
    if "\0" in str(word):
        raise ValueError("embedded null byte")
    return shlex.quote(str(word)).replace("\n", "'\"$_nl\"'")


def forwarded(variables: Iterable[str]) -> list[str]:
    """Flags by which a launcher takes these from its own environment. Those that it needs itself stay outside."""
    names = dict.fromkeys(variables, "")
    its_own = matching(names, ("PATH", "HOME", "SSH_AUTH_SOCK", *_OF_ENGINES))
    return [word for name in names if name not in its_own for word in ("-e", name)]


def with_flags(argv: Sequence[str], flags: Sequence[str]) -> list[str]:
    """A `docker`, `podman` or `sbx` line gets them after its verb. Any other stays as it is."""
    verbs = (at for at, word in enumerate(argv) if word in ("exec", "run"))
    at = next(verbs, None) if PurePath(argv[0]).name in LAUNCHERS else None
    return [*argv] if at is None else [*argv[: at + 1], *flags, *argv[at + 1 :]]
