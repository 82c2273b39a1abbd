"""Moves files between a thread and its agent."""

import base64
import binascii
import mimetypes
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.updates import Json, MediaChunk
from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.chat.port import Refused, TooLarge
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.turns.prompt import ThreadContext
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FileExchange

MAX_FILE = 25 * 1024 * 1024
_MAX_INLINE = 5 * 1024 * 1024 * 3 // 4
"""Models refuse an image of over 5 MB in base64, and one in a session's history would fail every later turn."""
_MAX_FROM_CONTEXT = 10
_PATIENCE = 300.0
# What models take, told by the bytes: the sender's word for the type may be wrong.
_IMAGE = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF(?s:.{4})WEBP)")
_PROBLEMS = {
    "too large": Phrase.FILE_TOO_LARGE,
    "not a plain file": Phrase.FILE_NOT_PLAIN,
    "too many": Phrase.FILE_TOO_MANY,
}


@dataclass(slots=True)
class PromptAttachments:
    lines: list[str] = field(default_factory=list)
    """For the prompt."""
    blocks: list[Json] = field(default_factory=list)
    failures: list[UserFacingError] = field(default_factory=list)


async def pass_in(
    context: ThreadContext, chat: PlatformConnection, client: AgentClient, exchange: FileExchange
) -> PromptAttachments:
    """A file on the message itself must get through, or the turn is refused. One from the context need not."""
    own = context.own.files if context.own else ()
    said = (context.first, *context.entries, context.replied_to)
    earlier = [file for entry in said if entry and entry.allowed for file in entry.files]
    passed = PromptAttachments()
    for file in (*earlier[-_MAX_FROM_CONTEXT:], *own):
        name = shorten(" ".join(file.name.split()), 100)
        try:
            data = await _download(file, chat, name)
            if block := _as_content(file, data, client):
                passed.blocks.append(block)
                passed.lines.append(f"{name}: included with this message")
            else:
                path = await exchange.runtime.do_long(exchange.put, file.name, data)
                passed.lines.append(f"{name}: saved as {path}")
        except (UserFacingError, WorkspaceError) as error:
            failure = error if isinstance(error, UserFacingError) else _failed(name, error)
            if file in own:
                raise failure from None
            passed.failures.append(failure)
            passed.lines.append(f"{name}: could not be fetched")
    return passed


async def pass_out(exchange: FileExchange, upload: Callable[[str, bytes], None]) -> list[UserFacingError]:
    """Upload what the agent saved in the outbox, and give what was refused."""
    refusals = []
    try:
        files = exchange.collect(MAX_FILE)
        while found := await exchange.runtime.do_long(next, files, None):
            if found.data is None:
                refusals.append(UserFacingError(_PROBLEMS[found.problem], name=code(shorten(found.name, 100))))
            else:
                upload(found.name, found.data)
        await exchange.runtime.do(exchange.tidy)
    except RuntimeUnreachable as error:
        refusals.append(UserFacingError(Phrase.FILE_FAILED, name=code("outbox"), detail=plain(error.reason)))
    except WorkspaceError as error:
        refusals.append(_failed("outbox", error))
    return refusals


def decoded(media: MediaChunk) -> tuple[str, bytes] | None:
    """A name and the bytes of what an agent sent as content. None if it cannot be posted."""
    with suppress(binascii.Error, ValueError):
        if 0 < len(data := base64.b64decode(media.base64)) <= MAX_FILE:
            kind = media.kind if media.kind in ("image", "audio") else "file"
            return kind + (mimetypes.guess_extension(media.mime) or ""), data
    return None


async def _download(file: Attachment, chat: PlatformConnection, name: str) -> bytes:
    try:
        if file.size <= MAX_FILE:
            with anyio.fail_after(_PATIENCE):
                return await with_retries(partial(chat.adapter.download, file, MAX_FILE))
    except TooLarge:
        pass
    except (Refused, TimeoutError) as error:
        raise _failed(name, error) from error
    raise UserFacingError(Phrase.FILE_TOO_LARGE, name=code(name))


def _as_content(file: Attachment, data: bytes, client: AgentClient) -> Json | None:
    image = _IMAGE.match(data) if len(data) <= _MAX_INLINE else None
    kind, mime = ("image", f"image/{image.lastgroup}") if image else ("audio", file.mime)
    if client.accepts(kind) and mime.startswith(kind):
        return {"type": kind, "mimeType": mime, "data": base64.b64encode(data).decode()}
    return None


def _failed(name: str, error: Exception) -> UserFacingError:
    return UserFacingError(
        Phrase.FILE_FAILED, name=code(name), detail=plain(shorten(str(error) or type(error).__name__, 300))
    )
