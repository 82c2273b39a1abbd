"""Examines all platforms and agents side by side, and reports them in order."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.warnings import agent_warnings
from sidekicks_bridge.chat.onboarding import PlatformCheck
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.onboarding import advice
from sidekicks_bridge.onboarding.doctor.agent import AgentTrial
from sidekicks_bridge.onboarding.doctor.findings import Findings, outside_chat
from sidekicks_bridge.onboarding.doctor.persona import examine_persona
from sidekicks_bridge.onboarding.doctor.state import StateVisit, examine_state, running_agents
from sidekicks_bridge.onboarding.doctor.variables import Variables
from sidekicks_bridge.onboarding.terminal import CannotGoOn
from sidekicks_bridge.reload import hide_secrets

Round = Callable[[Findings], Awaitable[None]]


async def examine(config: Config, live: str | None, limit: float, show: Callable[[str], None]) -> int:
    """Gives the number of failures. `limit` is in seconds, for each step."""
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # The findings say it all, and are masked.
    doctor = _Doctor(config, live)
    rounds: dict[str, Round] = {"The bridge": doctor.bridge}
    rounds |= {name.title(): partial(doctor.platform, name) for name in config.platforms}
    rounds |= {f"@{name}": partial(doctor.agent, agent) for name, agent in config.agents.items()}
    findings = {heading: Findings(heading, limit) for heading in rounds}
    done = {heading: anyio.Event() for heading in rounds}

    async def make(heading: str) -> None:
        await rounds[heading](findings[heading])
        done[heading].set()

    async with anyio.create_task_group() as tasks:
        for heading in rounds:
            tasks.start_soon(make, heading)
        for heading in rounds:
            await done[heading].wait()
            show(doctor.mask("\n".join([*findings[heading].lines(), ""])))
    return sum(found.failures for found in findings.values())


class _Doctor:
    def __init__(self, config: Config, live: str | None) -> None:
        self.mask = Masker()
        hide_secrets(config, self.mask)
        self._config = config
        self._live = dict([_room_for(live, config)] if live is not None else [])
        self._warnings = list(agent_warnings(config))
        self._slots = anyio.Semaphore(config.sidekicks.limits.max_running_agents)
        self._running = running_agents(config)

    async def bridge(self, report: Findings) -> None:
        report.ok(f"{self._config.path} is valid.")
        examine_state(self._config, report)
        if any(agent.place.kind == "local" for agent in self._config.agents.values()):
            report.note(advice.SHELL, advice.SHELL_MEND)

    async def platform(self, name: str, report: Findings) -> None:
        platform, settings = self._config.platforms[name]
        if not settings.users and not settings.admins:
            report.fail("Nobody may talk to the agents.", f"Add your id to {name}.admins.")
        if not any(settings.rooms.values()):
            report.note("No room is bound to a channel in the file.", f"Add {name}.rooms, or type !bind in a room.")
        if not platform.checkup:
            report.note("Its adapter brings nothing to try.")
            return
        checkup: PlatformCheck = resolve_name(platform.checkup)(settings, StateVisit(name, self._config, self.mask))
        await checkup.examine(report, self._live.get(name))

    async def agent(self, agent: AgentConfig, report: Findings) -> None:
        # The command may stop a container or unload a model that the bridge's own process of this agent is using.
        launch = AgentLaunch(replace(agent, after_stop=()) if agent.name in self._running else agent, self._config)
        for secret in launch.secrets():
            self.mask.add(secret)
        warnings = [outside_chat(text) for name, text in self._warnings if name == agent.name]
        for warning in warnings:
            problem, _, mend = warning.partition(". ")
            report.fail(f"{problem.removesuffix('.')}.", f"{mend.removesuffix('.') or 'Use another agent'}.")
        trial = AgentTrial(launch, self.mask, report)
        program = launch.command("", launch.runtime, launch.agent.inner_workspace).argv[0]
        if _is_safe(launch) and not any(text.startswith(f"{program} ") for text in warnings):
            async with self._slots:
                await trial.run()
        of_persona = await examine_persona(launch, report)
        Variables(launch, self._config, report).examine(of_persona, signed_in=trial.signed_in)


def _is_safe(launch: AgentLaunch) -> bool:
    try:
        launch.refuse_if_unsafe()
    except UserFacingError:
        return False
    return True


def _room_for(room: str, config: Config) -> tuple[str, str]:
    """With its platform: a listed room, else a channel's only room, else any that a platform could have."""
    bound = [
        (channel, (name, listed))
        for name, (_, settings) in config.platforms.items()
        for channel, rooms in settings.rooms.items()
        for listed in rooms
    ]
    meant = [place for _, place in bound if place[1] == room][:1] or [place for of, place in bound if of == room]
    if len(meant) > 1:
        raise CannotGoOn(f"--live: {room} has several rooms. Name one of {', '.join(listed for _, listed in meant)}.")
    if meant:
        return meant[0]
    problems = []
    for name, (_, settings) in config.platforms.items():
        try:
            settings.checked("rooms", {"": room})
            return name, room
        except ValueError as error:
            problems.append(f"--live, for {name}: {error}")
    raise CannotGoOn("\n".join(problems))
