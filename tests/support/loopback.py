"""Runs commands in a network namespace that has only loopback, under the caller's own user id.

`python loopback.py COMMAND...` is the half that runs inside.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL = 47, 4


def in_loopback_namespace(argv):
    own_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    return ["/usr/bin/unshare", "--net", *own_user, sys.executable, "-I", "-S", __file__, *map(str, argv)]


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # The capabilities were kept only to raise the interface. bubblewrap refuses to run with them.
    ctypes.CDLL(None).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
    os.execvp(sys.argv[1], sys.argv[1:])
