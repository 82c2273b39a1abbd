"""Fetches what people attach."""

import re

from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.port import Refused, TooLarge
from sidekicks_slack.api import SlackApi
from sidekicks_slack.attachments import STUB, URL, attachment, source_of
from sidekicks_slack.file_transfer import NO_ACCESS, DownloadedFile, FileTransfer

_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class FileDownloader:
    """Downloads attachments, and gives the reason when one cannot be had."""

    def __init__(self, api: SlackApi, transfer: FileTransfer) -> None:
        self._api = api
        self._transfer = transfer

    async def describe(self, file: Attachment) -> Attachment:
        """Fill in a stub's name, type and size. A refusal is left for the download to report."""
        try:
            return await self._resolve_stub(file)
        except Refused:
            return file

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
        return attachment((await self._api.read("files.info", file=value))["file"]) if kind == STUB else file


def _is_login_page(fetched: DownloadedFile, file: Attachment) -> bool:
    """Return whether Slack answered with its login page, which comes with status 200.

    HTML is the file itself only if it is served as a download, or has the file's size.
    """
    is_html = fetched.mime == "text/html" or bool(_PAGE.match(fetched.data))
    return is_html and not fetched.as_attachment and len(fetched.data) != file.size
