"""Slack does not keep a markdown block: it translates it into others, and those are what is read back.

Documented: one block may become several. Assumed: where it is cut, and the shape of each piece.
"""

from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": "code"}


def expand(text):
    blocks = []
    for apart, run in groupby(SyntaxTreeNode(_PARSER.parse(text)).children, lambda node: node.type in _APART):
        nodes = list(run)
        blocks += [_APART[node.type](node) for node in nodes] if apart else [_rich_text(nodes)]
    return blocks


def _rich_text(nodes):
    return {"type": "rich_text", "elements": [_element(node) for node in nodes]}


def _element(node):
    if node.type in ("bullet_list", "ordered_list"):
        style = node.type.removesuffix("_list")
        return {"type": "rich_text_list", "style": style, "elements": [_element(item) for item in node.children]}
    kind = {"fence": "preformatted", "code_block": "preformatted", "blockquote": "quote"}.get(node.type, "section")
    return {"type": f"rich_text_{kind}", "elements": _spans(node, {})}


def _spans(node, style):
    if node.type in _STYLES:
        style = style | {_STYLES[node.type]: True}
    if node.type in ("link", "image"):
        return [{"type": "link", "url": node.attrs.get("href") or node.attrs.get("src"), "text": _plain(node)}]
    if node.children:
        return [span for child in node.children for span in _spans(child, style)]
    text = "\n" if node.type.endswith("break") else node.content if node.token else ""
    return [{"type": "text", "text": text, **({"style": style} if style else {})}] if text else []


def _plain(node):
    return "".join(span["text"] for child in node.children for span in _spans(child, {}))


def _table(node):
    rows = (row for part in node.children for row in part.children)
    return {"type": "table", "rows": [[_rich_text([cell]) for cell in row.children] for row in rows]}


_APART = {
    "heading": lambda node: {"type": "header", "text": {"type": "plain_text", "text": _plain(node)}},
    "hr": lambda node: {"type": "divider"},
    "table": _table,
    "fence": lambda node: _rich_text([node]),
}
