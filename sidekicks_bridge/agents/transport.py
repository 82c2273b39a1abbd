"""Newline-delimited JSON over an agent's pipes, as the SDK's `Transport`."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.chat.markdown import well_formed

MAX_LINE = 64 * 1024 * 1024
_AT_A_TIME = 16
"""Lines read before yielding to other tasks. Another thread's turn yields dozens of times, and waits at each."""
_JSON = json.JSONDecoder(strict=False)
_OPENING = re.compile(r'\{ ?"(?:jsonrpc|id|method|params|result|error)"')
_MAX_STARTS = 8
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class PipeTransport:
    """Hands session updates over as it reads them. The SDK would start a task for each, which loses their order."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, on_update: Callable[[Json], None]
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._on_update = on_update
        self._lines = 0
        self.overflowed = False

    async def send(self, message: Json) -> None:
        self._writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        try:
            await self._writer.drain()
        except ConnectionError:
            if "method" in message:  # Nobody waits for an answer to an agent that has died.
                raise

    async def receive(self) -> Json | None:
        await asyncio.sleep(0)  # Lets the SDK begin on the last message before any later update is handed over.
        while line := await self._line():
            self._lines += 1
            if not self._lines % _AT_A_TIME:
                await asyncio.sleep(0)
            match message := _decode(line):
                case {"method": "session/update", "params": dict(params)}:
                    self._on_update(params)
                case {"id": request, "error": dict(error)}:  # Beside it, a null result would hide it from the SDK.
                    return {"id": request, "error": error}
                case {"method": str()} | {"id": _, "result": _}:
                    return message
                case {"id": request, "error": error}:
                    return {"id": request, "error": {"message": str(error)}}
        return None

    async def close(self) -> None:
        self._writer.close()

    async def _line(self) -> bytes:
        """Read a line of any length. The reader's buffer is kept small, so that a flood waits in the agent."""
        parts, size = [], 0
        while size <= MAX_LINE:
            try:
                end = await self._reader.readuntil()
            except asyncio.IncompleteReadError as last:
                end = last.partial
            except asyncio.LimitOverrunError as long:
                parts.append(await self._reader.readexactly(long.consumed))
                size += long.consumed
                continue
            return b"".join([*parts, end]) if parts else end
        self.overflowed = True
        return b""


def _decode(line: bytes) -> Json | None:
    """Return the message that ends a line. Agents log to stdout too, sometimes with no newline before a message."""
    text = line.decode(errors="replace")
    for start in _starts(text):
        try:
            message: Json = _JSON.decode(text[start:])
            # Only a reply's text may end on half a character: the next chunk can bring the rest.
            if _SURROGATE.search(text) and not _is_reply_text(message):
                message = json.loads(well_formed(json.dumps(message, ensure_ascii=False)))
        except (ValueError, RecursionError):
            continue
        return message if "jsonrpc" in message else None
    return None


def _is_reply_text(message: Json) -> bool:
    match message:
        case {"params": {"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text"}}}}:
            return True
    return False


def _starts(text: str) -> Iterator[int]:
    """Yield places where a message may begin: only a few, so that a long line of noise is not parsed over and over."""
    if (first := text.find("{")) >= 0:
        yield first
        yield from (found.start() for found in islice(_OPENING.finditer(text, first + 1), _MAX_STARTS))
