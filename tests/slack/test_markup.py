"""Text to and from Slack, without a server."""

import pytest

from sidekicks_bridge.chat.outgoing import Button, Content
from sidekicks_slack import outbound
from sidekicks_slack.markup import people_in, readable
from tests.support.slack.blocks import accept
from tests.support.slack.effects import pings


@pytest.mark.parametrize(
    ("name", "shown"),
    [("!approve", "approve"), ("!@stop", "stop"), ("/yolo", "yolo"), ("a,!deny", "a,deny"), ("A / B!", "A / B!")],
)
def test_someone_who_is_mentioned_cannot_give_a_command_by_their_name(name, shown):
    assert readable("<@U1>", "UBOT", lambda _: name) == shown


def test_a_group_is_someone_else():
    assert people_in("cc <!subteam^S1|@oncall> <#C1> <!date^1^{date}|then>") == {"!subteam^S1"}


@pytest.mark.parametrize("text", ["_@here_", "__@channel__", "*@Everyone*"])
def test_emphasis_does_not_bring_a_ping_back(text):
    assert pings(**outbound.message(Content(text))) == []


def test_an_image_in_a_table_is_broken_too():
    (block,) = outbound.message(Content("| ` | ![a](https://x.org/a) | ` |\n|-|-|-|"))["blocks"]
    assert "![" not in block["text"]


def test_links_emphasis_and_quotes_are_posted_as_written():
    text = "**https://x.org/a_b** [c](https://x.org/d_(e)?f=1&g=2) <https://x.org>\n> quoted"
    assert outbound.message(Content(text))["blocks"] == [{"type": "markdown", "text": text}]


@pytest.mark.parametrize(("columns", "kind"), [(20, "table"), (21, "rich_text")])
def test_a_table_that_is_too_wide_for_slack_is_shown_as_code(columns, kind):
    table = "".join(f"|{cell}" * columns + "|\n" for cell in "a-b")
    (block,) = outbound.message(Content(f"Before\n\n{table}\nAfter"))["blocks"]
    assert table in block["text"]
    assert [stored["type"] for stored in accept([block])] == ["rich_text", kind, "rich_text"]


@pytest.mark.parametrize("text", ["a\n=\n" * 51, "a\r\n-\r\n" * 51, "~~~\n```\n~~~\n" + "# a\n" * 51])
def test_every_kind_of_heading_counts_against_the_blocks_of_a_message(text):
    assert outbound.fullness(Content(text)) > 1


def test_a_buttons_label_fits_however_many_pings_are_broken_in_it():
    assert accept(outbound.message(Content("a", buttons=(Button("<@a" * 20, "stop:t:"),)))["blocks"])
