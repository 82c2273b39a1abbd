"""Moves files between a thread and its agent."""

import base64
import binascii
import mimetypes
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import anyio
import anyio.to_thread

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.updates import Json, MediaChunk
from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.chat.port import ChatAdapter, RateLimited, Refused, TooLarge, Unavailable
from sidekicks_bridge.chat.retry import backoff
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.relay.relay import MAX_FILE
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.turns.events import FileProduced, ProblemNoted, TurnListener
from sidekicks_bridge.turns.prompt import ThreadContext
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FileExchange

_MAX_FROM_CONTEXT = 10
_DOWNLOAD_TIMEOUT = 300.0
_RETRY_FOR = 20.0
"""For all of a prompt's files together. A server that fails on one file may do so for ever."""
# What models take, told by the bytes: the sender's word for the type may be wrong.
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF(?s:.{4})WEBP")
_DECODING = anyio.CapacityLimiter(1)
"""One image at a time, since each can take hundreds of megabytes."""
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
    """Download the files. The agent and the thread are told of one that cannot be had, and the turn goes on.

    Only a file over the size limit, on the message itself, raises.
    """
    own = context.own.files if context.own else ()
    said = (*context.lead_up, context.first, *context.entries, context.replied_to)
    earlier = [file for entry in said if entry and entry.allowed for file in entry.files]
    attachments = PromptAttachments()
    retry_until = anyio.current_time() + _RETRY_FOR
    for file in (*earlier[-_MAX_FROM_CONTEXT:], *own):
        name = shorten(" ".join(file.name.split()), 100)
        try:
            data = await _download(file, adapter, retry_until)
            attachments.lines.append(f"{name}: {await _pass_on(file, data, client, exchange, attachments.blocks)}")
        except TooLarge:
            too_large = UserFacingError(Phrase.FILE_TOO_LARGE, name=code(name))
            if file in own:
                raise too_large from None
            attachments.problems.append(too_large)
            attachments.lines.append(f"{name}: could not be fetched: it is too large")
        except (Refused, Unavailable, RateLimited, TimeoutError, WorkspaceError) as error:
            attachments.problems.append(_file_failed(name, error))
            attachments.lines.append(f"{name}: could not be fetched: {_reason(error)}")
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


async def _download(file: Attachment, adapter: ChatAdapter, retry_until: float) -> bytes:
    """Return the file's bytes. An outage is waited out until that time, and then raised."""
    for failures in count():
        try:
            with anyio.fail_after(_DOWNLOAD_TIMEOUT):
                return await adapter.download(file, MAX_FILE)
        except (Unavailable, RateLimited) as error:
            pause = max(backoff(failures), error.wait if isinstance(error, RateLimited) else 0)
            if anyio.current_time() + pause > retry_until:
                raise
            await anyio.sleep(pause)
    raise AssertionError("unreachable")


async def _pass_on(
    file: Attachment, data: bytes, client: AgentClient, exchange: FileExchange, blocks: list[Json]
) -> str:
    """Add the file to `blocks` if the agent takes it as content, else save it. Return what to tell the agent."""
    block, is_reduced = None, False
    if _IMAGE.match(data):
        if client.accepts("image"):
            block, is_reduced = await anyio.to_thread.run_sync(_image_block, data, limiter=_DECODING)
    elif file.mime.startswith("audio") and client.accepts("audio"):
        block = _block("audio", file.mime, data)
    told = ["included with this message"] if block else []
    if is_reduced:
        told.append("scaled down")
    if is_reduced or not block:
        path = await exchange.runtime.do_long(exchange.put, file.name, data)
        told.append(f"with the original saved as {path}" if block else f"saved as {path}")
    if block:
        blocks.append(block)
    return ", ".join(told)


def _image_block(data: bytes) -> tuple[Json | None, bool]:
    """Return the image as content, if a model will take it, and whether it had to be reduced. This blocks."""
    from sidekicks_bridge.turns.images import fit_image  # Pillow is slow to load, and many bridges see no image.

    image = fit_image(data)
    return (_block("image", image.mime, image.data), image.is_reduced) if image else (None, False)


def _block(kind: str, mime: str, data: bytes) -> Json:
    return {"type": kind, "mimeType": mime, "data": base64.b64encode(data).decode()}


def _file_failed(name: str, error: Exception) -> UserFacingError:
    return UserFacingError(Phrase.FILE_FAILED, name=code(name), detail=plain(_reason(error)))


def _reason(error: Exception) -> str:
    return shorten(" ".join(str(error).split()) or type(error).__name__, 300)
