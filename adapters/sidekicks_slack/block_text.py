"""Extracts the text of a message's blocks and attachments, which is all that an alert or a table has. Pure."""

from typing import Any

from sidekicks_bridge.chat.linked_messages import quotation_heading
from sidekicks_slack.api import Json
from sidekicks_slack.markup import escape

_INLINE = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")
_PARTS = (
    *("author_name", "pretext", "title", "title_link", "text", "value"),
    *("fields", "elements", "tasks", "blocks", "footer"),
)


def beyond_text(message: Json) -> str:
    """Return what the blocks and attachments add to the message's `text`, which mirrors what a person typed."""
    typed = bool(message.get("text"))
    blocks = [block for block in message.get("blocks") or () if not (typed and block.get("type") == "rich_text")]
    parts = [*map(_text, blocks), *map(_attachment_text, message.get("attachments") or ())]
    return "\n".join(part for part in parts if part and part != message.get("text"))


def quoted_messages(message: Json) -> list[Json]:
    """Return the attachments that show another message: one that is forwarded, or the preview of a link to one."""
    return [item for item in message.get("attachments") or () if _is_message(item)]


def _is_message(attachment: Json) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def _attachment_text(attachment: Json) -> str:
    if not _is_message(attachment):
        # The preview of any other link is the linked site's text, not the sender's.
        return "" if "from_url" in attachment else _text(attachment) or attachment.get("fallback", "")
    heading = quotation_heading(attachment.get("author_name") or "", attachment.get("from_url") or "forwarded")
    inner = [item.get("message", {}) for item in attachment.get("message_blocks") or ()]
    more = [beyond_text(message | {"text": attachment.get("text")}) for message in inner]
    return _text([escape(heading), attachment | {"author_name": None}, *more, attachment.get("attachments")])


def _text(node: Any) -> str:
    match node:
        case str():
            return node
        case list():
            return "\n".join(filter(None, map(_text, node)))
        case {"type": "table", "rows": [*rows]} if rows:
            lines = [_row(row) for row in rows]
            return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
        case {"type": "text" | "plain_text" | "raw_text" | "markdown", "text": str(text)}:
            return escape(text)
        case {"type": "raw_number"}:
            return escape(str(node.get("text", node.get("value", ""))))
        case {"type": "link", "url": str(url)}:
            return f"<{escape(url)}|{escape(node.get('text') or url)}>"
        case {"type": "user", "user_id": str(user)}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": str(channel)}:
            return f"<#{channel}>"
        case {"type": "emoji", "name": str(name)}:
            return f":{name}:"
        case {"type": "actions"}:
            return ""
        case {"type": str(kind), "elements": [*elements]} if kind in _INLINE:
            return "".join(map(_text, elements))
        case dict():
            return _text([node.get(part) for part in _PARTS])
    return ""


def _row(cells: list[Any]) -> str:
    return "| " + " | ".join(" ".join(_text(cell).split()) for cell in cells) + " |"
