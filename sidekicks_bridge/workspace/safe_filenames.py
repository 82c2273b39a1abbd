"""File names that are safe on disk, in a shell and in a chat."""

import re
import secrets
import unicodedata
from collections.abc import Iterator

_STEM_BYTES = 100
_EXTENSION = re.compile(r"(?:\.tar)?\.[A-Za-z0-9]{1,16}$")


def safe_names(name: str) -> Iterator[str]:
    """Yield names to try in turn: the last component's stem and extension, then the same with a number."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    last = re.sub("_+", "_", "".join(c if _is_harmless(c) else "_" for c in last)).lstrip(".")
    found = _EXTENSION.search(last)
    extension = found.group() if found else ""
    whole_stem = last.removesuffix(extension).strip("._-")
    stem = whole_stem.encode()[:_STEM_BYTES].decode(errors="ignore") or "file"
    yield stem + extension
    for number in range(2, 100):
        yield f"{stem}-{number}{extension}"
    yield f"{stem}-{secrets.token_hex(8)}{extension}"


def shown_name(parts: tuple[str, ...]) -> str:
    """Return one printable name for a file of the outbox: `charts/a.png` becomes `charts-a.png`."""
    return "".join(c if c.isprintable() else "_" for c in "-".join(parts))[-200:]


def _is_harmless(character: str) -> bool:
    return character in ".-" or unicodedata.category(character)[0] in "LMN"
