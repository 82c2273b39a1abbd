"""A socket in the state folder, on which the bridge tells its own account what it is doing."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_NAME = "status.sock"
_MAX_ADDRESS_LENGTH = 100
"""Systems limit a socket's address to 104 or 108 bytes."""


@contextmanager
def listening(state_dir: Path) -> Iterator[socket.socket]:
    """Listen on the socket. The caller holds the state's lock, so a socket that is already there is a dead one."""
    path = state_dir / _NAME
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        with _address(state_dir) as address:
            server.bind(address)
        try:
            path.chmod(0o600)  # Nobody can connect before `listen`.
            server.listen()
            yield server
        finally:
            path.unlink(missing_ok=True)


def ask(state_dir: Path, timeout: float) -> bytes:
    """Return the running bridge's snapshot, as JSON."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(timeout)
        with _address(state_dir) as address:
            client.connect(address)
        with client.makefile("rb") as answer:
            return answer.read()


@contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """Yield the socket's address. A path that is too long for one is reached through a temporary link."""
    if len(bytes(state_dir / _NAME)) <= _MAX_ADDRESS_LENGTH:
        yield str(state_dir / _NAME)
        return
    with TemporaryDirectory() as shallow:
        Path(shallow, "s").symlink_to(state_dir.absolute())
        yield str(Path(shallow, "s", _NAME))
