"""The port's content as Slack messages. Pure."""

import re
from functools import cache

from markdown_it import MarkdownIt

from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.chat.outgoing import Author, Button, Content
from sidekicks_slack.api import Json
from sidekicks_slack.markup import escape

# Slack allows 12,000 characters of Markdown, 10,000 in tables, 100 rows a table and 50 blocks once it is expanded.
_CHARACTERS, _ROWS, _BLOCKS = 9_800, 98, 46
_OWN_BLOCK = re.compile(r"^[ >]*(?:#|```|~~~|[-=*_|:][-=*_|: ]*[-=*_|]\s*$)", re.MULTILINE)
_FENCED = re.compile(r"^(`{3,}+)[^`\n]*$.*?(?:^\1|\Z)", re.MULTILINE | re.DOTALL)
_ROW = re.compile(r"^.*\|", re.MULTILINE)
_PING = re.compile(
    r"<(?=\\?(?:[@#]\w|!(?i:here|channel|everyone|group|subteam|date)))|(?<!\w)@(?=(?i:here|channel|everyone|group)\b)"
)
_JOINER = "\u2060"
_STYLES = {"plain": {}, "go": {"style": "primary"}, "stop": {"style": "danger"}}
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


def inert(markdown: str) -> str:
    """Breaks pings and images with an invisible character. Unlike an entity, it reads the same in and out of code."""
    if "![" in markdown and "<img " in _MARKDOWN.render(markdown):
        markdown = markdown.replace("![", f"!{_JOINER}[")
    return _PING.sub(rf"\g<0>{_JOINER}", markdown)


def message(content: Content) -> Json:
    """What a post and an edit have in common."""
    pings = "".join(f"<@{user}>: " for user in content.notify)
    texts = (inert(content.text), pings + inert(content.footer))
    blocks: list[Json] = [{"type": "markdown", "text": text} for text in texts if text.strip()]
    if content.buttons:
        blocks.append({"type": "actions", "elements": [_button(button) for button in content.buttons]})
    # The fallback is what a notification shows.
    return {"text": pings + escape(inert(shorten(content.text.strip() or content.footer, 200))), "blocks": blocks}


def empty_file(name: str, author: Author | None) -> Content:
    """What is posted in place of a file that has no bytes."""
    return Content(footer=f"{code(name)} is empty, and Slack takes no empty files.", author=author)


def persona(author: Author | None) -> Json:
    """An icon that Slack has no name for goes before the title."""
    if author is None:
        return {}
    if name := _emoji_name(author.icon):
        return {"username": author.title[:80], "icon_emoji": name}
    return {"username": f"{author.icon} {author.title}".strip()[:80]}


def fullness(content: Content) -> float:
    text = inert(f"{content.text}\n{content.footer}")
    prose = _FENCED.sub("```", text)
    blocks = 2 * len(_OWN_BLOCK.findall(prose))  # Each heading, rule, table or fence, and the text after it.
    return max(len(text.encode("utf-16")) / 2 / _CHARACTERS, blocks / _BLOCKS, len(_ROW.findall(prose)) / _ROWS)


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": inert(shorten(button.label, 60))}
    return {"type": "button", "action_id": button.value, "value": button.value, "text": label, **_STYLES[button.style]}


@cache
def _emoji_name(icon: str) -> str | None:
    if not icon or re.fullmatch(r":[\w+-]+:", icon):
        return icon
    from emoji_data_python import emoji_data  # The table that Slack uses. Slow to load, and not needed without icons.

    bare = icon.replace("\ufe0f", "")
    return next((f":{emoji.short_name}:" for emoji in emoji_data if emoji.char.replace("\ufe0f", "") == bare), None)
