"""What a question takes as its answer, with or without `!answer`."""

import pytest

from sidekicks_bridge.approvals.questions import question_card
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.routing.commands import Verb

FREE = {"type": "string"}
PLACES = {"type": "string", "enum": ["staging", "Live site."]}
YES_OR_NO = {"type": "string", "oneOf": [{"const": "go", "title": "Yes"}, {"const": "halt", "title": "No"}]}


def card_for(field):
    request = {"message": "?", "requestedSchema": {"properties": {"x": field}}}
    return question_card(request, "A", Translator("en"), Masker([]))


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        (PLACES, "**Staging.** 👍", "staging"),
        (PLACES, "live site.", "Live site."),
        (PLACES, "B.", "Live site."),
        (PLACES, "`x=staging`", "staging"),
        (YES_OR_NO, "Oui !", "go"),
        (YES_OR_NO, "nope", "halt"),
        ({"type": "boolean"}, "No.", False),
        ({"type": "number"}, "`2.5`.", 2.5),
        ({"type": "array", "items": PLACES}, "“a, b”", ["staging", "Live site."]),
        (FREE, "staging.", "staging"),
        (FREE, "**staging**", "staging"),
        (FREE, "no", "no"),
    ],
)
def test_a_plain_answer_fills_in_the_form(field, text, value):
    card = card_for(field)
    command = card.plain_answer(text)
    assert (command.verb, card.read(command.argument).value) == (Verb.ANSWER, {"x": value})


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (PLACES, "staging?"),
        (PLACES, "not staging"),
        (PLACES, "yes"),
        (PLACES, ""),
        (FREE, "why do you ask"),
        (FREE, "why?"),
    ],
)
def test_other_text_is_no_answer(field, text):
    assert card_for(field).plain_answer(text) is None


def test_no_declines_a_question_that_it_does_not_answer():
    assert card_for(PLACES).plain_answer("Non.").verb is Verb.DENY


@pytest.mark.parametrize(
    "text", ["*test*", "__init__", "../..", ".", "hunter2!", "Use the old one.", "👍", "می\u200cروم"]
)
def test_free_text_keeps_its_own_marks(text):
    assert card_for(FREE).read(text).value == card_for(FREE).read(f"`{text}`").value == {"x": text}
