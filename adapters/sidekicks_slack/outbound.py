"""Renders the bridge's content as Slack messages. Pure."""

import re
from functools import cache, lru_cache
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sidekicks_bridge.chat.markdown import code, code_block, shorten
from sidekicks_bridge.chat.outgoing import Author, Button, Content
from sidekicks_slack.api import Json
from sidekicks_slack.markup import escape

# Slack allows 12,000 characters of Markdown, 10,000 in tables, 100 rows of 20 cells, and 50 blocks once it is expanded.
_CHARACTERS, _ROWS, _COLUMNS, _BLOCKS = 9_800, 98, 20, 46
_OWN_BLOCK = ("heading_open", "hr", "table_open", "fence")
_MAY_HAVE_BLOCKS = re.compile(r"[#|]|```|~~~|[-=*_][ \t]*[\r\n]|[-=*_][ \t]*\Z")
_PING = re.compile(
    r"<(?=\\?(?:[@#]\w|!(?i:here|channel|everyone|group|subteam|date)))"
    r"|(?<![^\W_])@(?=(?i:here|channel|everyone|group)(?![^\W_]))"  # An underscore may only be emphasis.
)
_JOINER = "\u2060"
_STYLES = {"plain": {}, "go": {"style": "primary"}, "stop": {"style": "danger"}}
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_OUTLINE = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])


def inert(markdown: str) -> str:
    """Break pings and images with an invisible character. Unlike an entity, it reads the same in and out of code."""
    if "![" in markdown and "<img " in _MARKDOWN.render(markdown):
        markdown = markdown.replace("![", f"!{_JOINER}[")
    return _PING.sub(rf"\g<0>{_JOINER}", markdown)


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
    texts = (_shown(content.text), _shown(content.footer))
    kinds = [token.type for text in texts for token in _outline(text)]
    blocks = 2 * sum(kind in _OWN_BLOCK for kind in kinds)  # Each, and the text after it.
    length = len("\n".join(texts).encode("utf-16")) / 2
    return max(length / _CHARACTERS, blocks / _BLOCKS, kinds.count("tr_open") / _ROWS)


def _shown(markdown: str) -> str:
    """Return the Markdown to post. A table that is too wide for Slack becomes code: no way of cutting it would help."""
    tokens = _outline(markdown)
    wide = [token.map for at, token in enumerate(tokens) if token.map and _columns(tokens, at) > _COLUMNS]
    if wide:
        lines = re.split(r"\r\n?|\n", markdown)
        for start, end in reversed(wide):
            lines[start:end] = [code_block("\n".join(lines[start:end]))]
        markdown = "\n".join(lines)
    return inert(markdown)


def _columns(tokens: list[Token], at: int) -> int:
    if tokens[at].type != "table_open":
        return 0
    header = takewhile(lambda token: token.type != "tr_close", (tokens[n] for n in range(at, len(tokens))))
    return sum(token.type == "th_open" for token in header)


@lru_cache(maxsize=8)  # A text is measured, then sent.
def _outline(markdown: str) -> list[Token]:
    return _OUTLINE.parse(markdown) if _MAY_HAVE_BLOCKS.search(markdown) else []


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
