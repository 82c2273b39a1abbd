"""MCP servers: started beside a session, watched, and started again when they fail."""

import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.errors import first_error
from sidekicks_bridge.persona.agent.link import Json
from sidekicks_bridge.persona.agent.processes import FAMILY, end_family
from sidekicks_bridge.persona.agent.shared import Shared
from sidekicks_bridge.persona.parts.integration import Integration

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

# A launcher such as npx may download the server first.
_START_TIMEOUT = 90
_PROBE_TIMEOUT = 10
_MAX_PAGES = 20


@dataclass(frozen=True, slots=True)
class Spec:
    """Sessions with equal specs share a server. Scopes never do, since a server may remember things."""

    name: str
    cwd: Path
    scope: str
    transport: str
    target: str
    """A command or an address."""
    args: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Its environment, or its headers."""
    interval: float = 60
    threshold: int = 3


def of_integration(name: str, integration: Integration, shared: Shared, cwd: Path, scope: str) -> Spec:
    """`$NAME` stands for one of the server's own variables. Without headers, its only secret is a bearer token."""
    transport, health = integration.transport, integration.health_check
    env = variables = shared.environment(item.name for item in integration.required_env)
    written = transport.command if transport.type == "stdio" else transport.url or transport.command
    if transport.type != "stdio" and integration.headers:
        variables = {header.name: Template(header.value).safe_substitute(env) for header in integration.headers}
    elif transport.type != "stdio":
        secrets = [item.name for item in integration.required_env if item.is_secret and item.name not in written]
        variables = {"Authorization": f"Bearer {shared.setup.environ[secrets[0]]}"} if len(secrets) == 1 else {}
    target, *args = (Template(word).safe_substitute(env) for word in (written, *transport.args))
    limits = health.interval_secs, health.unhealthy_threshold
    return Spec(name, cwd, scope, transport.type, target, tuple(args), tuple(variables.items()), *limits)


def of_client(server: Mapping[str, Any], shared: Shared, cwd: Path, scope: str) -> Spec:
    given = {item["name"]: item["value"] for item in server.get("env") or server.get("headers") or ()}
    if "command" not in server:
        return Spec(server["name"], cwd, scope, server["type"], server["url"], variables=tuple(given.items()))
    env = tuple((shared.environment(()) | given).items())
    return Spec(server["name"], cwd, scope, "stdio", server["command"], tuple(server.get("args", ())), env)


class Server:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.tools: list[Tool] = []
        self.client: Client | None = None
        self.problem = ""
        self.tried = anyio.Event()
        self.life = anyio.CancelScope()
        self._suspect = anyio.Event()

    async def run(self) -> None:
        """It is started again at once if it had been running, and else after its interval."""
        with self.life:
            while True:
                try:
                    await self._serve()
                except Exception as error:  # The SDK passes on whatever its transports raise.
                    cause = first_error(error)
                    self.problem = str(cause) or type(cause).__name__
                was_running, self.client, self.tools = self.client is not None, None, []
                print(f"The MCP server {self.spec.name} is not running.", file=sys.stderr)
                self.tried.set()
                await anyio.sleep(min(1, self.spec.interval) if was_running else self.spec.interval)
        self.tried.set()

    async def call(self, tool: str, arguments: Json) -> Any:
        if not self.client:
            raise ConnectionError(self.problem)
        try:
            return await self.client.call_tool(tool, arguments, read_timeout_seconds=300)
        except Exception:
            self._suspect.set()
            raise

    async def _serve(self) -> None:
        await anyio.to_thread.run_sync(import_module, "mcp")  # It is slow, and other sessions go on meanwhile.
        with anyio.fail_after(_START_TIMEOUT) as starting:
            async with AsyncExitStack() as stack:
                client = await _connect(self.spec, stack)
                self.tools = await _tools(client)
                self.client, self.problem, starting.deadline = client, "", float("inf")
                self.tried.set()
                await self._watch(client)
                self.tools, self.problem = [], f"it failed {self.spec.threshold} health checks in a row"

    async def _watch(self, client: "Client") -> None:
        """After a call that failed, the checks do not wait for their interval."""
        failures = 0
        while failures < self.spec.threshold:
            with anyio.move_on_after(self.spec.interval):
                await self._suspect.wait()
            try:
                with anyio.fail_after(_PROBE_TIMEOUT):
                    self.tools = await _tools(client)
                failures, self._suspect = 0, anyio.Event()
            except Exception:
                failures += 1
        self._suspect = anyio.Event()


class Servers:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._running: dict[Spec, Server] = {}
        self._users: Counter[Spec] = Counter()

    def take(self, spec: Spec) -> Server:
        if spec not in self._running:
            self._running[spec] = Server(spec)
            self._tasks.start_soon(self._running[spec].run)
        self._users[spec] += 1
        return self._running[spec]

    def release(self, server: Server) -> None:
        self._users[server.spec] -= 1
        if not self._users[server.spec]:
            del self._users[server.spec]
            self._running.pop(server.spec).life.cancel()


async def _connect(spec: Spec, stack: AsyncExitStack) -> "Client":
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.sse import sse_client
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    variables = dict(spec.variables)
    if spec.transport == "stdio":
        # The SDK leaves the children of a server that exits by itself.
        stack.push_async_callback(end_family, variables.setdefault(FAMILY, uuid4().hex))
        launch = StdioServerParameters(command=spec.target, args=list(spec.args), env=variables, cwd=spec.cwd)
        transport = stdio_client(launch, errlog=sys.stderr)
    elif spec.transport == "sse":
        transport = sse_client(spec.target, headers=variables)
    else:
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=variables, timeout=300))
        transport = streamable_http_client(spec.target, http_client=http)
    return await stack.enter_async_context(Client(transport, cache=None))


async def _tools(client: "Client") -> "list[Tool]":
    tools, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools
