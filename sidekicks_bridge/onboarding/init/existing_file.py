"""Takes an existing Sidekicks file as it is."""

import os
from functools import partial
from pathlib import Path

from sidekicks_bridge.agents.catalog import by_command
from sidekicks_bridge.config.parse import parse
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.config.references import within_sidekicks
from sidekicks_bridge.config.sidekicks import SidekicksFile
from sidekicks_bridge.config.validate import validate
from sidekicks_bridge.onboarding.init.team import PlannedAgent, PlannedTeam
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of
from sidekicks_bridge.runtimes.environment import matching

SIDEKICKS_FILE_NAMES = ("sidekicks.yaml", "sidekicks.yml", "sidekicks.json")


def read_existing_team(path: Path, prompter: TerminalPrompter) -> PlannedTeam:
    if unused := [flag for flag in ("agent", "model", "workspace") if prompter.given(flag) is not None]:
        raise OnboardingError(f"--{unused[0]} cannot take effect: {path} exists, and is not changed. Edit that file.")
    document, faults = parse(path)
    written, more = validate(SidekicksFile, document)
    if (faults := [*faults, *more, *within_sidekicks(document)]) or written is None:
        raise ConfigError(faults)
    prompter.say(
        f"Using {path} as it is, with {', '.join(f'@{agent.name}' for agent in written.agents) or 'no agents'}."
    )
    members = []
    for agent in written.agents:
        known = by_command(agent.command, agent.args)
        variables = matching(os.environ, known.variables if known else ())
        members.append(PlannedAgent({"name": agent.name}, {}, variables, document.locate(agent.workspace), known))
    channels = [channel.name for channel in written.channels]
    if len(channels) < 2 and prompter.given("channel") is None:
        return PlannedTeam(members, next(iter(channels), None), from_existing_file=True)
    question = f"The channel to bind the room to ({', '.join(channels)})"
    return PlannedTeam(
        members, prompter.ask("channel", question, partial(one_of, channels), next(iter(channels), None)), True
    )
