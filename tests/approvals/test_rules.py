import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.approvals.rules import is_listed, matches


def shell(command):
    return ToolCall("1", command, "execute", input={"command": command})


@pytest.mark.parametrize(
    "command", ["make test", "make test-system", "make test ARGS='-k a; b'", 'make test X="a b"', "make test 2>&1"]
)
def test_a_pattern_covers_one_simple_command(command):
    assert is_listed(shell(command), ["make test*"])


@pytest.mark.parametrize(
    "rest",
    [
        "; rm x",
        " && rm x",
        " | sh",
        " & rm x",
        "\nrm x",
        " $(rm x)",
        " `rm x`",
        ' "$(rm x)"',
        " > x",
        " <(rm x)",
        " \\'; rm x #'",
    ],
)
def test_a_pattern_covers_nothing_that_is_joined_to_it(rest):
    assert not is_listed(shell(f"make test{rest}"), ["make test*"])


def test_only_a_star_is_a_wildcard_and_only_a_shell_has_commands():
    assert [matches(command, "ls [ab]?*") for command in ("ls a1", "ls [ab]?x")] == [False, True]
    assert not is_listed(ToolCall("1", "mcp__db__run", "other", input={"command": "make test"}), ["make test*"])
    assert is_listed(ToolCall("1", "shell · make test", "other", input={"command": "make test"}), ["make test*"])
    assert is_listed(shell("make a && make b"), ["make a && make b"])


@given(st.text(st.sampled_from([*"ab '\"\\;&|$`()<>#\n\t"]), max_size=12))
def test_what_a_pattern_covers_has_no_operator_for_a_shell(rest):
    if matches(f"make {rest}", "make *"):
        words = shlex.shlex(rest, punctuation_chars=True)
        words.commenters = ""
        assert not any(word[0] in ";&|()<>`$" for word in words)
