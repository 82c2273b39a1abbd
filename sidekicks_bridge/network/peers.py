"""Finds the working folder of the program at the other end of a connection."""

from contextlib import suppress
from pathlib import Path

import psutil

_LOCAL_ADDRESS, _REMOTE_ADDRESS, _INODE = 1, 2, 9


def folder_of_peer(first_process: int, peer_port: int, own_port: int) -> Path | None:
    """`first_process` is the ancestor of all in that network namespace. It blocks.

    Return None if the program has ended, or belongs to another account.
    """
    with suppress(OSError, psutil.Error):
        sockets = _sockets(first_process, peer_port, own_port)
        for process in psutil.Process(first_process).children(recursive=True):
            with suppress(OSError, psutil.Error):
                if not sockets.isdisjoint(map(_target, Path(f"/proc/{process.pid}/fd").iterdir())):
                    return Path(process.cwd())
    return None


def _sockets(pid: int, local_port: int, remote_port: int) -> set[str]:
    """Return the TCP sockets between these ports, as their descriptors' links name them."""
    rows = (line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*") for line in table.read_text().splitlines())
    return {
        f"socket:[{row[_INODE]}]"
        for row in rows
        if row[_LOCAL_ADDRESS].endswith(f":{local_port:04X}") and row[_REMOTE_ADDRESS].endswith(f":{remote_port:04X}")
    }


def _target(link: Path) -> str:
    with suppress(OSError):  # It may just have been closed.
        return str(link.readlink())
    return ""
