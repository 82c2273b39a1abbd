"""The catalog against the ACP registry's launch lines and rmote's list of agents."""

import os
import re
import shlex
from pathlib import Path

import pytest

from sidekicks_bridge.agents.bypass import find_bypass, read_options
from sidekicks_bridge.agents.catalog import by_command, recognise

SHARED = os.environ.get("SIDEKICKS_SHARED")
pytestmark = pytest.mark.skipif(not SHARED, reason="SIDEKICKS_SHARED does not name the folder of formats")


def test_each_line_of_the_registry_is_an_agent_that_is_launched_in_that_way():
    listing = Path(SHARED, "reference/acp.md").read_text().partition("## Launch lines")[2].split("```")[1]
    lines = [shlex.split(line)[1:] for line in listing.strip().splitlines()]
    assert len(lines) > 40
    for command, *args in lines:
        known, call = recognise(command, args)
        assert known, (command, args)
        assert known.launch, known.id
        shared = min(len(call.args), len(known.launch) - 1)
        assert list(call.args[:shared]) == known.launch[1 : shared + 1], known.id
        assert not find_bypass(known, list(read_options(call.args, call.variables))), known.id


def test_each_agent_that_rmote_names_is_known_and_is_not_launched_with_its_bypass_flag():
    text = Path(SHARED, "formats/rmote-agent-catalog.txt").read_text()
    listed = re.findall(r'BinaryName: "(.*?)", YoloArgs: "(.*?)", Auto', text)
    assert len(listed) > 20
    for program, flags in listed:
        known = by_command(program, [])
        assert known, program
        assert not (flags and known.launch) or find_bypass(known, list(read_options(flags.split(), {}))), program
    binaries = {"antigravity": "agy", "qwen-code": "qwen", "cursor": "cursor-agent"}
    adopted = set(re.findall(r'\w +ID = "(.*?)"', text)) - {"shell"}
    assert len(adopted) == 10
    assert [name for name in adopted if not by_command(binaries.get(name, name), [])] == []
