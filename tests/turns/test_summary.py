import pytest

from sidekicks_bridge.agents.jobs import BackgroundJobs
from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.turns.summary import TurnSummary
from sidekicks_bridge.turns.tool_calls import ToolCallTracker


def command(line, **facts):
    return ToolCall("1", line, "execute", input={"command": line}, **facts)


def line_after(update):
    summary = TurnSummary(Translator("en"))
    summary.handle(ToolCallTracker(Masker()).update(update))
    return summary.line()


@pytest.mark.parametrize("line", ["grep x a", "cd src && rg x", "/bin/bash -lc 'grep -r \"a b\" .'"])
def test_a_search_that_finds_nothing_is_no_failure(line):
    assert line_after(command(line, status="failed")) == "🔧 1 command"


@pytest.mark.parametrize("line", ["ls && make test", "cat a | python", "cd src && make", "sh -c 'ls; make'"])
def test_a_command_behind_a_search_can_fail(line):
    assert line_after(command(line, status="completed", exit_code=1)) == f"🔧 1 command, the last `{line}` failed"


def test_a_job_that_fails_later_is_reported_under_its_command():
    jobs = BackgroundJobs()
    jobs.note(command("make test", status="completed", has_open_terminal=True))
    result = jobs.note(ToolCall("1", exit_code=2, has_open_terminal=False))
    assert (len(jobs), line_after(result)) == (0, "🔧 1 command, the last `make test` failed")
    assert not ToolCallTracker(Masker()).update(result).ran_unasked


def test_a_colour_code_inside_a_secret_does_not_hide_it_from_the_mask():
    printed = command("grep", status="completed", more_output="\x1b[01;31mghp_\x1b[m0123456789")
    assert ToolCallTracker(Masker(["ghp_0123456789"])).update(printed).record.output == "•••"
