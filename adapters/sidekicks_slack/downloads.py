"""Fetches what people attach."""

import re
from contextlib import suppress
from functools import partial

import anyio

from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.port import RateLimited, Refused, TooLarge, Unavailable
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_slack import clip_transcripts
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.attachments import STUB, URL, attachment, source_of
from sidekicks_slack.file_transfer import NO_ACCESS, DownloadedFile, FileTransfer

_DESCRIBE_TIMEOUT = 20.0
_TRANSCRIPT_POLL = 1.5
_MAX_VTT = 2**20
_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class FileDownloader:
    """Downloads attachments, and gives the reason when one cannot be had."""

    def __init__(self, api: SlackApi, transfer: FileTransfer) -> None:
        self._api = api
        self._transfer = transfer

    async def describe(self, file: Attachment) -> tuple[Attachment, str]:
        """Return a stub with its name, type and size, and its transcript if it is a clip that has one.

        A failure is left for the download to report.
        """
        kind, file_id = source_of(file)
        words = ""
        if kind != STUB:
            return file, words
        with suppress(Refused, RateLimited, Unavailable), anyio.move_on_after(_DESCRIBE_TIMEOUT):
            info = await with_retries(partial(self._info, file_id))
            file = attachment(info, looked_up=True)
            while clip_transcripts.is_being_transcribed(info):
                await anyio.sleep(_TRANSCRIPT_POLL)
                info = await self._info(file_id)
            words, is_whole = clip_transcripts.transcript_preview(info)
            if words and not is_whole:
                words += " … (the rest is missing)"
            if info.get("vtt") and not is_whole:
                vtt = await self._transfer.get(info["vtt"], _MAX_VTT)
                if b"WEBVTT" in vtt.data[:10]:  # Else it is the login page.
                    words = clip_transcripts.words_in_vtt(vtt.data.decode(errors="replace"))
        return file, words

    async def fetch(self, file: Attachment, limit: int) -> bytes:
        file = await self._resolve_stub(file)
        kind, value = source_of(file)
        if kind != URL:
            raise Refused("Slack does not say where the file is." if kind == STUB else value)
        if file.size > limit:
            raise TooLarge(f"The file is over {limit} bytes.")
        fetched = await self._transfer.get(value, limit)
        if _is_login_page(fetched, file):
            raise Refused(f"Slack gave a login page instead of the file. {NO_ACCESS}")
        return fetched.data

    async def _resolve_stub(self, file: Attachment) -> Attachment:
        """Look the file up if the event had only its id, as in a channel shared with another organisation."""
        kind, value = source_of(file)
        return attachment(await self._info(value), looked_up=True) if kind == STUB else file

    async def _info(self, file_id: str) -> Json:
        return dict((await self._api.read("files.info", file=file_id))["file"])


def _is_login_page(fetched: DownloadedFile, file: Attachment) -> bool:
    """Return whether Slack answered with its login page, which comes with status 200.

    HTML is the file itself only if it is served as a download, or has the file's size.
    """
    is_html = fetched.mime == "text/html" or bool(_PAGE.match(fetched.data))
    return is_html and not fetched.as_attachment and len(fetched.data) != file.size
