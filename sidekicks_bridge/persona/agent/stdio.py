"""Runs the agent as a process, on its standard streams."""

import asyncio
import gc
import os
import signal
import sqlite3
import sys

import anyio

from sidekicks_bridge.persona.agent.acp_server import serving
from sidekicks_bridge.persona.agent.context import PersonaContext
from sidekicks_bridge.persona.setup import PersonaSetup


def serve_stdio(setup: PersonaSetup) -> None:
    hide_sdk_variables()
    try:
        context = PersonaContext(setup)
    except (OSError, sqlite3.Error) as error:
        raise ValueError(f"Sessions and memory cannot be kept: {error}. Give another --state-dir") from None
    anyio.run(_serve, context)


def hide_sdk_variables() -> None:
    """Remove the variables from which the SDKs would add keys, headers and addresses, whatever the endpoint."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "PYDANTIC_AI_"))]:
        del os.environ[name]


async def _serve(context: PersonaContext) -> None:
    reader, writer = await _streams()
    async with anyio.create_task_group() as tasks:
        with anyio.CancelScope() as listening:
            tasks.start_soon(_until_signal, listening)
            async with serving(context, reader, writer) as connection:
                gc.freeze()
                gc.enable()
                await connection.main_loop()
        tasks.cancel_scope.cancel()


async def _until_signal(scope: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async for _ in signals:
            scope.cancel()


async def _streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Return the protocol's streams. From here on, whatever a library prints goes to stderr."""
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), out
    )
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)
