"""A file as an event describes it, in both directions. Pure."""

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
    """What opens an encrypted file, each in base64."""

    key: str
    iv: str
    sha256: str


@dataclass(frozen=True, slots=True)
class MediaAddress:
    server: str
    media: str
    secret: AttachmentKey | None


def is_file(content: Json) -> bool:
    return content.get("msgtype") in _KINDS


def caption(content: Json, body: str) -> str:
    """The body is a caption only beside a file name that differs from it."""
    name = content.get("filename")
    return body if isinstance(name, str) and name not in ("", body) else ""


def attachment(content: Json, body: str) -> Attachment:
    """Also for a file that cannot be fetched: `locate` then says why, and so its sender is told."""
    name = given if isinstance(given := content.get("filename"), str) and given else body
    info = described if isinstance(described := content.get("info"), dict) else {}
    mime, size = info.get("mimetype"), info.get("size")
    return Attachment(
        name=name.replace("\0", "").encode(errors="replace").decode() or "file",
        mime=found[0].lower() if isinstance(mime, str) and (found := _MIME.match(mime)) else OPAQUE,
        size=size if type(size) is int and 0 < size < 2**53 else 0,
        source=json.dumps(_source_fields(content)),
    )


def locate(file: Attachment) -> MediaAddress:
    """Only an `mxc` address counts, so a sender can make the bridge ask no host but its own homeserver."""
    if (fields := json.loads(file.source)) is None:
        raise Refused("The file is not encrypted in a way that the bridge knows.")
    url, *secret = fields
    if not (address := _ADDRESS.fullmatch(url)):
        raise Refused("The message does not point to a file on a Matrix server.")
    return MediaAddress(address[1], address[2], AttachmentKey(*secret) if secret else None)


def message(file: Upload, size: int, url: str, keys: Json | None) -> Json:
    """SVG goes as a plain file: it can hold scripts, and many clients show it as a broken image."""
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
    """The address and, for an encrypted file, its `AttachmentKey`. None if that is not all there."""
    match content.get("file"):
        case None:
            return [url if isinstance(url := content.get("url"), str) else ""]
        case {
            "v": "v2",
            "url": str(address),
            "key": {"alg": "A256CTR", "k": str(key)},
            "iv": str(iv),
            "hashes": {"sha256": str(digest)},
        }:
            return [address, key, iv, digest]
    return None
