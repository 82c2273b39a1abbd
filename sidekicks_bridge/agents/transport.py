"""Newline-delimited JSON over an agent's pipes, as the SDK's `Transport`."""

import asyncio
import json
import re
from collections.abc import Callable

from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.chat.markdown import well_formed

MAX_LINE = 64 * 1024 * 1024
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class PipeTransport:
    """Hands session updates over as it reads them. The SDK would start a task for each, which loses their order."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, on_update: Callable[[Json], None]
    ) -> None:
        """The reader's limit must be `MAX_LINE`."""
        self._reader = reader
        self._writer = writer
        self._on_update = on_update
        self.overflowed = False

    async def send(self, message: Json) -> None:
        self._writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        await self._writer.drain()

    async def receive(self) -> Json | None:
        await asyncio.sleep(0)  # Lets the SDK begin on the last message before any later update is handed over.
        while line := await self._line():
            match message := _decode(line):
                case {"method": "session/update", "params": dict(params)}:
                    self._on_update(params)
                case {"method": str()} | {"id": _, "result": _} | {"id": _, "error": dict()}:
                    return message
                case {"id": request, "error": error}:
                    return {"id": request, "error": {"message": str(error)}}
        return None

    async def close(self) -> None:
        self._writer.close()

    async def _line(self) -> bytes:
        try:
            return await self._reader.readline()
        except ValueError:
            self.overflowed = True
            return b""


def _decode(line: bytes) -> Json | None:
    """The message that ends the line. Agents log to stdout too, sometimes with no newline before the next message."""
    text = line.decode(errors="replace")
    for start in _starts(text):
        try:
            message: Json = json.loads(text[start:], strict=False)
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


def _starts(text: str) -> list[int]:
    """A few places where a message may begin: bounded, so that a long line of noise is not parsed over and over."""
    first = text.find("{")
    if first < 0:
        return []
    if first == 0 and text.startswith('{"jsonrpc"'):
        return [0]
    return sorted({first, *(text.find(f'{{"{key}"') for key in ("jsonrpc", "id", "method"))} - {-1})
