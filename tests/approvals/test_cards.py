from pathlib import Path

import pytest

from sidekicks_bridge.agents.updates import FileDiff, ToolCall
from sidekicks_bridge.approvals.details import details_of
from sidekicks_bridge.approvals.questions import question_card
from sidekicks_bridge.approvals.rules import is_listed, kind_of
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.masking import Masker

KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\nAASCBKcwggSjAgEAAoIBAQC7VJTU\n-----END KEY-----"
MASK = Masker([KEY])


def test_a_request_shows_the_whole_command_its_other_arguments_and_unseen_characters():
    call = ToolCall("1", title="List files", input={"command": "ls \u202e; rm -rf ~", "sandbox": False})
    assert details_of(call, MASK) == '```sh\nls \\u202e; rm -rf ~\n```\n\n```json\n{\n  "sandbox": false\n}\n```'


@pytest.mark.parametrize("filler", ["x" * 200, "\u200b" * 16, "\n"])
def test_the_end_of_a_command_is_never_hidden(filler):
    command = f"echo {filler}; reboot"
    assert "; reboot" in details_of(ToolCall("1", title=command), MASK)
    assert "; reboot" in details_of(ToolCall("1", title=command, input={"command": command}), MASK)


def test_a_key_of_several_lines_is_masked_in_a_diff():
    assert "MIIE" not in details_of(ToolCall("1", diffs=(FileDiff("key.pem", "", KEY),)), MASK)


def test_a_long_file_shows_only_what_lies_between_its_first_and_last_change():
    old = [f"line {number}" for number in range(50_000)]
    new = [*old[:7], "changed", *old[8:]]
    details = details_of(ToolCall("1", diffs=(FileDiff("a", "\n".join(old), "\n".join(new)),)), MASK)
    assert details == "`a`\n```diff\n-line 7\n+changed\n```"


def test_tools_that_are_all_called_other_are_told_apart_and_a_command_is_no_kind():
    shell, write = ToolCall("1", "shell · ls", "other"), ToolCall("2", "write · a.txt", "other")
    assert kind_of(shell) != kind_of(write)
    assert not is_listed(ToolCall("1", kind="execute", input={"command": "read"}), ["read"], Path("/w"))
    assert not is_listed(
        ToolCall("1", kind="execute", input={"command": "make test; reboot"}), ["make test"], Path("/w")
    )


FORM = {
    "type": "object",
    "required": ["where"],
    "properties": {
        "where": {"type": "string", "oneOf": [{"const": "stg", "title": "Staging"}, {"const": "prd", "title": "Live"}]},
        "count": {"type": "integer", "minimum": 1},
        "sure": {"type": "boolean", "default": False},
        "tags": {"type": "array", "items": {"enum": ["x1", "x2"]}},
        "note": {"type": "string"},
    },
}


def read(text, form=FORM):
    return question_card({"message": "?", "requestedSchema": form}, "A", Translator("en"), MASK).read(text).value


@pytest.mark.parametrize(
    ("text", "content"),
    [
        ("b", {"where": "prd"}),
        ("staging", {"where": "stg"}),
        ("stg count=3 sure=Oui", {"where": "stg", "count": 3, "sure": True}),
        (
            "note=set a=b, then go\nwhere=prd\ntags=a, x2",
            {"where": "prd", "note": "set a=b, then go", "tags": ["x1", "x2"]},
        ),
        ('{"where": "stg", "count": 2}', {"where": "stg", "count": 2}),
    ],
)
def test_an_answer_is_read_as_the_form_wants(text, content):
    assert read(text) == {"sure": False, **content}


@pytest.mark.parametrize(
    ("text", "fault"), [("moon", "where"), ("count=2", "required"), ("a count=0", "minimum"), ("a sure=eh", "sure")]
)
def test_an_answer_that_does_not_fit_names_the_fault(text, fault):
    with pytest.raises(UserFacingError, match=fault):
        read(text)


def test_a_forms_reference_is_never_fetched():
    with pytest.raises(UserFacingError, match="form is faulty"):
        read("x", {"properties": {"a": {"$ref": "http://127.0.0.1:1/schema"}}})


def test_a_pattern_that_would_take_for_ever_and_a_number_that_is_none_are_refused():
    with pytest.raises(UserFacingError):
        read("a" * 80 + "!", {"properties": {"x": {"type": "string", "pattern": "^(a|a)+$"}}})
    with pytest.raises(UserFacingError, match="number"):
        read('{"x": NaN}', {"properties": {"x": {"type": "number"}}})


def test_a_change_of_line_separator_shows_in_a_diff():
    details = details_of(ToolCall("1", diffs=(FileDiff("a", "# off\u2028rm x\n", "# off\nrm x\n"),)), MASK)
    assert "-# off\\u2028rm x\n+# off\n+rm x" in details
