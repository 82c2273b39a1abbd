"""Renders the bridge's content as Matrix events. Pure."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape
from itertools import pairwise
from urllib.parse import quote

import nh3
from markdown_it.token import Token

from sidekicks_bridge.chat.events import MessageId, UserId
from sidekicks_bridge.chat.formulas import formulas_as_code
from sidekicks_bridge.chat.markdown_parser import parse_load, rendering_parser
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_matrix.api import Json, compact
from sidekicks_matrix.inbound import AUTOMATED
from sidekicks_matrix.portable_markup import with_portable_tags

# An event holds 65,536 bytes with its envelope, and encryption makes it a third larger.
_PLAIN_BYTES, _ENCRYPTED_BYTES = 60_000, 44_000
_RELATION_BYTES = 1000
_FALLBACK = 200
_DEEPEST = 19
"""The parser drops what is nested further, and all that follows it."""

_OPTIONS = {"breaks": True, "xhtmlOut": False}
# A link's definition would vanish from a message that does not also use it.
_MARKDOWN = rendering_parser(**_OPTIONS).enable("strikethrough").disable("reference")
_WITHOUT_TABLES = rendering_parser(**_OPTIONS).enable("strikethrough").disable(["reference", "table"])
_CLEANER = nh3.Cleaner(
    tags={
        *("p", "br", "hr", "blockquote", "ul", "ol", "li"),
        *("a", "strong", "em", "del", "code", "pre"),
    },
    attributes={"a": {"href"}, "code": {"class"}, "ol": {"start"}},
    url_schemes={"http", "https", "ftp", "mailto"},
    url_relative="deny",
    link_rel=None,
)


def _image_as_link(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Render an image as a link: it would be fetched as soon as it is shown."""
    source = str(tokens[index].attrGet("src"))
    return f'<a href="{escape(source)}">{escape(tokens[index].content or source)}</a>'


_MARKDOWN.add_render_rule("image", _image_as_link)
# Element X drops <s>, so struck words would read as meant.
_MARKDOWN.add_render_rule("s_open", lambda *_: "<del>")
_MARKDOWN.add_render_rule("s_close", lambda *_: "</del>")


@lru_cache(maxsize=16)  # A text is measured, then sent.
def to_html(markdown: str) -> str:
    # Clients show the last newline of a code block as an empty line.
    return _CLEANER.clean(_render(markdown)).replace("\n</code>", "</code>").strip() if markdown else ""


def _render(markdown: str) -> str:
    """Render Markdown, more plainly wherever its rules would drop words, since clients show only the HTML."""
    source = formulas_as_code(markdown)
    tokens = _MARKDOWN.parse(source)
    if _drops_cells(source, tokens):
        tokens = _WITHOUT_TABLES.parse(source)
    if any(part.level >= _DEEPEST for token in tokens for part in (token, *(token.children or ()))):
        return f"<pre><code>{escape(markdown)}</code></pre>"
    return str(_MARKDOWN.renderer.render(with_portable_tags(tokens), _MARKDOWN.options, {}))


def _drops_cells(markdown: str, tokens: Sequence[Token]) -> bool:
    """Return whether a row has more cells than its header, as when its code holds a pipe. They would be lost."""
    lines, missing = re.split(r"\r\n?|\n", markdown), 0
    for before, token in pairwise(tokens):
        if before.type == "tr_open" and before.map and token.type == "td_open":
            missing += sum(map(str.isalnum, lines[before.map[0]]))
        elif before.type == "td_open":
            missing -= sum(map(str.isalnum, token.content))
    return missing > 0


def message(content: Content, name_of: Callable[[UserId], str]) -> Json:
    """Return the event content. Matrix has no private message within a room, so one for one person names them."""
    author = f"{content.author.icon} {content.author.title}".strip() if content.author else ""
    text, html = _addressed(content.text, [content.only_for] if content.only_for else [], name_of)
    footer, footer_html = _addressed(content.footer, content.notify, name_of)
    return {
        # Notices are never answered by other bots, and never notify, even with a mention.
        "msgtype": "m.text" if content.notify else "m.notice",
        "body": "\n\n".join(filter(None, (author, text, footer))),
        "format": "org.matrix.custom.html",
        "formatted_body": _opened(f"<strong>{escape(author)}</strong><br>" if author else "", html + footer_html),
        # Always present: without it, servers look for names and @room in the body.
        "m.mentions": {"user_ids": list(content.notify)} if content.notify else {},
        # MSC4095: asks clients not to have the homeserver fetch the links.
        "com.beeper.linkpreviews": [],
    }


def _addressed(markdown: str, users: Sequence[UserId], name_of: Callable[[UserId], str]) -> tuple[str, str]:
    """Return the text and its HTML, each after the names of these people."""
    names = "".join(f"{name_of(user)}: " for user in users)
    pills = "".join(
        f'<a href="https://matrix.to/#/{quote(user, safe="@:")}">{escape(name_of(user))}</a>: ' for user in users
    )
    html = to_html(markdown)
    return names + markdown, _opened(pills, html)


def _opened(words: str, html: str) -> str:
    """Put the words into the first paragraph. On a line of their own they would seem part of the message above."""
    if html.startswith("<p>") or not words:
        return html.replace("<p>", f"<p>{words}", 1)
    return f"<p>{words.removesuffix('<br>')}</p>{html}"


def as_agents_own(body: Json) -> Json:
    """Return the body as an ordinary message, which clients do not grey out as they do a notice."""
    return {**body, "msgtype": "m.text", AUTOMATED: True}


def in_thread(body: Json, root: MessageId) -> Json:
    relation = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True, "m.in_reply_to": {"event_id": root}}
    return {**body, "m.relates_to": relation}


def as_edit(body: Json, original: MessageId) -> Json:
    """Return the body as an edit. The fallback for old clients is short: a full copy would halve what fits."""
    fallback = body["body"] if len(body["body"]) <= _FALLBACK else body["body"][:_FALLBACK] + "…"
    return {
        "msgtype": body["msgtype"],
        "body": f"* {fallback}",
        "m.mentions": {},  # Only this one pings; the list in the new content does not.
        "m.new_content": body,
        **({AUTOMATED: True} if AUTOMATED in body else {}),
        "m.relates_to": {"rel_type": "m.replace", "event_id": original},
    }


def fullness(content: Content, name_of: Callable[[UserId], str], *, encrypted: bool) -> float:
    """Return the share of an event that the content takes, measured as an edit, which is the larger form."""
    load = parse_load(content.text) + parse_load(content.footer)
    if load > 1:
        return load
    size = _size(as_edit(message(content, name_of), MessageId("")))
    return max(load, size / (_ENCRYPTED_BYTES if encrypted else _PLAIN_BYTES))


def fit_to_encrypt(event: Json) -> Json:
    """Drop the HTML of an event that was measured before encryption was switched on and is too large now."""
    return event if _size(event) <= _ENCRYPTED_BYTES + _RELATION_BYTES else _without_html(event)


def _without_html(body: Json) -> Json:
    kept = {key: value for key, value in body.items() if key not in ("format", "formatted_body")}
    return kept | ({"m.new_content": _without_html(body["m.new_content"])} if "m.new_content" in body else {})


def _size(event: Json) -> int:
    return len(compact(event).encode(errors="replace"))
