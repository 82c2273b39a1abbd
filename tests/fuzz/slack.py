"""Slack's wire text, and what is posted, which the fake's rules judge."""

from hypothesis import strategies as st

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.outgoing import Button, Content
from sidekicks_bridge.routing.commands import read_command
from sidekicks_bridge.routing.mentions import is_agent_command, parse_mentions
from sidekicks_slack import outbound
from sidekicks_slack.markup import escape, people_in, readable
from tests.fuzz.target import MARKDOWN, SPACES, Target, texts, words
from tests.support.slack.blocks import accept, objects
from tests.support.slack.effects import pings

WIRE = [*SPACES, "<", ">", "|", "@", "#", "!", "<@UBOT>", "<@U1>", "&amp;", "&lt;", "&", "amp;", "```", BOT, "WORD"]
NAMES = [*SPACES, "!approve", "/yolo", "!coder:x", "@", "coder", "`", BOT, "!", ">", "a"]
POSTED = [
    *MARKDOWN,
    *("<!channel>", "<@U1>", "<!subteam^S1>", "@here", "@", "here", "!", "![a](https://x.org/a)"),
    *("|a" * 21 + "|\n" + "|-" * 21 + "|\n", "\n- # a", "\na\n=", "\n- ***", "\n|a|\n|-|\n", "|a|\n"),
]


def read(wire, name="Bob"):
    return readable(wire, "UBOT", lambda _: name)


def check_inbound(case):
    wire, name = case
    assert read(wire).count(BOT) <= wire.replace(BOT, "").replace("\0", "").count("<@UBOT")
    typed = wire.replace("```", "")
    assert read(escape(typed)) == typed.replace(BOT, "").replace("\0", "").strip("\n") or "`" in typed
    assert words(read(escape(wire))) == words(wire)
    assert not people_in(escape(wire))
    address = parse_mentions(text := read("<@U1>", name), ["coder"])
    assert not (address.agents or address.bot or read_command(text) or is_agent_command(text.lstrip())), "a name"


def check_outbound(text):
    content = Content(text, "`done`", buttons=(Button(text.strip() or "a", "stop:t:"),))
    message = outbound.message(content)
    assert pings(message["text"], message["blocks"]) == []
    shown = [item["text"] for item in objects(message["blocks"][:-2]) if "text" in item]
    if all(block["type"] != "rich_text" for block in message["blocks"]):  # That has no link titles, for one.
        assert words("\n".join(shown)) == words(text)
    if outbound.fullness(content) <= 1:
        accept(message["blocks"])
        assert len(message["text"].encode()) <= 4000


TARGETS = [
    Target("slack-in", st.tuples(texts(WIRE), texts(NAMES, 4)), check_inbound, WIRE, read),
    Target("slack-out", texts(POSTED), check_outbound, POSTED, lambda text: outbound.fullness(Content(text))),
]
