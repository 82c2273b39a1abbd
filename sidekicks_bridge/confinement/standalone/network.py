"""Closes a program's network under bubblewrap, and hands the bridge the only sockets that listen in it."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket  # `socket` takes milliseconds to import.
import fcntl
import os
import struct
import sys

from .kernel import call
from .rules import PROTECTED, READ, PathRules
from .seccomp import SeccompFilter

_GET_OWNER = 0xB701
_BACKLOG = 512
_PATH_COLUMN = 7


def close_network(receiver: str, ticket: str, ports: list[int]) -> list[str]:
    """Return bubblewrap's options. It then holds the program back until a helper has opened the ports inside.

    `receiver` is the name of the bridge's abstract socket. The helper joins the namespace from outside, so that no
    process or descriptor of it is ever within the program's reach.
    """
    info, info_writer = os.pipe()
    blocker, unblock = os.pipe()
    ended, alive = os.pipe()
    if os.fork() == 0:
        try:
            for fd in (0, 1, info_writer, blocker, alive):
                os.close(fd)
            _help(info, ended, receiver, ticket, ports)
        finally:
            os._exit(0)  # That closes `unblock`.
    for fd in (info, unblock, ended):
        os.close(fd)
    for fd in (info_writer, blocker, alive):
        os.set_inheritable(fd, True)
    seccomp = SeccompFilter()
    seccomp.refuse_virtual_machine_sockets()
    seccomp.install()
    return ["--unshare-net", "--info-fd", str(info_writer), "--block-fd", str(blocker), "--sync-fd", str(alive)]


def sockets_in_read_only_folders(rules: PathRules) -> list[str]:
    """Return the named sockets that programs outside listen on there. A read-only mount does not stop `connect`."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, _PATH_COLUMN) for line in table]
    names = {os.fsdecode(row[_PATH_COLUMN]) for row in rows if len(row) > _PATH_COLUMN}
    paths = {os.path.realpath(name) for name in names if name.startswith("/")}
    return [path for path in paths if rules.access(path) in (READ, PROTECTED) and path not in rules.rules]


def _help(info: int, ended: int, receiver: str, ticket: str, ports: list[int]) -> None:
    pid = _first_process(info)
    if not pid:  # bubblewrap has failed, and said why.
        return
    try:
        to_bridge = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        to_bridge.connect(f"\0{receiver}")
        network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        call("setns", fcntl.ioctl(network, _GET_OWNER), 0)
        call("setns", network, 0)
        listeners = [_listen(port) for port in ports]
        fds = [ended, *(listener.fileno() for listener in listeners)]
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(fds)}i", *fds))
        to_bridge.sendmsg([f"{ticket} {pid}".encode()], [rights])
    except OSError as error:
        print(f"The bridge's proxy cannot be set up: {error.strerror}", file=sys.stderr, flush=True)
        os.kill(pid, _signal.SIGKILL)


def _first_process(info: int) -> int:
    """Return the `child-pid` of the JSON that bubblewrap writes, or 0 if it writes none."""
    text = b""
    while b"}" not in text:
        more = os.read(info, 4096)
        if not more:
            return 0
        text += more
    return int(text.partition(b'"child-pid":')[2].split()[0].rstrip(b","))


def _listen(port: int) -> _socket.socket:
    listener = _socket.socket()
    listener.bind(("", port))  # Loopback is the only interface there, and it may not have its address yet.
    listener.listen(_BACKLOG)
    return listener
