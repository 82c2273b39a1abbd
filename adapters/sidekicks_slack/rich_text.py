"""Renders parsed Markdown as Slack's rich text, in which no character has a meaning. Pure."""

import re
from collections.abc import Iterable, Iterator

from markdown_it.tree import SyntaxTreeNode

from sidekicks_slack.api import Json

_STYLES = {"strong": "bold", "heading": "bold", "th": "bold", "em": "italic", "s": "strike", "code_inline": "code"}
_LISTS = {"bullet_list": "bullet", "ordered_list": "ordered"}
_MAX_INDENT = 8
_ADDRESS = re.compile(r"(https?://[^\s<>]*[\w/])")


def rich_text(nodes: Iterable[SyntaxTreeNode]) -> Json:
    """Return one block for these top-level nodes."""
    return {"type": "rich_text", "elements": [element for node in nodes for element in _elements(node, "section", 0)]}


def _elements(node: SyntaxTreeNode, kind: str, depth: int) -> Iterator[Json]:
    """Yield the node's elements. Rich text does not nest, so code in a list or a quotation follows it."""
    match node.type:
        case "fence" | "code_block":
            yield _holding("preformatted", [_text(node.content.removesuffix("\n"))])
        case "blockquote":
            for child in node.children:
                yield from _elements(child, "quote", depth)
        case "bullet_list" | "ordered_list":
            yield from _list(node, depth)
        case "table":
            for row in (row for part in node.children for row in part.children):
                cells = [span for cell in row.children for span in (_text(" | "), *_spans(cell, {}))]
                yield _holding(kind, cells[1:])
        case "hr":
            yield _holding(kind, [_text("———")])
        case _:
            yield _holding(kind, list(_spans(node, {})))


def _list(node: SyntaxTreeNode, depth: int) -> Iterator[Json]:
    """Yield a list for each item, so that what else the item holds can come between them."""
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        begins_with_text = bool(item.children) and item.children[0].type == "paragraph"
        spans = list(_spans(item.children[0], {})) if begins_with_text else []
        element = {"type": "rich_text_list", "style": _LISTS[node.type], "indent": min(depth, _MAX_INDENT)}
        if node.type == "ordered_list":
            element["offset"] = max(0, number - 1)
        yield element | {"elements": [_holding("section", spans)]}
        for child in item.children[1:] if begins_with_text else item.children:
            yield from _elements(child, "section", depth + 1)


def _spans(node: SyntaxTreeNode, style: Json) -> Iterator[Json]:
    if node.type in _STYLES:
        style = style | {_STYLES[node.type]: True}
    match node.type:
        case "softbreak" | "hardbreak":
            yield _text("\n")
        case "code_inline":
            yield _text(node.content, style)
        case "text":
            for place, part in enumerate(_ADDRESS.split(node.content)):
                yield _link(part, part, style) if place % 2 else _text(part, style)
        case "link" | "image":  # An image would be fetched, so it becomes a link.
            address = str(node.attrs.get("href") or node.attrs.get("src") or "")
            label = "".join(span["text"] for child in node.children for span in _spans(child, {}))
            yield _link(address, label or address, style)
        case _:
            for child in node.children:
                yield from _spans(child, style)


def _link(address: str, label: str, style: Json) -> Json:
    if address.startswith(("http://", "https://", "mailto:")):
        return _text(label, style) | {"type": "link", "url": address}
    return _text(label if address in ("", label) else f"{label} ({address})", style)


def _text(text: str, style: Json | None = None) -> Json:
    return {"type": "text", "text": text, **({"style": style} if style else {})}


def _holding(kind: str, spans: list[Json]) -> Json:
    """Slack refuses empty text, and an element with none."""
    return {"type": f"rich_text_{kind}", "elements": [span for span in spans if span["text"]] or [_text(" ")]}
