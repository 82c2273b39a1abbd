"""Reads the team from an existing Sidekicks file, which `init` leaves unchanged."""

import os
from functools import partial
from pathlib import Path

from sidekicks_bridge.agents.catalog import by_command
from sidekicks_bridge.config.parse import parse
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.config.reference_checks import within_sidekicks
from sidekicks_bridge.config.sidekicks import SidekicksFile
from sidekicks_bridge.config.validate import validate
from sidekicks_bridge.onboarding.init.team import PlannedAgent, PlannedTeam
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of
from sidekicks_bridge.runtimes.environment import matching

SIDEKICKS_FILE_NAMES = ("sidekicks.yaml", "sidekicks.yml", "sidekicks.json")


def read_existing_team(path: Path, prompter: TerminalPrompter) -> PlannedTeam:
    for flag in ("agent", "model", "workspace"):
        if prompter.given(flag) is not None:
            raise OnboardingError(f"--{flag} cannot take effect: {path} exists, and is not changed. Edit that file.")
    document, syntax_problems = parse(path)
    written, value_problems = validate(SidekicksFile, document)
    problems = [*syntax_problems, *value_problems, *within_sidekicks(document)]
    if problems or written is None:
        raise ConfigError(problems)
    mentions = ", ".join(f"@{agent.name}" for agent in written.agents)
    prompter.say(f"Using {path} as it is, with {mentions or 'no agents'}.")
    members = []
    for agent in written.agents:
        known = by_command(agent.command, agent.args)
        variables = matching(os.environ, known.variables if known else ())
        workspace, is_local = document.locate(agent.workspace), agent.runtime.type == "local"
        members.append(PlannedAgent({"name": agent.name}, {}, variables, workspace, known, is_local))
    channels = [channel.name for channel in written.channels]
    channel = next(iter(channels), None)
    if len(channels) > 1 or prompter.given("channel") is not None:
        question = f"The channel to bind the room to ({', '.join(channels)})"
        channel = prompter.ask("channel", question, partial(one_of, channels), channel)
    return PlannedTeam(members, channel, from_existing_file=True)
