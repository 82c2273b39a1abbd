"""Proves that a backend closes the network, before any agent relies on that."""

import socket
from pathlib import Path

import anyio

from sidekicks_bridge.confinement.backends import INSTALL_BUBBLEWRAP, ConfinementBackend, ConfinementUnavailable
from sidekicks_bridge.confinement.installation import installation_policy
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.confinement.standalone.launcher import BUBBLEWRAP, SEATBELT
from sidekicks_bridge.confinement.standalone_runner import PYTHON_OPTIONS
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.network.access import HostAccess, RoomHosts
from sidekicks_bridge.network.gate import RefusingGate
from sidekicks_bridge.network.namespaces import PROXY_PORT, NamespaceServer
from sidekicks_bridge.network.outbound import OutboundSettings
from sidekicks_bridge.network.proxy import HostProxy
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.runtimes.runtime import Runtime

_LIMITS = CommandLimits(size=4096, time=20)
_PROBE = """\
import _socket, sys
marker, proxy = (("127.0.0.1", int(port)) for port in sys.argv[1:])
print("reached" if _socket.socket().connect_ex(marker) == 0 else "closed", flush=True)
client = _socket.socket()
client.connect(proxy)
client.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\\r\\n\\r\\n" % marker[1])
print(client.recv(100).split()[1].decode())
"""
_WITHOUT = "To have the agent ask instead, set `autonomy: ask` for it in bridge.yaml."


class NetworkNotClosed(ConfinementUnavailable):
    """Programs can be confined in this place, but their network cannot be closed. The text names the fix."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} {_WITHOUT}")
        self.problem = problem


async def prove_network_closes(base: Runtime, backend: ConfinementBackend) -> None:
    """Raise `NetworkNotClosed` unless the backend passes `prove_closed`."""
    if backend.name != BUBBLEWRAP:
        fix = "Run the bridge on Linux." if backend.name == SEATBELT else INSTALL_BUBBLEWRAP
        raise NetworkNotClosed(f"{backend.name} cannot close the network: only bubblewrap can. {fix}")
    proxy = HostProxy(HostAccess(RoomHosts("", "", Path("/")), list, RefusingGate()), OutboundSettings())
    with ungrouped(Exception):
        async with anyio.create_task_group() as tasks:
            network = NamespaceServer(tasks).network_for("trial", proxy)
            await prove_closed(ConfinedRuntime(base, backend, Policy(), {}, network))
            tasks.cancel_scope.cancel()


async def prove_closed(runtime: ConfinedRuntime) -> None:
    """Have a program in this runtime try a marker port on the bridge's loopback: directly, and through the proxy.

    Raises `NetworkNotClosed` unless the first fails, and the proxy refuses the second.
    """
    try:
        printed, complaint = await _probe(runtime)
    except OSError as error:
        printed, complaint = [], str(error) or "the trial took too long"
    if printed != ["closed", "403"]:
        reason = "a port outside could be reached" if "reached" in printed else complaint.strip().rpartition("\n")[2]
        problem = f"bubblewrap does not close the network: {reason.rstrip('.') or 'the proxy gave no refusal'}."
        raise NetworkNotClosed(f"{problem} See that this account may create network namespaces.")


async def _probe(runtime: ConfinedRuntime) -> tuple[list[str], str]:
    base, backend = runtime.base, runtime.backend
    policy = runtime.policy | await base.do_long(installation_policy, base, [[backend.python]], {})
    with_python = ConfinedRuntime(base, backend, policy, {}, runtime.network)
    with socket.create_server(("127.0.0.1", 0)) as marker:
        argv = [backend.python, *PYTHON_OPTIONS, _PROBE, str(marker.getsockname()[1]), str(PROXY_PORT)]
        output = await run(with_python, argv, Path("/"), {}, _LIMITS)
    return output.data.decode(errors="replace").split(), output.complaint
