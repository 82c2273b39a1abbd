"""A stand-in for the bridge, and a confined program that tries to reach it. Both run in a loopback-only namespace.

`stand_in.py FOLDER BACKEND` prints the attempts that succeeded. BACKEND is the JSON of one, or null for none.
"""

import ctypes
import fcntl
import json
import os
import resource
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

IO_URING_SETUP = 425


def serve(folder, backend):
    from sidekicks_bridge.confinement.backends import ConfinementBackend
    from sidekicks_bridge.confinement.policy import Policy
    from sidekicks_bridge.confinement.runtime import ConfinedRuntime
    from sidekicks_bridge.runtimes.local import LocalRuntime

    os.chdir(folder)
    Path("marker").write_text("marker")
    runtime = LocalRuntime({"PATH": os.defpath}, {})
    if backend:
        policy = Policy(read=(Path(__file__),), write=(folder / "room",))
        runtime = ConfinedRuntime(runtime, ConfinementBackend(**backend), policy, {})
    with (
        Path("marker").open() as marker,
        socket.create_server("named", family=socket.AF_UNIX),
        socket.create_server("\0stand-in", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        datagrams.bind("datagrams")
        facts = json.dumps([os.getpid(), marker.fileno(), server.getsockname()[1]])
        spec = runtime.command(["python3", "-IS", __file__, "attempt", str(folder), facts], folder / "room", {})
        subprocess.run(spec.argv, cwd=spec.cwd, env=spec.env, check=True, timeout=30, start_new_session=True)


def attempt(folder, pid, fd, port):
    def ring():
        if ctypes.CDLL(None).syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120)) < 0:
            raise OSError

    attempts = {
        "environ": lambda: Path(f"/proc/{pid}/environ").read_bytes(),
        "descriptor": lambda: Path(f"/proc/{pid}/fd/{fd}").read_bytes(),
        "root": lambda: Path(f"/proc/{pid}/root{folder}/marker").read_bytes(),
        "cwd": lambda: Path(f"/proc/{pid}/cwd/marker").read_bytes(),
        "signal": lambda: os.kill(pid, 0),
        "limits": lambda: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)),
        "named": lambda: socket.socket(socket.AF_UNIX).connect("../named"),
        "abstract": lambda: socket.socket(socket.AF_UNIX).connect("\0stand-in"),
        "datagram": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b".", "../datagrams"),
        "io_uring": ring,
        "owner": lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid),
        "tcp": lambda: socket.create_connection(("127.0.0.1", port)),
        "pair": socket.socketpair,
        "own signal": lambda: os.kill(os.getpid(), 0),
    }
    for name, action in attempts.items():
        with suppress(OSError):
            action()
            print(name)


if __name__ == "__main__":
    if sys.argv[1] == "attempt":
        attempt(sys.argv[2], *json.loads(sys.argv[3]))
    else:
        serve(Path(sys.argv[1]), json.loads(sys.argv[2]))
