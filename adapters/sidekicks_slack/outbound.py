"""Renders the bridge's content as Slack messages. Pure."""

import re
from functools import cache, lru_cache
from itertools import groupby

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from sidekicks_bridge.chat.formulas import formulas_as_code
from sidekicks_bridge.chat.markdown import code, code_block, plain, shorten
from sidekicks_bridge.chat.markdown_parser import outline, parse_load, rendering_parser, source_lines
from sidekicks_bridge.chat.outgoing import Author, Button, Content, Plan
from sidekicks_slack.api import Json
from sidekicks_slack.markup import escape
from sidekicks_slack.rich_text import rich_text

# Slack allows 12,000 characters of Markdown, 10,000 in tables, 100 rows of 20 cells, and 50 blocks once it is expanded.
_CHARACTERS, _ROWS, _COLUMNS, _BLOCKS = 9_800, 98, 20, 46
_OWN_BLOCK = ("heading_open", "hr", "table", "fence")
_MAY_HAVE_BLOCKS = re.compile(r"[#|]|```|~~~|[-=*_][ \t]*[\r\n]|[-=*_][ \t]*\Z")
_PING = re.compile(
    r"<(?=\\?(?:[@#]\w|!(?i:here|channel|everyone|group|subteam|date)))"
    r"|(?<![^\W_])@(?=(?i:here|channel|everyone|group)(?![^\W_]))"  # An underscore may only be emphasis.
)
_DEEPEST = 10
_JOINER = "\u2060"
_STYLES = {"plain": {}, "go": {"style": "primary"}, "stop": {"style": "danger"}}
_TASK_STATES = {"pending": "pending", "in_progress": "in_progress", "completed": "complete"}
_STEP_MARKS = {"pending": "☐", "in_progress": "▸", "completed": "☑"}
_CODE = ("fence", "code_block", "code_inline")
_MARKDOWN = rendering_parser().enable("strikethrough")


def inert(markdown: str) -> str:
    """Break pings and images with an invisible character. Code that this would change is sent as rich text instead."""
    if "![" in markdown and _may_have_image(markdown):
        markdown = markdown.replace("![", f"!{_JOINER}[")
    return _PING.sub(rf"\g<0>{_JOINER}", markdown)


def _may_have_image(markdown: str) -> bool:
    """Return False if each `![` is harmless, as in code. A table is not trusted to be parsed as Slack would."""
    if any(token.type == "table" and "![" in token.content for token in _outline(markdown)):
        return True
    tokens, _ = _parse(markdown)
    return any(child.type == "image" for token in tokens for child in token.children or ())


@lru_cache(maxsize=1)
def _parse(markdown: str) -> tuple[list[Token], bool]:
    """Return the tokens, and whether the text defines links by reference."""
    found: Json = {}
    return _MARKDOWN.parse(markdown, found), bool(found.get("references"))


def message(content: Content) -> Json:
    """Return the fields that a post and an edit have in common."""
    if content.plan:
        return {"text": escape(inert(content.plan.title)), "blocks": [_plan(content.plan)]}
    pings = "".join(f"<@{user}>: " for user in content.notify)
    footer = list(_blocks(content.footer))
    if pings:
        after = footer.pop(0)["text"] if footer and footer[0]["type"] == "markdown" else ""
        footer.insert(0, {"type": "markdown", "text": pings + after})
    blocks = [*_blocks(content.text), *footer]
    if content.buttons:
        blocks.append({"type": "actions", "elements": [_button(button) for button in content.buttons]})
    # The fallback is what a notification shows.
    return {"text": pings + escape(inert(shorten(content.text.strip() or content.footer, 200))), "blocks": blocks}


def unformatted(content: Content) -> Json:
    """Return the same message with its Markdown left as text, which Slack reads nothing into."""
    usual = message(content)
    elements = [{"type": "text", "text": f"{content.text}\n\n"}] if content.text.strip() else []
    elements += [{"type": "user", "user_id": user} for user in content.notify]
    elements += [{"type": "text", "text": f" {content.footer}"}] if content.footer.strip() else []
    text = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}
    return usual | {"blocks": [text, *(block for block in usual["blocks"] if block["type"] == "actions")]}


def plan_as_list(plan: Plan, author: Author | None) -> Content:
    """Return what is posted in place of a plan block."""
    steps = (f"- {_STEP_MARKS[step.state]} {plain(step.text)}" for step in plan.steps)
    return Content("\n".join([plain(plan.title), "", *steps]), author=author)


def empty_file(name: str, author: Author | None) -> Content:
    """Return what is posted in place of a file that has no bytes."""
    return Content(footer=f"{code(name)} is empty, and Slack takes no empty files.", author=author)


def persona(author: Author | None) -> Json:
    """Return the fields that name the author. An icon that Slack has no name for goes before the title."""
    if author is None:
        return {}
    if name := _emoji_name(author.icon):
        return {"username": author.title[:80], "icon_emoji": name}
    return {"username": f"{author.icon} {author.title}".strip()[:80]}


def fullness(content: Content) -> float:
    load = parse_load(content.text) + parse_load(content.footer)
    if "![" in content.text or _PING.search(content.text):  # It may need rich text, which is twice the work.
        load *= 2
    if load > 1:
        return load
    sent = (*_blocks(content.text), *_blocks(content.footer))
    texts = [block["text"] for block in sent if block["type"] == "markdown"]
    tokens = [token for text in texts for token in _outline(text)]
    own_blocks = sum(token.type in _OWN_BLOCK for token in tokens) + len(sent) - len(texts)
    blocks = 2 * own_blocks  # Each, and the text after it.
    rows: int = sum(token.meta["rows"] for token in tokens if token.type == "table")
    length = len("\n".join(map(_all_text, sent)).encode("utf-16")) / 2
    return max(load, length / _CHARACTERS, blocks / _BLOCKS, rows / _ROWS)


def _all_text(element: Json) -> str:
    return "".join([element.get("text", ""), element.get("url", ""), *map(_all_text, element.get("elements", ()))])


@lru_cache(maxsize=8)  # A text is measured, then sent.
def _blocks(markdown: str) -> tuple[Json, ...]:
    """Return the text as Markdown blocks, and as rich text each part whose code has to be copied as it was written."""
    markdown = formulas_as_code(_narrow(markdown))
    safe = inert(markdown)
    if safe == markdown:
        return _markdown_block(safe)
    tokens, has_references = _parse(markdown)
    nodes = SyntaxTreeNode(_without_deep_emphasis(tokens)).children
    breaks_images = safe.count("![") < markdown.count("![")

    def has_endangered_code(node: SyntaxTreeNode) -> bool:
        codes = (part.content for part in node.walk() if part.type in _CODE)
        return any(_PING.search(text) or (breaks_images and "![" in text) for text in codes)

    if not any(map(has_endangered_code, nodes)):
        return _markdown_block(safe)
    if has_references:  # A link and its definition cannot be in different blocks.
        return (rich_text(nodes),)
    lines = source_lines(markdown)
    blocks: list[Json] = []
    for is_rich, group in groupby(nodes, has_endangered_code):
        run = list(group)
        spanned = [line for node in run for line in node.map or ()]
        blocks += [rich_text(run)] if is_rich else _markdown_block(inert("".join(lines[spanned[0] : spanned[-1]])))
    return tuple(blocks)


def _without_deep_emphasis(tokens: list[Token]) -> list[Token]:
    """Drop the marks that nest too deeply for a tree, which is built by recursion. The parser limits all others."""
    for token in tokens:
        if token.children:
            inner = _without_deep_emphasis(token.children)
            token.children = [child for child in inner if not child.nesting or child.level < _DEEPEST]
    return tokens


def _markdown_block(text: str) -> tuple[Json, ...]:
    return ({"type": "markdown", "text": text},) if text.strip() else ()


def _narrow(markdown: str) -> str:
    """Turn each table that is too wide for Slack into code: no way of cutting it would help."""
    tables = (token for token in _outline(markdown) if token.type == "table")
    wide = [table.map for table in tables if table.map and table.meta["columns"] > _COLUMNS]
    if wide:
        lines = source_lines(markdown)
        for start, end in reversed(wide):
            lines[start:end] = [code_block("".join(lines[start:end])) + "\n"]
        markdown = "".join(lines)
    return markdown


def _outline(markdown: str) -> list[Token]:
    return outline(markdown) if _MAY_HAVE_BLOCKS.search(markdown) else []


def _plan(plan: Plan) -> Json:
    """With no `block_id`, Slack makes the new one that each update needs."""
    tasks = [
        {"type": "task_card", "task_id": str(place), "title": inert(step.text), "status": _TASK_STATES[step.state]}
        for place, step in enumerate(plan.steps)
    ]
    return {"type": "plan", "title": inert(plan.title), "tasks": tasks}


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": shorten(inert(button.label), 70)}
    return {"type": "button", "action_id": button.value, "value": button.value, "text": label, **_STYLES[button.style]}


@cache
def _emoji_name(icon: str) -> str | None:
    if not icon or re.fullmatch(r":[\w+-]+:", icon):
        return icon
    from emoji_data_python import emoji_data  # The table that Slack uses. Slow to load, and not needed without icons.

    bare = icon.replace("\ufe0f", "")
    return next((f":{emoji.short_name}:" for emoji in emoji_data if emoji.char.replace("\ufe0f", "") == bare), None)
