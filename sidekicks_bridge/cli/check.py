"""`sidekicks-bridge check`."""

import shlex
import sys
import time
from collections.abc import Iterator
from datetime import datetime

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.warnings import agent_warnings
from sidekicks_bridge.cli.options import ConfigOption, load_or_exit
from sidekicks_bridge.config.budget import EACH, BudgetSettings
from sidekicks_bridge.config.resolved import Config, ResolvedSchedule
from sidekicks_bridge.config.schedule import zone
from sidekicks_bridge.onboarding.access_summary import reach_lines
from sidekicks_bridge.routing.cron import next_run


def check(*, config: ConfigOption = None) -> None:
    """Validate the configuration, offline. Exits with 2 and every problem, or with 0 and a summary."""
    loaded = load_or_exit(config)
    print("\n".join(_summary(loaded)))
    for warning in _warnings(loaded):
        print(f"warning: {warning}", file=sys.stderr)


def _summary(config: Config) -> Iterator[str]:
    yield f"{config.files[0]} is valid."
    yield "Agents:" if config.agents else "Agents: none"
    for agent in config.agents.values():
        launch = AgentLaunch(agent, config)
        yield from _agent_lines(launch)
        yield from (f"    {line}" for line in reach_lines(launch, config))
    yield "Channels:" if config.channels else "Channels: none"
    for channel in config.channels.values():
        yield f"  {channel.name}: {', '.join(f'@{name}' for name in channel.agents) or 'no agents'}"
        for platform, (_, settings) in config.platforms.items():
            if rooms := settings.rooms.get(channel.name):
                yield f"    {platform}: {', '.join(rooms)}"
    if config.bridge.budgets:
        yield "Budgets:"
        yield from map(_budget_line, config.bridge.budgets)
    if config.schedules:
        yield "Schedules:"
        yield from map(_schedule_line, config.schedules)
    if config.triggers:
        yield "Triggers:"
        for trigger in (each.settings for each in config.triggers):
            source = f"POST /hooks/{trigger.webhook}" if trigger.webhook else f"messages from {trigger.sender}"
            yield f"  {source}: @{trigger.agent} in {trigger.room}"
    yield f"State: {config.state_dir}"


def _agent_lines(launch: AgentLaunch) -> Iterator[str]:
    agent = launch.agent
    yield f"  @{agent.name}: {shlex.join(launch.argv())}  (in {agent.inner_workspace})"
    if agent.place.kind != "local":
        way = "run as" if agent.place.entered_by_command else "given on stdin to"
        yield f"    {way}: {shlex.join(launch.command('', launch.runtime, agent.inner_workspace).argv)}"
    yield from (f"    for {channel}: in {agent.workspace_for(channel)}" for channel in agent.workspaces)


def _budget_line(budget: BudgetSettings) -> str:
    subject = f"each {budget.scope}" if budget.name == EACH else f"{budget.scope} {budget.name}"
    caps = []
    if budget.turns:
        caps.append("1 turn" if budget.turns == 1 else f"{budget.turns} turns")
    if budget.cost:
        caps.append(f"{budget.cost:.12g} {budget.currency}")
    return f"  {subject}: {' and '.join(caps)} a {budget.per}"


def _schedule_line(schedule: ResolvedSchedule) -> str:
    due = next_run(schedule.cron, schedule.time_zone, time.time())
    when = f"{datetime.fromtimestamp(due, zone(schedule.time_zone)):%a %Y-%m-%d %H:%M:%S}" if due else "never"
    return f"  {schedule.cron}: @{schedule.agent} in {schedule.room}, next {when} ({schedule.time_zone})"


def _warnings(config: Config) -> Iterator[str]:
    """Yield the problems that keep one agent or platform from being used, while the bridge serves the rest."""
    yield from (f"@{name}: {text}" for name, text in agent_warnings(config))
    for name, agent in config.agents.items():
        if missing := AgentLaunch(agent, config).missing_acp_option():
            yield f"@{name}: {missing}"
        if agent.settings.hosts and not agent.is_autonomous:
            yield f"@{name}: its network is open, so hosts has no effect. Add `autonomy: confined`, or remove hosts"
    for platform, (_, settings) in config.platforms.items():
        if not settings.users and not settings.admins:
            yield f"{platform}: users and admins are empty, so nobody can talk to the agents. Add someone"
    for index, schedule in enumerate(config.schedules):
        for channel, rooms in config.platforms[schedule.platform][1].rooms.items():
            if schedule.room in rooms and schedule.agent not in config.channels[channel].agents:
                yield f"schedules[{index}]: @{schedule.agent} is not in the channel {channel}. Add it, or !invite it"
