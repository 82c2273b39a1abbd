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
from sidekicks_bridge.onboarding.init.team import Member, Team
from sidekicks_bridge.onboarding.terminal import CannotGoOn, Terminal, one_of
from sidekicks_bridge.runtimes.environment import matching

NAMES = ("sidekicks.yaml", "sidekicks.yml", "sidekicks.json")


def adopt(path: Path, person: Terminal) -> Team:
    if unused := [flag for flag in ("agent", "model", "workspace") if person.given(flag) is not None]:
        raise CannotGoOn(f"--{unused[0]} cannot take effect: {path} exists, and is not changed. Edit that file.")
    document, faults = parse(path)
    written, more = validate(SidekicksFile, document)
    if (faults := [*faults, *more, *within_sidekicks(document)]) or written is None:
        raise ConfigError(faults)
    person.say(f"Using {path} as it is, with {', '.join(f'@{agent.name}' for agent in written.agents) or 'no agents'}.")
    members = []
    for agent in written.agents:
        known = by_command(agent.command, agent.args)
        variables = matching(os.environ, known.variables if known else ())
        members.append(Member({"name": agent.name}, {}, variables, document.locate(agent.workspace), known))
    channels = [channel.name for channel in written.channels]
    if len(channels) < 2 and person.given("channel") is None:
        return Team(members, next(iter(channels), None), adopted=True)
    question = f"The channel to bind the room to ({', '.join(channels)})"
    return Team(members, person.ask("channel", question, partial(one_of, channels), next(iter(channels), None)), True)
