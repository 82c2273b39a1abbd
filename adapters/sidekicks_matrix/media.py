"""Moves files to and from the homeserver's media repository."""

from io import BytesIO
from math import inf
from pathlib import Path
from urllib.parse import quote

import aiohttp
import anyio
from cachetools import LRUCache
from nio.crypto.attachments import decrypt_attachment, encrypt_attachment
from nio.exceptions import EncryptionError

from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.outgoing import Upload
from sidekicks_bridge.chat.port import RateLimited, Refused, TooLarge, Unavailable
from sidekicks_matrix import attachments
from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused, parse

_CAUSES = {
    "M_NOT_FOUND": "The homeserver does not have the file.",
    "M_UNRECOGNIZED": "The homeserver lacks authenticated media, which came with Matrix 1.11.",
    "M_TOO_LARGE": "The file is larger than the homeserver will fetch.",
}


class MediaRepository:
    """Downloads and uploads files, decrypting and encrypting them where needed."""

    def __init__(self, client: MatrixClient) -> None:
        self._client = client
        self._uploaded: LRUCache[tuple[Upload, str, bool], Json] = LRUCache(100)
        self._not_before = -inf

    async def download(self, file: Attachment, limit: int) -> bytes:
        source = attachments.locate(file)
        path = f"/_matrix/client/v1/media/download/{quote(source.server, safe='')}/{source.media}"
        try:
            async with self._client.transfer("GET", path) as response:
                data = await _read(response, limit)
        except MatrixRefused as error:
            raise Refused(_CAUSES.get(str(error.body.get("errcode")), str(error))) from error
        return await anyio.to_thread.run_sync(_decrypt, data, source.secret) if source.secret else data

    async def message(self, file: Upload, room: str, *, encrypted: bool) -> Json:
        """Upload the file, and return the event that shows it. A repeated send does not upload it again."""
        key = (file, room, encrypted)
        if key not in self._uploaded:
            self._uploaded[key] = await self._within_the_limit(file, encrypted)
        return self._uploaded[key]

    async def _within_the_limit(self, file: Upload, encrypted: bool) -> Json:
        """Upload unless uploads are rate limited.

        That limit is raised as an outage: the caller would take `RateLimited` for the limit on messages.
        """
        if anyio.current_time() >= self._not_before:
            try:
                return await self._upload(file, encrypted)
            except RateLimited as error:
                self._not_before = anyio.current_time() + error.wait
        raise Unavailable("The homeserver limits uploads for now.")

    async def _upload(self, file: Upload, encrypted: bool) -> Json:
        data, keys = await anyio.to_thread.run_sync(_load, file, encrypted)
        if len(data) > (most := await self._most_bytes()):
            raise TooLarge(f"The homeserver takes files of at most {most} bytes.")
        if encrypted:
            url = await upload(self._client, data, attachments.OPAQUE)
        else:
            url = await upload(self._client, data, file.mime, filename=file.name)
        return attachments.message(file, len(data), url, keys)

    async def _most_bytes(self) -> float:
        """Return the upload size limit. Synapse drops the connection of a larger upload, which looks like an outage."""
        try:
            most = (await self._client.call("GET", "media", "config", version="v1")).get("m.upload.size")
        except Refused:
            return inf
        return most if isinstance(most, int) else inf


async def upload(client: MatrixClient, data: bytes, mime: str, **query: str) -> str:
    """Put the bytes in the media repository, and return their address."""
    async with client.transfer("POST", "/_matrix/media/v3/upload", BytesIO(data), mime, **query) as response:
        url = (parse(await response.read()) or {}).get("content_uri")
    if not isinstance(url, str):
        raise Unavailable(f"{client.homeserver} answered without content_uri")
    return url


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    data = bytearray()
    if (response.content_length or 0) <= limit:
        while len(data) <= limit:
            if not (chunk := await response.content.read(1 << 16)):
                return bytes(data)
            data += chunk
    raise TooLarge(f"The file is larger than {limit} bytes.")


def _load(file: Upload, encrypted: bool) -> tuple[bytes, Json | None]:
    try:
        data = Path(file.path).read_bytes()
    except OSError as error:
        raise Refused(f"The bridge's copy of the file cannot be read: {error.strerror}") from error
    return encrypt_attachment(data) if encrypted else (data, None)


def _decrypt(data: bytes, secret: attachments.AttachmentKey) -> bytes:
    try:
        return bytes(decrypt_attachment(data, secret.key, secret.sha256, secret.iv))
    except (EncryptionError, ValueError) as error:
        raise Refused("The file does not match the hash or the key in its message.") from error
