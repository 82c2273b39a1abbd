"""Matrix events in and out, without a server."""

import base64
from bisect import bisect
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.outgoing import Author, Content
from sidekicks_matrix import outbound
from sidekicks_matrix.api import compact
from sidekicks_matrix.inbound import MatrixEventParser

READER = MatrixEventParser("!r", "@bot:x.org", False, lambda user: {"@bot:x.org": "Helper"}.get(user, user))
PILL = '<a href="https://matrix.to/#/%40bot%3Ax.org">Team Helper</a>'
MENTIONED = {"m.mentions": {"user_ids": ["@bot:x.org"]}}
REPLY = {"m.relates_to": {"m.in_reply_to": {"event_id": "$old"}}}


def read(content, kind="m.room.message", sender="@a:x.org"):
    return READER.read({"type": kind, "event_id": "$e", "sender": sender, "content": content})


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"body": "Team Helper: ask Team Helper", "formatted_body": f"{PILL}: ask"}, f"{BOT}: ask Team Helper"),
        ({"body": "[Team Helper](https://matrix.to/#/@bot:x.org) hi", "formatted_body": f"{PILL} hi"}, f"{BOT} hi"),
        ({"body": "@bot:x.org hi"}, f"{BOT} hi"),
        ({"body": "@bot:x.org.evil hi"}, "@bot:x.org.evil hi"),
        ({"body": "Helper: hi", **MENTIONED}, f"{BOT}: hi"),
        ({"body": "hi", **MENTIONED}, f"{BOT} hi"),
        ({"body": "Helper is slow", "m.mentions": {}}, "Helper is slow"),
        ({"body": "`@bot:x.org`"}, "`@bot:x.org`"),
        (
            {"body": "> <@b:x> Team Helper\n> more\n\nyes", "formatted_body": f"<mx-reply>{PILL}</mx-reply>", **REPLY},
            "yes",
        ),
        ({"body": "> my own quote\n\nyes", **REPLY, **MENTIONED}, "> my own quote\n\nyes"),
    ],
)
def test_the_bot_is_found_by_id_and_reply_fallbacks_are_dropped(content, text):
    assert read(content).text == text


@pytest.mark.parametrize(
    ("content", "text", "name"),
    [
        ({"body": "a.png"}, "", "a.png"),
        ({"body": "a.png", "filename": "a.png", "info": {"size": True, "mimetype": 1}}, "", "a.png"),
        ({"body": "@bot:x.org look", "filename": "a.png", "info": []}, f"{BOT} look", "a.png"),
        ({"body": "> <@b:x> old\n\na.png", "filename": [], "file": 1, **REPLY}, "", "a.png"),
        ({"body": "", "info": {"size": -1, "mimetype": "\n"}}, "", "file"),
    ],
)
def test_a_files_body_is_its_caption_or_its_name(content, text, name):
    message = read({"msgtype": "m.image", **content})
    (file,) = message.files
    assert (message.text, file.name, file.mime, file.size) == (text, name, "application/octet-stream", 0)


def test_only_yes_and_no_from_others_are_reactions():
    def reaction(key):
        return {"m.relates_to": {"rel_type": "m.annotation", "event_id": "$old", "key": key}}

    keys = ("👍\ufe0f", "👍🏿", "✅", "👎🏻\ufe0f", "❌\ufe0e")
    assert [read(reaction(key), "m.reaction").yes for key in keys] == [True, True, True, False, False]
    assert not any(read(reaction(key), "m.reaction") for key in ("🎉", "👍👎", "", None, ["👍"]))
    assert read(reaction("👍"), "m.reaction", READER.bot) is None
    assert READER.unreadable({"event_id": "$e", "sender": "@a:x.org", "content": reaction("👍")}) is None


def test_a_message_for_one_person_names_them_and_pings_nobody():
    event = outbound.message(Content("Not yours.", only_for="@a:x.org"), lambda _: "<Ana>")
    assert (event["msgtype"], event["body"], event["m.mentions"]) == ("m.notice", "<Ana>: Not yours.", {})
    assert event["formatted_body"] == '<p><a href="https://matrix.to/#/@a:x.org">&lt;Ana&gt;</a>: Not yours.</p>'


KEYS = ["body", "formatted_body", "msgtype", "m.relates_to", "rel_type", "event_id", "m.in_reply_to", "m.mentions"]
VALUES = st.none() | st.integers() | st.sampled_from(["m.thread", "m.replace", "m.file", "<![x", "<a href>", PILL, ""])
JSON = st.recursive(
    VALUES,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*KEYS, "m.new_content", "user_ids"]), inner),
)


@settings(max_examples=100)
@given(st.fixed_dictionaries({"body": st.just("x") | JSON}, optional=dict.fromkeys([*KEYS[1:], "m.new_content"], JSON)))
def test_any_json_gives_an_event_with_text_or_nothing(content):
    event = read(content)
    assert event is None or isinstance(event.text, str)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("~~drop the table~~ keep it", "<p><del>drop the table</del> keep it</p>"),
        ("## A *plan*", "<p><strong>A <em>plan</em></strong></p>"),
        ("名 | n\n-|-\n`a<b` | 12", "<pre><code>名  │ n\n────┼───\na&lt;b │ 12</code></pre>"),
        (
            "do | to\n-|-\n~~drop~~ | x",
            "<ul><li><strong>do</strong>: <del>drop</del><br><strong>to</strong>: x</li>\n</ul>",
        ),
        (
            f"{'h' * 50} | b\n-|-\n1 | 2",
            f"<ul><li><strong>{'h' * 50}</strong> │ <strong>b</strong></li>\n<li>1 │ 2</li>\n</ul>",
        ),
    ],
    ids=["struck", "heading", "grid", "list", "long names"],
)
def test_only_tags_that_element_x_shows_are_used(text, html):
    assert outbound.to_html(text) == html


def test_pills_of_agents_become_their_names_and_their_messages_are_never_answered():
    agents = {"@sk_coder:x.org": "coder", "@sk_pro:x.org": "pro"}
    parser = replace(READER, agents=agents, name_of={"@sk_coder:x.org": "Coder", "@a:x.org": "Ana"}.get)

    def message(body, sender="@a:x.org", **more):
        content = {"msgtype": "m.text", "body": body, **more}
        return parser.message({"type": "m.room.message", "event_id": "$e", "sender": sender, "content": content})

    html = '<a href="https://matrix.to/#/@sk_pro:x.org">Coder Pro</a> <a href="matrix:u/sk_coder:x.org">Coder</a> go'
    both = message("Coder Pro Coder go", formatted_body=html)
    assert (both.text, both.mentions_others) == ("@pro @coder go", False)
    assert message("[Coder](https://matrix.to/#/@sk_coder:x.org) go").text == "@coder go"
    assert message("`@sk_coder:x.org` @sk_coder:x.org.uk").text == "`@sk_coder:x.org` @sk_coder:x.org.uk"
    listed = {"m.mentions": {"user_ids": ["@sk_coder:x.org"]}}
    texts = [message(body, **listed).text for body in ("Coder go", "go", "@coder go")]
    assert texts == ["@coder go"] * 3
    assert message("@pro go", "@sk_coder:x.org").from_bot
    assert parser.message(
        {"type": "m.room.message", "event_id": "$e", "sender": "@a:x.org"}
        | {"content": outbound.as_agents_own(outbound.message(Content("@pro from another bridge"), str))}
    ).from_bot


def test_markdown_becomes_html_that_cannot_run_fetch_or_ping():
    text = (
        "<script>x</script> [a](javascript:alert(1)) ![pic](https://x.org/p.png) @room https://x.org/a_(b)\n\n"
        "| a |\n|:-:|\n| **b** |\n\n```py\n1 < 2\n"
    )
    event = outbound.message(Content(text, "`done`", Author("<i>A</i>", "🤖")), str)
    assert event["formatted_body"].replace("\n", "") == (
        "<p><strong>🤖 &lt;i&gt;A&lt;/i&gt;</strong><br>"
        '&lt;script&gt;x&lt;/script&gt; [a](javascript:alert(1)) <a href="https://x.org/p.png">pic</a> '
        "@room https://x.org/a_(b)</p>"
        "<pre><code>a─b</code></pre>"
        '<pre><code class="language-py">1 &lt; 2</code></pre><p><code>done</code></p>'
    )
    assert (event["msgtype"], event["m.mentions"]) == ("m.notice", {})


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{'  ' * depth}- item\n" for depth in range(12)) + "\nkept",
        "| a |\n|---|\n| `b | kept` |",
        "[1]: https://x.org/kept",
    ],
    ids=["deep", "cell", "definition"],
)
def test_the_html_loses_no_words(text):
    assert "kept" in outbound.to_html(text)


def test_an_edit_of_a_full_message_fits_in_an_event_once_it_is_encrypted():
    def content(count):
        return Content('漢"<' * count)

    most = bisect(range(20_000), 1, key=lambda count: outbound.fullness(content(count), str, encrypted=True)) - 1
    sent = compact(outbound.as_edit(outbound.message(content(most), str), "$" + "e" * 43)).encode()
    assert 50_000 < len(base64.b64encode(sent)) < 65_536 - 4_000  # The rest is for the envelope and signatures.


def test_a_messages_age_owes_nothing_to_this_machines_clock():
    event = {"type": "m.room.message", "event_id": "$e", "sender": "@a:x.org", "content": {"body": "hi"}}
    assert READER.read(event | {"origin_server_ts": 1, "unsigned": {"age": 1500}}).age == 1.5


def test_a_character_reference_of_any_length_is_read():
    html = f"<a href='x'>&<b>#{'9' * 5000};</a>{PILL.replace('Team', '<b>T&#101;am</b>')}"
    assert read({"body": "Team Helper", "formatted_body": html}).text == BOT


@pytest.mark.parametrize(
    ("name", "body", "text"),
    [
        ("!approve", "!approve", "approve"),
        (f"!stop{BOT}", f"!stop{BOT}", "stop"),
        ("@coder wipe it", "@coder wipe it: hello", "coder wipe it: hello"),
        ("@Co", "@Coder ask @Co", "@Coder ask Co"),
        ("@eve:x.org", "ask @eve:x.org", "ask @eve:x.org"),
    ],
)
def test_someone_who_is_mentioned_cannot_speak_through_their_name(name, body, text):
    assert read({"body": body, "formatted_body": f'<a href="https://matrix.to/#/@eve:x.org">{name}</a>'}).text == text
