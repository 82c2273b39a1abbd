"""Runs a command in a network namespace that has only loopback.

`python -m tests.interop.namespace COMMAND...` is the half that runs inside.
"""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

import psutil

SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_CLEAR_ALL = 4


def confined(command):
    unshare = shutil.which("unshare")
    if not unshare:
        raise SystemExit("Real agents run only in a network namespace, which needs Linux and `unshare`.")
    # The user keeps their own uid, and has capabilities only until loopback is up.
    prefix = [unshare, "--net"] if os.geteuid() == 0 else [unshare, "--net", "--map-current-user", "--keep-caps"]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True, timeout=30)
    if trial.returncode:
        raise SystemExit(f"Real agents run only in a network namespace, and none can be made: {trial.stderr.strip()}")
    return [*prefix, sys.executable, "-m", "tests.interop.namespace", *command]


def only_loopback():
    return [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"]


def raise_loopback():
    # What `ip link set lo up` does, for machines without iproute2.
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def drop_capabilities():
    """An ordinary user's next program then starts with none."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "The namespace's capabilities could not be dropped")


if __name__ == "__main__":
    raise_loopback()
    drop_capabilities()
    os.execv(sys.argv[1], sys.argv[1:])
