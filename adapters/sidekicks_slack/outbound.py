"""Renders the bridge's content as Slack messages. Pure."""

import re
from functools import cache, lru_cache

from markdown_it.token import Token

from sidekicks_bridge.chat.formulas import formulas_as_code
from sidekicks_bridge.chat.markdown import code, code_block, shorten
from sidekicks_bridge.chat.markdown_parser import outline, parse_load, rendering_parser, source_lines
from sidekicks_bridge.chat.outgoing import Author, Button, Content
from sidekicks_slack.api import Json
from sidekicks_slack.markup import escape

# Slack allows 12,000 characters of Markdown, 10,000 in tables, 100 rows of 20 cells, and 50 blocks once it is expanded.
_CHARACTERS, _ROWS, _COLUMNS, _BLOCKS = 9_800, 98, 20, 46
_OWN_BLOCK = ("heading_open", "hr", "table", "fence")
_MAY_HAVE_BLOCKS = re.compile(r"[#|]|```|~~~|[-=*_][ \t]*[\r\n]|[-=*_][ \t]*\Z")
_PING = re.compile(
    r"<(?=\\?(?:[@#]\w|!(?i:here|channel|everyone|group|subteam|date)))"
    r"|(?<![^\W_])@(?=(?i:here|channel|everyone|group)(?![^\W_]))"  # An underscore may only be emphasis.
)
_JOINER = "\u2060"
_STYLES = {"plain": {}, "go": {"style": "primary"}, "stop": {"style": "danger"}}
_MARKDOWN = rendering_parser()


def inert(markdown: str) -> str:
    """Break pings and images with an invisible character. Unlike an entity, it reads the same in and out of code."""
    if "![" in markdown and _may_have_image(markdown):
        markdown = markdown.replace("![", f"!{_JOINER}[")
    return _PING.sub(rf"\g<0>{_JOINER}", markdown)


def _may_have_image(markdown: str) -> bool:
    """Return False if each `![` is harmless, as in code. A table is not trusted to be parsed as Slack would."""
    if any(token.type == "table" and "![" in token.content for token in _outline(markdown)):
        return True
    return any(child.type == "image" for token in _MARKDOWN.parse(markdown) for child in token.children or ())


def message(content: Content) -> Json:
    """Return the fields that a post and an edit have in common."""
    pings = "".join(f"<@{user}>: " for user in content.notify)
    texts = (_shown(content.text), pings + _shown(content.footer))
    blocks: list[Json] = [{"type": "markdown", "text": text} for text in texts if text.strip()]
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
    if load > 1:
        return load
    texts = (_shown(content.text), _shown(content.footer))
    tokens = [token for text in texts for token in _outline(text)]
    blocks = 2 * sum(token.type in _OWN_BLOCK for token in tokens)  # Each, and the text after it.
    rows: int = sum(token.meta["rows"] for token in tokens if token.type == "table")
    length = len("\n".join(texts).encode("utf-16")) / 2
    return max(load, length / _CHARACTERS, blocks / _BLOCKS, rows / _ROWS)


@lru_cache(maxsize=8)  # A text is measured, then sent.
def _shown(markdown: str) -> str:
    """Return the Markdown to post. A table that is too wide for Slack becomes code: no way of cutting it would help."""
    tables = (token for token in _outline(markdown) if token.type == "table")
    wide = [table.map for table in tables if table.map and table.meta["columns"] > _COLUMNS]
    if wide:
        lines = source_lines(markdown)
        for start, end in reversed(wide):
            lines[start:end] = [code_block("".join(lines[start:end])) + "\n"]
        markdown = "".join(lines)
    return inert(formulas_as_code(markdown))


def _outline(markdown: str) -> list[Token]:
    return outline(markdown) if _MAY_HAVE_BLOCKS.search(markdown) else []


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
