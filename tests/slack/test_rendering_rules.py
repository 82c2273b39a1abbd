"""Whatever an agent writes, plans or asks, Slack's rules take it. No server."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from sidekicks_bridge.agents.updates import read_update
from sidekicks_bridge.approvals.questions import question_card
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.relay.plan import shown_plan
from sidekicks_slack import outbound
from sidekicks_slack.forms import modal
from tests.support.slack.blocks import accept, objects
from tests.support.slack.controls import check_view
from tests.support.slack.effects import pings

PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")
PIECES = [
    *("\n", "\n\n", "```\n", "`", "- ", "1. ", "> ", "    ", "# ", "**", "a ", "\n|a|b|\n|-|-|\n", "|", "\n***\n"),
    *(
        "<@U1>",
        "@here ",
        "<!channel>",
        "vec![1]",
        "![a](https://x.org/a)",
        "[b](c)",
        "[d][1]",
        "\n\n[1]: https://x.org\n",
    ),
    *("`<@U1>`", "\n```\n@channel\n\n  <!here>\n```\n"),
]
WORDS = st.sampled_from(["", " ", "a", "<!here>", "é" * 4000, "@here " * 60, "\ud83d"])
VALUES = st.one_of(WORDS, st.integers(), st.booleans(), st.none(), st.lists(WORDS, max_size=2))
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "type": st.sampled_from(["string", "integer", "number", "boolean", "array", "object"]),
        "title": WORDS,
        "description": WORDS,
        "default": VALUES,
        "enum": st.lists(VALUES, max_size=3),
        "items": st.fixed_dictionaries({"enum": st.lists(WORDS, max_size=3)}),
    },
)


def codes(markdown):
    nodes = SyntaxTreeNode(PARSER.parse(markdown)).walk()
    return [node.content.removesuffix("\n") for node in nodes if node.type in ("fence", "code_block", "code_inline")]


def card_for(schema):
    return question_card({"message": "Well?", "requestedSchema": schema}, "Coder " * 9, Translator("fr"), str)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_code_is_sent_as_it_was_written_and_nothing_pings(text):
    message = outbound.message(Content(text, "`@here`", notify=("U2",)))
    assert pings(message["text"], message["blocks"]) == ["U2"]
    accept(message["blocks"])
    as_markdown = [block["text"] for block in message["blocks"] if block["type"] == "markdown"]
    as_rich_text = [item["text"] for item in objects(message["blocks"]) if item.get("type") in ("text", "link")]
    assert not any("<img" in PARSER.render(part) for part in as_markdown)
    sent = [*(code for part in as_markdown for code in codes(part)), *as_rich_text]
    assert [code for code in codes(text) if code.strip() and not any(code in part for part in sent)] == []


def test_only_the_part_with_such_code_leaves_markdown_and_it_keeps_its_formatting():
    text = "# Title\n\n3. **Use** `@here`, see [this](https://x.org)\n\nAfter\n\n```py\nx = 1\n```"
    before, (item,), after = (
        block.get("text") or block["elements"] for block in outbound.message(Content(text))["blocks"]
    )
    assert (before, after) == ("# Title\n", "After\n\n```py\nx = 1\n```")
    assert (item["style"], item["offset"]) == ("ordered", 2)
    assert item["elements"][0]["elements"] == [
        {"type": "text", "text": "Use", "style": {"bold": True}},
        {"type": "text", "text": " "},
        {"type": "text", "text": "@here", "style": {"code": True}},
        {"type": "text", "text": ", see "},
        {"type": "link", "text": "this", "url": "https://x.org"},
    ]


@pytest.mark.parametrize("text", ["`@here`\n\na\n\n" * 30, f"```\n{'@here ' * 2000}\n```"])
def test_rich_text_counts_against_the_size_of_a_message(text):
    assert outbound.fullness(Content(text)) > 1


@pytest.mark.parametrize("around", ["{}", "![{}](a)"])
def test_code_within_a_thousand_emphases_is_still_sent(around):
    (block,) = outbound.message(Content(around.format(f"{'*' * 2000}a `@here` b{'*' * 2000}")))["blocks"]
    assert "@here" in str(accept([block]))


@settings(max_examples=20)
@given(WORDS, st.integers(0, 199))
def test_any_plan_fits_and_shows_its_current_step(words, done):
    states = ["completed"] * done + ["in_progress"] + ["odd"] * (199 - done)
    update = read_update({"sessionUpdate": "plan", "entries": [{"content": words, "status": each} for each in states]})
    plan = shown_plan(update, str)
    assert plan.title.startswith(f"📋 {done}/200") and "in_progress" in [step.state for step in plan.steps]
    for content in (Content(plan=plan), outbound.plan_as_list(plan, None)):
        message = outbound.message(content)
        assert accept(message["blocks"]) and pings(**message) == []


@given(
    st.dictionaries(st.sampled_from("abc"), FIELDS, min_size=1), st.lists(st.lists(WORDS | st.just("0"), max_size=2))
)
def test_any_question_makes_a_valid_form_and_any_submission_is_an_answer_or_an_explanation(fields, entries):
    card = card_for({"properties": fields, "required": ["a"]})
    if card.form:
        check_view(modal(card.form))
    try:
        answer = card.read(json.dumps(entries)).value
    except UserFacingError:
        return
    assert "a" in answer and answer.keys() <= fields.keys()


def test_a_secret_that_holds_markup_is_masked_in_every_text_of_a_question():
    secret = "_s3cret*[x]_"
    about = {"title": secret, "description": secret}
    options = [{"const": "a", "title": secret}, {"const": secret}]
    schema = {"properties": {"a": about | {"oneOf": options}, "b": about | {"default": secret}}}
    request = {"message": secret, "requestedSchema": schema}
    card = question_card(request, "Coder", Translator("en"), lambda text: text.replace(secret, "•••"))
    labels = [(choice.label, choice.name) for choice in (*card.choices.values(), card.read('[["1"], []]'))]
    assert "s3cret" not in str([card.title, card.details, card.record, card.form, labels])
    assert card.details.count("•••") == 7


def test_a_form_gives_options_of_any_type_and_decimals():
    card = card_for({"properties": {"a": {"type": "integer", "enum": [10, 20]}, "b": {"type": "number"}}})
    assert card.read('[["1"], ["-.5"]]').value == {"a": 20, "b": -0.5}


def test_a_question_that_is_too_large_for_a_form_has_none():
    sizes = (10, 11, 100, 101)
    cards = (card_for({"properties": {"a": {"enum": list(map(str, range(size)))}}}) for size in sizes)
    assert [bool(card.form) for card in cards] == [False, True, True, False]
