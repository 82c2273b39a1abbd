"""Checks the bridge, all platforms and all agents at once, and prints their results in order."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.warnings import agent_warnings
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.chat.onboarding import PlatformCheck
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.network.gate import RefusingGate
from sidekicks_bridge.onboarding.doctor.agent import AgentStartCheck
from sidekicks_bridge.onboarding.doctor.forges import check_forges
from sidekicks_bridge.onboarding.doctor.markers import MarkerFile, markers_of_the_bridge
from sidekicks_bridge.onboarding.doctor.persona import check_persona_model
from sidekicks_bridge.onboarding.doctor.report import ReportSection, strip_chat_wording
from sidekicks_bridge.onboarding.doctor.room import TrialRoomCheck
from sidekicks_bridge.onboarding.doctor.scratch import state_folder_for_now
from sidekicks_bridge.onboarding.doctor.state import (
    ReadOnlyAdapterHost,
    check_state,
    running_agents,
    state_belongs_to_this_account,
)
from sidekicks_bridge.onboarding.doctor.upgrade import UpgradeCheck
from sidekicks_bridge.onboarding.doctor.variables import VariableCheck
from sidekicks_bridge.onboarding.prompter import OnboardingError
from sidekicks_bridge.reload import hide_secrets

SectionCheck = Callable[[ReportSection], Awaitable[None]]


async def run_checks(config: Config, live: str | None, timeout: float, show: Callable[[str], None]) -> int:
    """Run every check, and return the number of failures. `timeout` is in seconds, for each step."""
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # The report says it all, and is masked.
    upgrade_steps = ReportSection("The upgrade from 0.1.0", timeout)
    with ungrouped(Exception):
        async with anyio.create_task_group() as proxies:
            doctor = _DoctorChecks(config, live, UpgradeCheck(config, upgrade_steps), proxies)
            failures = await _run_sections(doctor, config, timeout, show)
            proxies.cancel_scope.cancel()
    if not upgrade_steps.is_empty:
        _show_section(upgrade_steps, doctor.mask, show)
    return failures + upgrade_steps.failures


async def _run_sections(doctor: "_DoctorChecks", config: Config, timeout: float, show: Callable[[str], None]) -> int:
    checks: dict[str, SectionCheck] = {"The bridge": doctor.bridge}
    checks |= {name.title(): partial(doctor.platform, name) for name in config.platforms}
    checks |= {f"@{name}": partial(doctor.agent, agent) for name, agent in config.agents.items()}
    if config.bridge.forges:
        checks["Forges"] = partial(check_forges, config)
    sections = {heading: ReportSection(heading, timeout) for heading in checks}
    done = {heading: anyio.Event() for heading in checks}

    async def run_check(heading: str) -> None:
        await checks[heading](sections[heading])
        done[heading].set()

    with state_folder_for_now(config.state_dir), markers_of_the_bridge(config) as doctor.markers:
        async with anyio.create_task_group() as tasks:
            for heading in checks:
                tasks.start_soon(run_check, heading)
            for heading in checks:
                await done[heading].wait()
                _show_section(sections[heading], doctor.mask, show)
    return sum(section.failures for section in sections.values())


def _show_section(section: ReportSection, mask: Masker, show: Callable[[str], None]) -> None:
    show(mask("\n".join([*section.lines(), ""])))


class _DoctorChecks:
    def __init__(self, config: Config, live: str | None, upgrade: UpgradeCheck, proxies: TaskGroup) -> None:
        self.mask = Masker()
        hide_secrets(config, self.mask)
        self.markers: list[MarkerFile] = []
        self._config = config
        self._live_rooms = dict([_resolve_live_room(live, config)] if live is not None else [])
        self._warnings = list(agent_warnings(config))
        self._slots = anyio.Semaphore(config.sidekicks.limits.max_running_agents)
        self._running = running_agents(config)
        self._may_write_state = state_belongs_to_this_account(config)
        self._registry = WorkplaceRegistry(LiveConfig(config), lambda channel: [], self.mask, RefusingGate(), proxies)
        self._upgrade = upgrade

    async def bridge(self, report: ReportSection) -> None:
        report.ok(f"{self._config.path} is valid.")
        check_state(self._config, report)

    async def platform(self, name: str, report: ReportSection) -> None:
        platform, settings = self._config.platforms[name]
        if not settings.users and not settings.admins:
            report.fail("Nobody may talk to the agents.", f"Add your id to {name}.admins.")
        if not any(settings.rooms.values()):
            report.note("No room is bound to a channel in the file.", f"Add {name}.rooms, or type !bind in a room.")
        if not platform.checkup:
            report.note("Its adapter brings nothing to try.")
            return
        host = ReadOnlyAdapterHost(name, self._config, self.mask, may_write=self._may_write_state)
        checkup: PlatformCheck = resolve_name(platform.checkup)(settings, host)
        await checkup.examine(report, self._live_rooms.get(name))

    async def agent(self, agent: AgentConfig, report: ReportSection) -> None:
        # The command may stop a container or unload a model that the bridge's own process of this agent is using.
        launch = AgentLaunch(replace(agent, after_stop=()) if agent.name in self._running else agent, self._config)
        for secret in launch.secrets():
            self.mask.add(secret)
        warnings = [strip_chat_wording(text) for name, text in self._warnings if name == agent.name]
        for warning in warnings:
            problem, _, fix = warning.partition(". ")
            report.fail(f"{problem.removesuffix('.')}.", f"{fix.removesuffix('.') or 'Use another agent'}.")
        start_check = AgentStartCheck(launch, self.mask, report)
        program = launch.command("", launch.runtime, launch.agent.inner_workspace).argv[0]
        if _is_safe(launch) and not any(text.startswith(f"{program} ") for text in warnings):
            async with self._slots:
                await TrialRoomCheck(launch, self.markers, self._registry, self._upgrade, report).run(start_check.run)
                await launch.runtime.do(launch.runtime.close)
        persona_variables = await check_persona_model(launch, report)
        VariableCheck(launch, self._config, report).examine(persona_variables, signed_in=start_check.signed_in)


def _is_safe(launch: AgentLaunch) -> bool:
    try:
        launch.refuse_if_unsafe()
    except UserFacingError:
        return False
    return True


def _resolve_live_room(room: str, config: Config) -> tuple[str, str]:
    """Return the platform and room that `--live` means.

    That is a listed room, else a channel's only room, else any room that one of the platforms could have.
    """
    bound = [
        (channel, (name, listed))
        for name, (_, settings) in config.platforms.items()
        for channel, rooms in settings.rooms.items()
        for listed in rooms
    ]
    for _, (name, listed) in bound:
        if listed == room:
            return name, listed
    meant = [place for channel, place in bound if channel == room]
    if len(meant) > 1:
        raise OnboardingError(
            f"--live: {room} has several rooms. Name one of {', '.join(listed for _, listed in meant)}."
        )
    if meant:
        return meant[0]
    problems = []
    for name, (_, settings) in config.platforms.items():
        try:
            settings.checked("rooms", {"": room})
            return name, room
        except ValueError as error:
            problems.append(f"--live, for {name}: {error}")
    raise OnboardingError("\n".join(problems))
