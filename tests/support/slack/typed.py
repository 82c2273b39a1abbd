"""What Slack makes of a person's text: the wire text, and the rich text beside it."""

import re
from uuid import uuid4

EMOJI = {"robot_face": "🤖", "mag": "🔍", "rocket": "🚀", "wrench": "🔧", "tada": "🎉"}

_CODE = r"```.+?```|`[^`\n]+`"
_LINKABLE = re.compile(
    rf"(?P<code>{_CODE})"
    r"|(?P<url>https?://[^\s<>\"`|]*[\w/])"
    r"|(?<![\w.+-])(?P<mail>[\w.+-]+@[\w-]+\.(?:com|org|net)\b)"
    r"|(?<![\w./@-])(?P<domain>[\w-]+\.(?:com|org|net)\b(?:/[^\s<>\"`|]*[\w/])?)",
    re.DOTALL,
)
_INLINE = re.compile(rf"(`[^`\n]+`|<[^<>]+>|:(?:{'|'.join(EMOJI)}):)")


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def wire(text):
    """Documented: three characters are escaped, addresses become links, and emoji become their names."""
    parts, end = [], 0
    for match in _LINKABLE.finditer(text):
        parts += [_prose(text[end : match.start()]), _link(match.lastgroup, escape(match[0]))]
        end = match.end()
    return "".join(parts) + _prose(text[end:])


def _prose(text):
    for name, emoji in EMOJI.items():
        text = text.replace(emoji, f":{name}:")
    return escape(text)


def _link(kind, text):
    return {"code": "{0}", "url": "<{0}>", "mail": "<mailto:{0}|{0}>", "domain": "<http://{0}|{0}>"}[kind].format(text)


def block_id():
    return uuid4().hex[:5]


def rich_text(text):
    """The blocks for wire text. Unlike the text, they hold no entities."""
    parts = re.split(r"```(.+?)```", text, flags=re.DOTALL)
    elements = [_fence(part) if number % 2 else _section(part) for number, part in enumerate(parts) if part]
    return [{"type": "rich_text", "block_id": block_id(), "elements": elements}] if elements else []


def _fence(text):
    return {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": unescape(text)}]}


def _section(text):
    parts = enumerate(_INLINE.split(text))
    elements = [_span(part) if n % 2 else {"type": "text", "text": unescape(part)} for n, part in parts if part]
    return {"type": "rich_text_section", "elements": elements}


def _span(part):
    inner = part[1:-1]
    if part[0] == "`":
        return {"type": "text", "text": unescape(inner), "style": {"code": True}}
    if part[0] == ":":
        return {"type": "emoji", "name": inner, "unicode": f"{ord(EMOJI[inner]):x}"}
    return _token(inner)


def _token(inner):
    target, _, label = inner.partition("|")
    for prefix, kind in (("@", "user"), ("#", "channel"), ("!subteam^", "usergroup")):
        if target.startswith(prefix):
            return {"type": kind, f"{kind}_id": target.removeprefix(prefix)}
    if target.startswith("!"):
        return {"type": "broadcast", "range": target[1:]}
    return {"type": "link", "url": unescape(target), **({"text": unescape(label)} if label else {})}
