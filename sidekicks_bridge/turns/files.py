"""Moves files between a thread and its agent."""

import base64
import binascii
import mimetypes
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import anyio

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.updates import Json, MediaChunk
from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.chat.port import ChatAdapter, Refused, TooLarge
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.relay.relay import MAX_FILE
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.turns.events import FileProduced, ProblemNoted, TurnListener
from sidekicks_bridge.turns.prompt import ThreadContext
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FileExchange

_MAX_INLINE = 5 * 1024 * 1024 * 3 // 4
"""Models refuse an image of over 5 MB in base64, and one in a session's history would fail every later turn."""
_MAX_FROM_CONTEXT = 10
_DOWNLOAD_TIMEOUT = 300.0
# What models take, told by the bytes: the sender's word for the type may be wrong.
_IMAGE = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF(?s:.{4})WEBP)")
_OUTBOX_PROBLEMS = {
    "too large": Phrase.FILE_TOO_LARGE,
    "not a plain file": Phrase.FILE_NOT_PLAIN,
    "too many": Phrase.FILE_TOO_MANY,
}


@dataclass(slots=True)
class PromptAttachments:
    """The files that go with a prompt."""

    lines: list[str] = field(default_factory=list)
    """For the prompt's text: one for each file."""
    blocks: list[Json] = field(default_factory=list)
    """ACP content blocks, for images and audio."""
    problems: list[UserFacingError] = field(default_factory=list)


async def fetch_attachments(
    context: ThreadContext, adapter: ChatAdapter, client: AgentClient, exchange: FileExchange
) -> PromptAttachments:
    """Download the files. One on the message itself must get through, or this raises; earlier ones need not."""
    own = context.own.files if context.own else ()
    said = (context.first, *context.entries, context.replied_to)
    earlier = [file for entry in said if entry and entry.allowed for file in entry.files]
    attachments = PromptAttachments()
    for file in (*earlier[-_MAX_FROM_CONTEXT:], *own):
        name = shorten(" ".join(file.name.split()), 100)
        try:
            data = await _download(file, adapter, name)
            if block := _as_content(file, data, client):
                attachments.blocks.append(block)
                attachments.lines.append(f"{name}: included with this message")
            else:
                path = await exchange.runtime.do_long(exchange.put, file.name, data)
                attachments.lines.append(f"{name}: saved as {path}")
        except (UserFacingError, WorkspaceError) as error:
            problem = error if isinstance(error, UserFacingError) else _file_failed(name, error)
            if file in own:
                raise problem from None
            attachments.problems.append(problem)
            attachments.lines.append(f"{name}: could not be fetched")
    return attachments


async def make_outbox(exchange: FileExchange) -> Path | None:
    """Return the outbox, or None if its folder cannot be written to."""
    with suppress(WorkspaceError):
        await exchange.runtime.do(exchange.prepare)
        return exchange.outbox
    return None


async def post_outbox(exchange: FileExchange, emit: TurnListener) -> None:
    """Emit each file that the agent saved in the outbox, or the reason why it cannot be posted."""
    try:
        files = exchange.collect(MAX_FILE)
        while file := await exchange.runtime.do_long(next, files, None):
            if file.data is None:
                emit(ProblemNoted(UserFacingError(_OUTBOX_PROBLEMS[file.problem], name=code(shorten(file.name, 100)))))
            else:
                emit(FileProduced(file.name, file.data))
        await exchange.runtime.do(exchange.tidy)
    except RuntimeUnreachable as error:
        emit(ProblemNoted(UserFacingError(Phrase.FILE_FAILED, name=code("outbox"), detail=plain(error.reason))))
    except WorkspaceError as error:
        emit(ProblemNoted(_file_failed("outbox", error)))


def decode_media(media: MediaChunk) -> tuple[str, bytes] | None:
    """Return a file name and the bytes of what an agent sent as content, or None if it cannot be posted."""
    try:
        data = base64.b64decode(media.base64)
    except (binascii.Error, ValueError):
        return None
    if not 0 < len(data) <= MAX_FILE:
        return None
    kind = media.kind if media.kind in ("image", "audio") else "file"
    return kind + (mimetypes.guess_extension(media.mime) or ""), data


async def _download(file: Attachment, adapter: ChatAdapter, name: str) -> bytes:
    too_large = UserFacingError(Phrase.FILE_TOO_LARGE, name=code(name))
    if file.size > MAX_FILE:
        raise too_large
    try:
        with anyio.fail_after(_DOWNLOAD_TIMEOUT):
            return await with_retries(partial(adapter.download, file, MAX_FILE))
    except TooLarge:
        raise too_large from None
    except (Refused, TimeoutError) as error:
        raise _file_failed(name, error) from error


def _as_content(file: Attachment, data: bytes, client: AgentClient) -> Json | None:
    """Return the file as an ACP content block, if it is an image or audio that the agent takes."""
    image = _IMAGE.match(data) if len(data) <= _MAX_INLINE else None
    kind = "image" if image else "audio"
    mime = f"image/{image.lastgroup}" if image else file.mime
    if client.accepts(kind) and mime.startswith(kind):
        return {"type": kind, "mimeType": mime, "data": base64.b64encode(data).decode()}
    return None


def _file_failed(name: str, error: Exception) -> UserFacingError:
    reason = shorten(str(error) or type(error).__name__, 300)
    return UserFacingError(Phrase.FILE_FAILED, name=code(name), detail=plain(reason))
