import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.approvals.rules import is_listed, matches, subject_of


def shell(command):
    return ToolCall("1", command, "execute", input={"command": command})


@pytest.mark.parametrize(
    "command", ["make test", "make test-system", "make test ARGS='-k a; b'", 'make test X="a b"', "make test 2>&1"]
)
def test_a_pattern_covers_one_simple_command(command):
    assert is_listed(shell(command), ["make test*"], Path("/w"))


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
    assert not is_listed(shell(f"make test{rest}"), ["make test*"], Path("/w"))


def test_only_a_star_is_a_wildcard_and_only_a_shell_has_commands():
    assert [matches(command, "ls [ab]?*") for command in ("ls a1", "ls [ab]?x")] == [False, True]
    assert not is_listed(
        ToolCall("1", "mcp__db__run", "other", input={"command": "make test"}), ["make test*"], Path("/w")
    )
    assert is_listed(
        ToolCall("1", "shell · make test", "other", input={"command": "make test"}), ["make test*"], Path("/w")
    )
    assert is_listed(shell("make a && make b"), ["make a && make b"], Path("/w"))


@given(st.text(st.sampled_from([*"ab '\"\\;&|$`()<>#\n\t"]), max_size=12))
def test_what_a_pattern_covers_has_no_operator_for_a_shell(rest):
    if matches(f"make {rest}", "make *"):
        words = shlex.shlex(rest, punctuation_chars=True)
        words.commenters = ""
        assert not any(word[0] in ";&|()<>`$" for word in words)


@pytest.mark.parametrize("more", [{"env": {"PATH": "."}}, {"dangerouslyDisableSandbox": True}, {"workdir": "../other"}])
def test_an_argument_that_changes_what_a_command_can_do_makes_it_another_request(more):
    def call(**arguments):
        return ToolCall("1", "make test", "execute", input={"command": "make test", **arguments})

    cwd, harmless = Path("/w"), call(description="Test it", timeout=5, cwd="/w")
    assert is_listed(harmless, ["make test"], cwd) and subject_of(harmless, cwd) == subject_of(call(), cwd)
    assert not is_listed(call(**more), ["make test"], cwd) and subject_of(call(**more), cwd) != subject_of(call(), cwd)
