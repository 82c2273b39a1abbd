"""Matrix events, in and out."""

import re
from html import escape
from html.parser import HTMLParser

from hypothesis import strategies as st

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_bridge.routing.commands import read_command
from sidekicks_bridge.routing.mentions import is_agent_command, parse_mentions
from sidekicks_matrix import outbound
from sidekicks_matrix.inbound import MatrixEventParser
from tests.fuzz.slack import NAMES
from tests.fuzz.target import MARKDOWN, SPACES, Target, texts, words

READER = MatrixEventParser("!r", "@bot:x.org", False, lambda _: "Helper")
PILL = '<a href="https://matrix.to/#/@bot:x.org">'
HTML = [
    *SPACES,
    *(PILL, f"{PILL}Helper</a>", "</a>", "<a ", "<", ">", "</", "<!", "<![", "<!--", "<?", '"', "'", "=", "<script>"),
    *(
        "<div>",
        "href=",
        "<mx-reply>",
        "&",
        "&#",
        "&#x",
        "9",
        "9" * 50,
        ";",
        "Helper",
        "@bot:x.org",
        "[",
        "](",
        "`",
        "```",
        "> <@",
        "WORD",
    ),
]
POSTED = [*MARKDOWN, "<script>", "<img src=x>", "javascript:", "https://x.org/", "@room", "\n[a]: ", "\n|a|\n|-|\n"]
FIELDS = [
    *("body", "formatted_body", "msgtype", "m.relates_to", "rel_type", "event_id", "m.in_reply_to", "m.mentions"),
    *("user_ids", "m.new_content", "is_falling_back", "filename", "info", "size", "mimetype", "file", "url", "key"),
]
JSON = st.recursive(
    st.sampled_from([None, True, -1, 2**70, "m.thread", "m.replace", "m.annotation", "m.file", "$e", "", "@bot:x.org"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
    max_leaves=8,
)
TAGS = {
    *("p", "br", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "ul", "ol", "li", "a", "strong", "em", "s"),
    *("code", "pre", "del"),
}


def read(content, kind="m.room.message"):
    return READER.read({"type": kind, "event_id": "$e", "sender": "@a:x.org", "content": content})


def check_inbound(case):
    body, html, name, more = case
    for kind in ("m.room.message", "m.reaction", "m.room.redaction"):
        read({"body": body, "formatted_body": html} | more, kind)
    text = read({"body": body + BOT, "formatted_body": html}).text
    assert BOT not in text or "@bot:x.org" in body + html
    assert "@bot:x.org" in html or words(text) == words(body)
    pill = f'<a href="https://matrix.to/#/@eve:x.org">{escape(name)}</a>'
    address = parse_mentions(text := read({"body": name, "formatted_body": pill}).text, ["coder"])
    assert not (address.agents or address.bot or read_command(text) or is_agent_command(text.lstrip())), "a name"


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.depth = 0

    def handle_starttag(self, tag, attrs):
        self.depth += tag not in ("br", "hr")
        assert tag in TAGS and self.depth <= 100
        for name, value in attrs:
            assert name in ("class", "start") or (name == "href" and re.match("(?i)https?:|ftp:|mailto:", value))

    def handle_endtag(self, tag):
        self.depth -= 1


def check_outbound(text):
    event = outbound.message(Content(text), str)
    assert (event["body"], event["m.mentions"]) == (text, {})
    Page().feed(event["formatted_body"])
    # A fence's first line and the target of a link are not shown.
    shown = re.sub(r"(?s)(```|~~~)[^\n\r]*|\]\(.*", "", text)
    assert set(words(shown)) <= set(words(event["formatted_body"]))


TARGETS = [
    Target(
        "matrix-in",
        st.tuples(texts(HTML, 10), texts(HTML, 10), texts(NAMES, 4), st.dictionaries(st.sampled_from(FIELDS), JSON)),
        check_inbound,
        HTML,
        lambda text: read({"body": text, "formatted_body": text}),
    ),
    Target("matrix-out", texts(POSTED), check_outbound, POSTED, outbound.to_html),
]
