"""Converts between files and the events that describe them. Pure."""

import json
import re
from dataclasses import dataclass

from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.outgoing import Upload
from sidekicks_bridge.chat.port import Refused
from sidekicks_matrix.api import Json

OPAQUE = "application/octet-stream"

_KINDS = ("m.image", "m.file", "m.audio", "m.video")
_ADDRESS = re.compile(r"mxc://((?:\w[\w.-]{0,254}|\[[0-9A-Fa-f:.]{2,45}\])(?::\d{1,5})?)/([\w-]{1,255})", re.ASCII)
_MIME = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}", re.ASCII)


@dataclass(frozen=True, slots=True)
class AttachmentKey:
    """What decrypts and verifies an encrypted file, each part in base64."""

    key: str
    iv: str
    sha256: str


@dataclass(frozen=True, slots=True)
class MediaAddress:
    """Where a file is in the media repository, and its key if it is encrypted."""

    server: str
    media: str
    secret: AttachmentKey | None


def is_file(content: Json) -> bool:
    return content.get("msgtype") in _KINDS


def caption(content: Json, body: str) -> str:
    """Return the file's caption. The body is one only beside a file name that differs from it."""
    name = content.get("filename")
    return body if isinstance(name, str) and name not in ("", body) else ""


def attachment(content: Json, body: str) -> Attachment:
    """Return the event's file, even one that cannot be fetched: `locate` then gives the reason for its sender."""
    name = content.get("filename")
    if not name or not isinstance(name, str):
        name = body
    info = content.get("info")
    if not isinstance(info, dict):
        info = {}
    mime = _MIME.match(info["mimetype"]) if isinstance(info.get("mimetype"), str) else None
    size = info.get("size")
    return Attachment(
        name=name.replace("\0", "").encode(errors="replace").decode() or "file",
        mime=mime[0].lower() if mime else OPAQUE,
        size=size if type(size) is int and 0 < size < 2**53 else 0,
        source=json.dumps(_source_fields(content)),
    )


def locate(file: Attachment) -> MediaAddress:
    """Return the file's address. Only `mxc` counts, so a sender can make the bridge ask no host but its homeserver."""
    if (fields := json.loads(file.source)) is None:
        raise Refused("The file is not encrypted in a way that the bridge knows.")
    url, *secret = fields
    if not (address := _ADDRESS.fullmatch(url)):
        raise Refused("The message does not point to a file on a Matrix server.")
    return MediaAddress(address[1], address[2], AttachmentKey(*secret) if secret else None)


def message(file: Upload, size: int, url: str, keys: Json | None) -> Json:
    """Return the event content for an uploaded file.

    SVG goes as a plain file: it can hold scripts, and many clients show it as a broken image.
    """
    kind = "m." + file.mime.partition("/")[0]
    return {
        "msgtype": kind if kind in _KINDS and file.mime != "image/svg+xml" else "m.file",
        "body": file.name,
        "filename": file.name,
        "info": {"mimetype": file.mime, "size": size},
        "m.mentions": {},
        **({"file": {**keys, "url": url}} if keys else {"url": url}),
    }


def _source_fields(content: Json) -> list[str] | None:
    """Return the address and, for an encrypted file, its `AttachmentKey`. None if any part is missing."""
    match content.get("file"):
        case None:
            url = content.get("url")
            return [url if isinstance(url, str) else ""]
        case {
            "v": "v2",
            "url": str(address),
            "key": {"alg": "A256CTR", "k": str(key)},
            "iv": str(iv),
            "hashes": {"sha256": str(digest)},
        }:
            return [address, key, iv, digest]
    return None
