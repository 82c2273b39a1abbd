"""Adds to a YAML or JSON text, and leaves every character that was there. Pure."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, Event, NodeEvent

from sidekicks_bridge.config.problems import Key, spell
from sidekicks_bridge.onboarding.yaml_writer import block, escape_unprintable, inline

Addition = list[object] | Mapping[str, object]


class YamlAnchorError(ValueError):
    """The target is a YAML alias or has an anchor, so an addition would show elsewhere too."""


@dataclass(slots=True)
class _YamlNode:
    event: Any
    start: int
    end: int
    """Where its last value ends, without the comments after it."""
    children: list["_YamlNode"] = field(default_factory=list)

    def child(self, part: str | int) -> "_YamlNode | None":
        if isinstance(part, int):
            return self.children[part]
        pairs = zip(self.children[::2], self.children[1::2], strict=True)
        return next((value for key, value in pairs if getattr(key.event, "value", None) == part), None)


def add(text: str, key: Key, addition: Addition) -> str:
    """Append to the list or mapping at `key`, and create the keys that are missing. Lines must end in LF."""
    events = iter(YAML(typ="safe", pure=True).parse(text))
    root = node = _read_node(next(event for event in events if isinstance(event, NodeEvent)), events)
    for depth in range(len(key) + 1):
        child = node.child(key[depth]) if depth < len(key) and node.children else None
        merged_in = depth < len(key) and child is None and node.child("<<")
        has_aliases = node.event.anchor and f"*{node.event.anchor}" in text
        if has_aliases or merged_in:
            raise YamlAnchorError(spell(key[:depth]))
        if child is None:
            break
        node = child
    for part in reversed(key[depth:]):
        addition = {str(part): addition}
    if not node.event.flow_style:
        return _insert_in_block(text, node, addition)
    return _insert_in_flow(text, node, addition, as_json=bool(root.event.flow_style), step=_indent_unit(text))


def _read_node(event: Any, events: Iterator[Event]) -> _YamlNode:
    node = _YamlNode(event, event.start_mark.index, event.end_mark.index)
    if isinstance(event, CollectionStartEvent):
        while not isinstance(inner := next(events), CollectionEndEvent):
            node.children.append(_read_node(inner, events))
        node.end = inner.end_mark.index if event.flow_style else node.children[-1].end
    return node


def _insert_in_block(text: str, node: _YamlNode, addition: Addition) -> str:
    if isinstance(addition, list):
        margin = _margin(text, node.event.end_mark.index)  # The mark is at the first dash.
    else:
        margin = " " * node.children[0].event.start_mark.column
    # A comment that is indented further belongs to the last entry.
    end_of_line = "" if text[node.end - 1] == "\n" else r".*\n?"
    at = _skip(rf"{end_of_line}(?:(?:[ \t]*\n)*{margin} +#.*\n?)*", text, node.end)
    lines = indent("".join(f"{line}\n" for line in block(addition)), margin)
    line_break = "" if text[at - 1] == "\n" else "\n"
    return text[:at] + line_break + lines + text[at:]


def _insert_in_flow(text: str, node: _YamlNode, addition: Addition, *, as_json: bool, step: str) -> str:
    """Insert into a flow collection. The new entries get lines of their own if the entries before them have."""
    if node.children:
        last_entry = node.children[-1 if isinstance(addition, list) else -2]
        at = node.children[-1].end
        margin = _margin(text, last_entry.start)
        multiline = "\n" in text[node.start : node.children[0].start]
    else:
        at = node.event.end_mark.index
        margin = _margin(text, node.start) + step
        multiline = as_json and bool(step)
    if not multiline:
        separator = ", " if node.children else ""
        return text[:at] + separator + inline(addition, as_json=as_json)[1:-1] + text[at:]
    lines = indent(_one_entry_per_line(addition, as_json, step), margin)
    if not node.children:
        return f"{text[:at]}\n{lines}\n{margin.removesuffix(step)}{text[at:]}"
    after = _skip(r"(?:[ \t]*,)?(?:[ \t]+#.*)?", text, at)  # A comment stays with its entry.
    has_trailing_comma = text[at:after].lstrip().startswith(",")
    if has_trailing_comma:
        return f"{text[:after]}\n{lines},{text[after:]}"
    return f"{text[:at]},{text[at:after]}\n{lines}{text[after:]}"


def _one_entry_per_line(addition: Addition, as_json: bool, step: str) -> str:
    if as_json:
        lines = json.dumps(addition, ensure_ascii=False, indent=step).split("\n")[1:-1]
        return "\n".join(_margin(line, 0).removeprefix(step) + escape_unprintable(line.lstrip(" \t")) for line in lines)
    if isinstance(addition, list):
        return ",\n".join(map(inline, addition))
    return ",\n".join(inline({key: value})[1:-1] for key, value in addition.items())


def _skip(pattern: str, text: str, at: int) -> int:
    found = re.compile(pattern).match(text, at)
    return found.end() if found else at


def _margin(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    return text[start : _skip(r"[ \t]*", text, start)]


def _indent_unit(text: str) -> str:
    """Return one level of a JSON text's indentation."""
    found = re.search(r"^[ \t]+(?=\S)", text, re.MULTILINE)
    return found[0] if found else ""
