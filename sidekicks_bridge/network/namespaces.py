"""Takes the listening sockets of closed networks from their launchers, and serves them for as long as they last."""

import os
import resource
import secrets
import socket
from collections.abc import Hashable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial

import anyio
import structlog
from anyio.abc import SocketAttribute, SocketListener, SocketStream, TaskGroup

from sidekicks_bridge.confinement.network import ClosedNetwork
from sidekicks_bridge.network.peers import folder_of_peer
from sidekicks_bridge.network.proxy import HostProxy

PROXY_PORT = 61080
"""Above the ports that the kernel hands out, so that no test of the agent's is given it."""
MOST_CONNECTIONS = 128
"""For one command and all that it starts. Further ones wait."""
_MOST_DESCRIPTORS = 253
"""In one message."""
_DESCRIPTOR_LIMIT = 32_768

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Namespace:
    proxy: HostProxy
    first_process: int
    slots: anyio.Semaphore


class NamespaceServer:
    """Serves the proxy on the sockets that launchers pass out of closed networks. A token names each one's room."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._receiver = ""
        self._tickets: dict[Hashable, str] = {}
        self._proxies: dict[str, HostProxy] = {}

    def network_for(self, owner: Hashable, proxy: HostProxy) -> ClosedNetwork:
        """From now on, the commands that this owner starts get this proxy."""
        self._receiver = self._receiver or self._start_receiving()
        ticket = self._tickets.setdefault(owner, secrets.token_hex(16))
        self._proxies[ticket] = proxy
        forwarded = sorted(proxy.access.forwarded_ports().keys() - {PROXY_PORT})
        return ClosedNetwork(self._receiver, ticket, PROXY_PORT, tuple(forwarded))

    def _start_receiving(self) -> str:
        """An abstract socket can also be reached from another account, and never from a closed network."""
        _allow_more_descriptors()
        name = f"sidekicks-{secrets.token_hex(16)}"
        receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        receiver.setblocking(False)
        receiver.bind(f"\0{name}")
        self._tasks.start_soon(self._receive, receiver)
        return name

    async def _receive(self, receiver: socket.socket) -> None:
        structlog.contextvars.clear_contextvars()  # It outlives the turn that started it.
        with receiver:
            while True:
                await anyio.wait_readable(receiver)
                with suppress(BlockingIOError):
                    message, fds, *_ = socket.recv_fds(receiver, 100, _MOST_DESCRIPTORS)
                    self._adopt(message.decode("latin-1"), fds)

    def _adopt(self, message: str, fds: list[int]) -> None:
        ticket, _, pid = message.partition(" ")
        if ticket in self._proxies and fds:
            namespace = _Namespace(self._proxies[ticket], int(pid), anyio.Semaphore(MOST_CONNECTIONS))
            self._tasks.start_soon(_serve, namespace, fds[0], fds[1:])
            return
        for fd in fds:
            os.close(fd)


def _allow_more_descriptors() -> None:
    """With the usual limit of 1,024, a few busy rooms' connections would leave the bridge none."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTOR_LIMIT)), hard))


async def _serve(namespace: _Namespace, ended: int, listening: list[int]) -> None:
    """`ended` is a pipe that closes with the namespace's last process."""
    async with AsyncExitStack() as stack:
        stack.callback(os.close, ended)
        listeners = [await stack.enter_async_context(await SocketListener.from_socket(fd)) for fd in listening]
        async with anyio.create_task_group() as connections:
            for listener in listeners:
                connections.start_soon(_accept, namespace, listener, connections)
            await anyio.wait_readable(ended)
            connections.cancel_scope.cancel()


async def _accept(namespace: _Namespace, listener: SocketListener, connections: TaskGroup) -> None:
    port = listener.extra(SocketAttribute.local_port)
    while True:
        try:
            client = await listener.accept()
        except OSError as error:  # The bridge may be out of descriptors.
            log.warning("the proxy cannot take a connection", reason=str(error))
            await anyio.sleep(1)
            continue
        try:
            await namespace.slots.acquire()
        except BaseException:
            await anyio.aclose_forcefully(client)
            raise
        connections.start_soon(_serve_connection, namespace, client, port)


async def _serve_connection(namespace: _Namespace, client: SocketStream, port: int) -> None:
    try:
        async with client:
            if port != PROXY_PORT:
                await namespace.proxy.forward(client, port)
            elif peer_port := client.extra(SocketAttribute.remote_port, None):  # Else it has hung up already.
                find_folder = partial(folder_of_peer, namespace.first_process, peer_port, port)
                await namespace.proxy.serve(client, find_folder)
    except Exception:  # It would end the bridge.
        log.exception("a connection through the proxy has failed")
    finally:
        namespace.slots.release()
