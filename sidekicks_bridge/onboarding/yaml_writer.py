"""Formats values as YAML, the way that a person would write them. Pure."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from sidekicks_bridge.config.problems import Key

# Narrower than YAML allows, so that every reader takes it as text, in a flow collection too.
_PLAIN_SCALAR = re.compile(r"(?:[A-Za-z/]|--[a-z])[\w./-]*(?: [\w./-]+)*", re.ASCII)
_YAML_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def inline(value: object, *, as_json: bool = False) -> str:
    """Return a value on one line, in YAML's flow style or as JSON."""
    if isinstance(value, Mapping):
        pairs = (f"{inline(key, as_json=as_json)}: {inline(item, as_json=as_json)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(inline(item, as_json=as_json) for item in value)}]"
    if (
        isinstance(value, str)
        and not as_json
        and _PLAIN_SCALAR.fullmatch(value)
        and value.lower() not in _YAML_KEYWORDS
    ):
        return value
    return escape_unprintable(json.dumps(value, ensure_ascii=False))


def escape_unprintable(quoted: str) -> str:
    """Escape the characters that JSON leaves as they are, but that YAML refuses or reads as line breaks."""
    return "".join(c if c.isprintable() or c > "\uffff" else json.dumps(c)[1:-1] for c in quoted)


def block(value: object, comments: Mapping[Key, str] | None = None, key: Key = ()) -> Iterator[str]:
    """Yield the lines of a mapping or a list. A comment goes above its key. A list of scalars stays on one line."""
    comments = comments or {}
    if isinstance(value, Mapping):
        for name, item in value.items():
            if comment := comments.get((*key, name)):
                yield f"# {comment}"
            if _needs_block_style(item):
                yield f"{inline(name)}:"
                yield from (f"  {line}" for line in block(item, comments, (*key, name)))
            else:
                yield f"{inline(name)}: {inline(item)}"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            first, *rest = block(item, comments, (*key, index)) if _needs_block_style(item) else [inline(item)]
            yield f"- {first}"
            yield from (f"  {line}" for line in rest)


def _needs_block_style(value: object) -> bool:
    if isinstance(value, Mapping):
        return bool(value)
    return isinstance(value, list) and any(map(_needs_block_style, value))


def path_from_folder(path: Path, folder: Path) -> str:
    """Return a path as a file in `folder` should name it: relative if it lies there, so that both can move together."""
    if not path.is_relative_to(folder):
        return str(path)
    relative = str(path.relative_to(folder))
    return f"./{relative}" if relative.startswith("~") else relative
