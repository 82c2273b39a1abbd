"""Whom a message would ping, and whether it holds a link that Slack could fetch."""

import re

from tests.support.slack.blocks import objects

_TOKEN = re.compile(r"<(?:@([UW]\w+)|(!(?:here|channel|everyone|group|subteam\^\w+)))(?:\|[^>]*)?>")
_BARE = re.compile(r"(?<![^\W_])@(here|channel|everyone)(?![^\W_])", re.IGNORECASE)
# Documented: Slack makes links of bare domains too. Assumed: which endings count.
_LINK = re.compile(r"https?://\S|\bwww\.\w|\w\.(?:com|org|net|io|dev)\b", re.IGNORECASE)


def pings(text, blocks):
    """User ids, `!here`, `!channel`, `!everyone` and `!subteam^ID`.

    Reported: angle tokens are live in markdown blocks. Assumed, since it is unknown: they are live in code too, and
    so is a bare `@here`, anywhere but in plain or verbatim text.
    """
    return list(dict.fromkeys([*_in_text(text), *(ping for item in objects(blocks) for ping in _in_object(item))]))


def _in_text(text, bare=True):
    tokens = [user or special for user, special in _TOKEN.findall(text)]
    return tokens + [f"!{word.lower()}" for word in _BARE.findall(text) if bare]


def _in_object(item):
    match item.get("type"):
        case "markdown" | "mrkdwn":
            return _in_text(item["text"], bare=not item.get("verbatim"))
        case "plan" | "task_card":  # Assumed, although their titles are documented as plain text.
            return _in_text(item["title"])
        case "user":
            return [item["user_id"]]
        case "usergroup":
            return [f"!subteam^{item['usergroup_id']}"]
        case "broadcast":
            return [f"!{item['range']}"]
    return []


def has_link(text, blocks):
    texts = [item["text"] for item in objects(blocks) if item.get("type") in ("markdown", "mrkdwn")]
    return any(map(_LINK.search, [text, *texts])) or any(item.get("type") == "link" for item in objects(blocks))
