"""The mechanisms that can confine a program, and the trial that chooses one."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio

from sidekicks_bridge.confinement.network import ClosedNetwork
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.standalone.launcher import (
    BUBBLEWRAP,
    DEFERRED,
    LANDLOCK,
    SEATBELT,
    TICKET,
    is_left_out,
)
from sidekicks_bridge.confinement.standalone.system_info import describe_place
from sidekicks_bridge.confinement.standalone_runner import PYTHON_OPTIONS, launcher_code, look_up
from sidekicks_bridge.runtimes.environment import matching
from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.run import CommandLimits, run_for_output
from sidekicks_bridge.runtimes.runtime import ProcessSpec, Runtime

_LOADER_VARIABLES = ("LD_*", "DYLD_*", "GCONV_PATH", "LOCPATH")
_TRIAL_LIMITS = CommandLimits(size=4096, time=20)
_NESTED = "nested"
_TRIAL = f"""
cat allowed ../denied/marker 2>/dev/null
[ -z "$1" ] || ! "$1" --unshare-user --unshare-pid --ro-bind / / true 2>/dev/null || echo {_NESTED}
"""
_WITHOUT = "To run an agent unconfined, set `confine: false` for it in bridge.yaml."
INSTALL_BUBBLEWRAP = (
    "Install bubblewrap (`apt install bubblewrap` or `dnf install bubblewrap`). "
    "On Ubuntu 24.04, also load its AppArmor profile, `bwrap-userns-restrict` from the package apparmor-profiles."
)
_LINUX_FIX = f"{INSTALL_BUBBLEWRAP} In a container, use a host with Linux 5.13 or later and Landlock switched on."
_MACOS_FIX = "Start the bridge outside any other sandbox."


class ConfinementUnavailable(Exception):
    """Programs cannot be confined in this place. The text says why, and names the fix."""


@dataclass(frozen=True, slots=True)
class ConfinementBackend:
    """A mechanism that confines programs in one place."""

    name: str
    python: str
    """The interpreter that runs the launcher there."""
    tool: str = ""
    """The path of `bwrap` or `sandbox-exec`."""
    nests: bool = False
    """Whether an agent's own sandbox works inside."""
    max_abi: int | None = None
    """Use no more of Landlock than this version has, as on an older kernel."""

    def command(
        self,
        base: Runtime,
        policy: Policy,
        argv: Sequence[str],
        cwd: Path,
        variables: Mapping[str, str],
        overrides: Mapping[str, str],
        network: ClosedNetwork | None = None,
    ) -> ProcessSpec:
        """Return what starts a program confined. Only `overrides` can name temporary and XDG folders."""
        is_local = base.place.kind == "local"
        options = {
            "backend": [self.name],
            "tool": [self.tool],
            "abi": [] if self.max_abi is None else [str(self.max_abi)],
            "bridge": [str(os.getpid() if is_local else 0)],
            "keep": list(filter(is_left_out, overrides)),
            **policy.as_strings(),
        }
        given = {**variables, **overrides}
        if network:
            assert self.name == BUBBLEWRAP
            ports = (network.proxy_port, *network.forwarded_ports)
            options |= {"receiver": [network.receiver], "port": [*map(str, ports)]}
            given[TICKET] = network.ticket
        pairs = [word for name, values in options.items() for value in values for word in (name, value)]
        launcher = [self.python, *PYTHON_OPTIONS, launcher_code(is_local=is_local), *pairs, "--", *argv]
        for name in matching(given, _LOADER_VARIABLES):
            given[DEFERRED + name] = given.pop(name)
        return replace(base.command(launcher, cwd, given), reports_signal_as_status=self.name == BUBBLEWRAP)


async def choose_backend(runtime: Runtime) -> ConfinementBackend:
    """Return the first backend that passes a trial in the runtime's place.

    Raises `ConfinementUnavailable` if none does, and `RuntimeUnreachable` if the place cannot be entered.
    """
    if runtime.place.entered_by_command and not runtime.place.as_written:
        raise ConfinementUnavailable(
            f"The agent's own command enters {runtime.place.name}, so the bridge cannot confine it there. "
            f"Write it as a plain `docker exec -i NAME PROGRAM`, or name only the program. {_WITHOUT}"
        )
    try:
        platform, python, bubblewrap, has_home = await runtime.do(look_up, runtime, describe_place, {})
    except OSError as error:
        raise ConfinementUnavailable(
            f"Confinement in {runtime.place.name} needs Python 3.9 or later, and python3 failed there: "
            f"{error.strerror}. Install it. {_WITHOUT}"
        ) from error
    if runtime.place.kind != "local" and not has_home:
        raise ConfinementUnavailable(
            f"Rooms' folders are kept in HOME, and the account in {runtime.place.name} has none that it can write. "
            f"Give it one. {_WITHOUT}"
        )
    if platform == "darwin":
        candidates = [ConfinementBackend(SEATBELT, python, "/usr/bin/sandbox-exec")]
    else:
        candidates = [ConfinementBackend(BUBBLEWRAP, python, bubblewrap), ConfinementBackend(LANDLOCK, python)]
    reasons = []
    for candidate in candidates:
        try:
            return await _try_backend(runtime, candidate)
        except ConfinementUnavailable as failure:
            reasons.append(f"{candidate.name}: {str(failure).rstrip('.')}.")
    fix = _MACOS_FIX if platform == "darwin" else _LINUX_FIX
    raise ConfinementUnavailable(" ".join(["Agents cannot be confined.", *reasons, fix, _WITHOUT]))


async def _try_backend(runtime: Runtime, backend: ConfinementBackend) -> ConfinementBackend:
    """Have a confined shell read two markers, of which only one is granted."""
    if backend.name == BUBBLEWRAP and not backend.tool:
        raise ConfinementUnavailable("bwrap is not on PATH")
    allowed, denied, marker = (secrets.token_hex(16) for _ in range(3))
    nested_tool = backend.tool if backend.name == BUBBLEWRAP else ""
    try:
        folder = await runtime.do(runtime.new_temporary_folder)
        try:
            await runtime.do(_write_markers, runtime, folder, allowed, denied)
            policy = Policy(read=tuple(Path(path) for path in (folder / "granted", nested_tool) if path))
            argv = ["/bin/sh", "-c", _TRIAL, "sh", nested_tool]
            variables = {MARKER: marker, "PATH": f"{os.defpath}:/run/current-system/sw/bin"}
            spec = backend.command(runtime, policy, argv, folder / "granted", variables, {})
            output = await run_for_output(runtime.place, spec, partial(runtime.tree, marker), _TRIAL_LIMITS)
        finally:
            with anyio.CancelScope(shield=True):
                await runtime.do(_delete, runtime, folder)
    except OSError as error:
        raise ConfinementUnavailable(str(error) or "the trial took too long") from error
    printed = output.data.decode(errors="replace")
    if denied in printed:
        raise ConfinementUnavailable("a file that was not granted could be read")
    if allowed not in printed:
        last_line = output.complaint.strip().rpartition("\n")[2]
        raise ConfinementUnavailable(last_line or f"the trial ended with status {output.status}")
    return replace(backend, nests=_NESTED in printed)


def _write_markers(runtime: Runtime, folder: Path, allowed: str, denied: str) -> None:
    with runtime.open(folder) as top:
        for inner, name, text in (("granted", "allowed", allowed), ("denied", "marker", denied)):
            with top.enter(inner, make=True) as made:
                made.create(name, text.encode())


def _delete(runtime: Runtime, folder: Path) -> None:
    with runtime.open(folder.parent) as parent:
        parent.delete_tree(folder.name)
