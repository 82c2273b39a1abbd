"""Starts a session's MCP servers, checks their health, and restarts those that fail.

It uses the MCP SDK directly. pydantic-ai's `MCPToolset` has no health checks or restarts, and needs fastmcp, whose
import reads a `.env` file in the current folder, which is the workspace.
"""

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
from sidekicks_bridge.persona.agent.context import PersonaContext
from sidekicks_bridge.persona.agent.processes import FAMILY, end_family
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.parts.integration import Integration

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

# A launcher such as npx may download the server first.
_START_TIMEOUT = 90
_PROBE_TIMEOUT = 10
_MAX_PAGES = 20


@dataclass(frozen=True, slots=True)
class McpServerSpec:
    """How to start or reach an MCP server.

    Sessions with equal specs share a server. Different scopes never do, since a server may remember things.
    """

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


def spec_of_integration(
    name: str, integration: Integration, context: PersonaContext, cwd: Path, scope: str
) -> McpServerSpec:
    """Return an integration's spec, with each `$NAME` replaced by one of the server's own variables.

    A remote server without `headers` gets its only secret as a bearer token.
    """
    transport = integration.transport
    health = integration.health_check
    env = variables = context.environment(item.name for item in integration.required_env)
    written = transport.command if transport.type == "stdio" else transport.url or transport.command
    if transport.type != "stdio" and integration.headers:
        variables = {header.name: Template(header.value).safe_substitute(env) for header in integration.headers}
    elif transport.type != "stdio":
        secrets = [item.name for item in integration.required_env if item.is_secret and item.name not in written]
        variables = {"Authorization": f"Bearer {context.setup.environ[secrets[0]]}"} if len(secrets) == 1 else {}
    target, *args = (Template(word).safe_substitute(env) for word in (written, *transport.args))
    limits = health.interval_secs, health.unhealthy_threshold
    return McpServerSpec(name, cwd, scope, transport.type, target, tuple(args), tuple(variables.items()), *limits)


def spec_of_client_server(server: Mapping[str, Any], context: PersonaContext, cwd: Path, scope: str) -> McpServerSpec:
    given = {item["name"]: item["value"] for item in server.get("env") or server.get("headers") or ()}
    if "command" not in server:
        return McpServerSpec(server["name"], cwd, scope, server["type"], server["url"], variables=tuple(given.items()))
    env = tuple((context.environment(()) | given).items())
    return McpServerSpec(server["name"], cwd, scope, "stdio", server["command"], tuple(server.get("args", ())), env)


class McpConnection:
    """A connection to one MCP server, which is restarted when it fails."""

    def __init__(self, spec: McpServerSpec) -> None:
        self.spec = spec
        self.tools: list[Tool] = []
        self.client: Client | None = None
        self.problem = ""
        self.first_attempt_done = anyio.Event()
        self.cancel_scope = anyio.CancelScope()
        self._call_failed = anyio.Event()

    async def run(self) -> None:
        """Keep the server running. Restart it within a second if it had been up, else after its interval."""
        with self.cancel_scope:
            while True:
                try:
                    await self._serve()
                except Exception as error:  # The SDK passes on whatever its transports raise.
                    cause = first_error(error)
                    self.problem = str(cause) or type(cause).__name__
                was_running = self.client is not None
                self.client = None
                self.tools = []
                print(f"The MCP server {self.spec.name} is not running.", file=sys.stderr)
                self.first_attempt_done.set()
                await anyio.sleep(min(1, self.spec.interval) if was_running else self.spec.interval)
        self.first_attempt_done.set()

    async def call(self, tool: str, arguments: Json) -> Any:
        if not self.client:
            raise ConnectionError(self.problem)
        try:
            return await self.client.call_tool(tool, arguments, read_timeout_seconds=300)
        except Exception:
            self._call_failed.set()
            raise

    async def _serve(self) -> None:
        await anyio.to_thread.run_sync(import_module, "mcp")  # It is slow, and other sessions go on meanwhile.
        with anyio.fail_after(_START_TIMEOUT) as starting:
            async with AsyncExitStack() as stack:
                client = await _connect(self.spec, stack)
                self.tools = await _list_tools(client)
                self.client = client
                self.problem = ""
                starting.deadline = float("inf")
                self.first_attempt_done.set()
                await self._run_health_checks(client)
                self.tools = []
                self.problem = f"it failed {self.spec.threshold} health checks in a row"

    async def _run_health_checks(self, client: "Client") -> None:
        """List the tools at each interval, or at once after a failed call. Return after too many failures in a row."""
        failures = 0
        while failures < self.spec.threshold:
            with anyio.move_on_after(self.spec.interval):
                await self._call_failed.wait()
            try:
                with anyio.fail_after(_PROBE_TIMEOUT):
                    self.tools = await _list_tools(client)
                failures = 0
                self._call_failed = anyio.Event()
            except Exception:
                failures += 1
        self._call_failed = anyio.Event()


class McpConnectionPool:
    """Shares MCP connections between sessions, and closes each when its last session releases it."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._running: dict[McpServerSpec, McpConnection] = {}
        self._users: Counter[McpServerSpec] = Counter()

    def acquire(self, spec: McpServerSpec) -> McpConnection:
        if spec not in self._running:
            self._running[spec] = McpConnection(spec)
            self._tasks.start_soon(self._running[spec].run)
        self._users[spec] += 1
        return self._running[spec]

    def release(self, server: McpConnection) -> None:
        self._users[server.spec] -= 1
        if not self._users[server.spec]:
            del self._users[server.spec]
            self._running.pop(server.spec).cancel_scope.cancel()


async def _connect(spec: McpServerSpec, stack: AsyncExitStack) -> "Client":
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


async def _list_tools(client: "Client") -> "list[Tool]":
    tools = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        cursor = page.next_cursor
        if not cursor:
            break
    return tools
