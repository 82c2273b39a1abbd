"""Shares files, each at most once.

A share cannot be tagged as a post can. But Slack completes an upload only once, so the file's id is stored before
that call, and a repeated send completes the same file.
"""

import json
from pathlib import Path

import anyio

from sidekicks_bridge.chat.events import MessageId, Thread
from sidekicks_bridge.chat.outgoing import Author, Upload
from sidekicks_bridge.chat.port import Host, RateLimited, Refused
from sidekicks_slack.api import SlackApi, SlackRefused
from sidekicks_slack.file_transfer import FileTransfer
from sidekicks_slack.outbound import persona

_KEY = "uploads"
_MOST = 1000
_PAUSES = (0, 0.25, 1, 2, 4)
"""Slack scans a file before it shares it, so a share shows some time after the call."""


class PendingUploads:
    """Stores the file id of each send that may still be repeated, for as long as the bridge keeps the file's copy."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._entries: dict[str, list[str]] = json.loads(host.recall(_KEY) or "{}")

    def get(self, key: str) -> MessageId | None:
        return MessageId(self._entries[key][0]) if key in self._entries else None

    def add(self, key: str, file: MessageId, path: str) -> None:
        unsettled = [(other, entry) for other, entry in self._entries.items() if Path(entry[1]).exists()]
        self._save(dict(unsettled[-_MOST:]) | {key: [file, path]})

    def drop(self, key: str) -> None:
        self._save({other: entry for other, entry in self._entries.items() if other != key})

    def _save(self, entries: dict[str, list[str]]) -> None:
        self._host.remember(_KEY, json.dumps(entries))
        self._entries = entries


class FileUploader:
    """Uploads and shares files. A send returns the file's id, since Slack does not say which message it will make."""

    def __init__(self, api: SlackApi, transfer: FileTransfer, host: Host) -> None:
        self._api = api
        self._transfer = transfer
        self._pending = PendingUploads(host)

    async def send(self, thread: Thread, upload: Upload, author: Author | None, key: str) -> MessageId | None:
        """Share the file and return its id, or None if it is empty, which Slack does not take."""
        if file := self._pending.get(key):
            await self._complete_again(file, thread, upload, author)
            return file
        if not (data := await _read(upload)):
            return None
        place = await self._api.read("files.getUploadURLExternal", filename=upload.name, length=len(data))
        await self._transfer.put(place["upload_url"], data)
        file = MessageId(place["file_id"])
        self._pending.add(key, file, upload.path)
        try:
            await self._complete(file, thread, upload, author)
        except (RateLimited, Refused):
            self._pending.drop(key)  # Surely not shared, and Slack may discard the bytes before the next try.
            raise
        return file

    def began(self, key: str) -> bool:
        return self._pending.get(key) is not None

    async def find(self, key: str) -> MessageId | None:
        file = self._pending.get(key)
        return file if file and await self._was_shared(file) else None

    async def _complete(self, file: MessageId, thread: Thread, upload: Upload, author: Author | None) -> None:
        body = {"files": [{"id": file, "title": upload.name}], "channel_id": thread.room, **persona(author)}
        in_thread = {"thread_ts": thread.root} if thread.root else {}
        await self._api.write("files.completeUploadExternal", body | in_thread)

    async def _complete_again(self, file: MessageId, thread: Thread, upload: Upload, author: Author | None) -> None:
        """Complete an upload of unknown outcome. A refusal may only mean that the earlier call worked."""
        try:
            await self._complete(file, thread, upload, author)
        except SlackRefused:
            for pause in _PAUSES:
                await anyio.sleep(pause)
                if await self._was_shared(file):
                    return
            raise

    async def _was_shared(self, file: MessageId) -> bool:
        try:
            info = await self._api.read("files.info", file=file)
        except SlackRefused as error:
            return error.code == "file_deleted"
        return any((info["file"].get("shares") or {}).values())


async def _read(upload: Upload) -> bytes:
    try:
        return await anyio.Path(upload.path).read_bytes()
    except OSError as error:
        raise Refused(f"The copy of {upload.name} cannot be read: {error.strerror}") from error
