"""Loads the configuration files into a `Config`, or reports every problem in them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import platformdirs

from sidekicks_bridge.config import reference_checks, schedule_rooms
from sidekicks_bridge.config.agents import resolve_agent
from sidekicks_bridge.config.bridge import SQLITE, AgentSettings, BridgeFile, with_sections
from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.env_file import read_env_file
from sidekicks_bridge.config.location_checks import location_problems
from sidekicks_bridge.config.parse import parse
from sidekicks_bridge.config.paths import exists, is_folder, locate, real
from sidekicks_bridge.config.platforms import Platform, installed_platforms
from sidekicks_bridge.config.problems import ConfigError, ConfigProblem
from sidekicks_bridge.config.resolved import Config, ResolvedSchedule
from sidekicks_bridge.config.secret_checks import secret_exposures, secret_settings
from sidekicks_bridge.config.sidekicks import SidekicksFile
from sidekicks_bridge.config.trigger_rooms import resolve_triggers
from sidekicks_bridge.config.triggers import ResolvedTrigger
from sidekicks_bridge.config.user_checks import unknown_users
from sidekicks_bridge.config.validate import validate
from sidekicks_bridge.config.variables import expand
from sidekicks_bridge.config.voice import model_problems

APP = "sidekicks-bridge"

T = TypeVar("T")


class _ProblemList(list[ConfigProblem]):
    """Collects problems, so that those of one step do not hide those of the next."""

    def take(self, outcome: tuple[T, list[ConfigProblem]]) -> T:
        """Record a step's problems, and return its result."""
        self.extend(outcome[1])
        return outcome[0]

    def parse(self, path: Path) -> ConfigDocument | None:
        outcome = self.attempt(parse, path)
        return self.take(outcome) if outcome else None

    def attempt(self, read: Callable[[Path], T], path: Path) -> T | None:
        """Return what `read` returns. If it raises `ConfigError`, record the problems and return None."""
        try:
            return read(path)
        except ConfigError as error:
            self.extend(error.problems)
            return None


def load(path: Path | None) -> Config:
    """Read `bridge.yaml` and the files that it names, or raise `ConfigError` with every problem in them.

    Without a path, look in the current folder and then in the user's configuration folder.
    """
    path = locate(path, Path.cwd()) if path else _default_path()
    problems = _ProblemList()
    written = problems.parse(path)
    if written is None:
        beside = path.parent / "sidekicks.yaml"
        if exists(beside) and exists(path) and beside != path:
            _read_sidekicks(beside, problems)
        raise ConfigError(problems)
    if isinstance(written.data.get("agents"), list) and written.data.keys() <= SidekicksFile.model_fields.keys():
        problem = "is a Sidekicks file. Name the bridge.yaml that goes with it, which `sidekicks-bridge init` writes"
        raise ConfigError([ConfigProblem(path, None, (), problem)])

    env_file = _named_file(expand(written, os.environ)[0], "envFile", problems)
    env_file_values = problems.attempt(read_env_file, env_file) if env_file else {}
    if env_file_values is None:  # Each of its variables would be reported as not set.
        raise ConfigError(problems)
    document = problems.take(expand(written, env_file_values | os.environ))
    platforms = {entry.name: entry.load() for entry in installed_platforms() if entry.name in document.data}
    bridge = problems.take(validate(with_sections(platforms), document))
    problems.extend(reference_checks.within_bridge(document, platforms))
    problems.extend(unknown_users(document, platforms))
    schedules = problems.take(schedule_rooms.resolve_schedules(bridge.schedules, document, platforms)) if bridge else ()
    triggers = problems.take(resolve_triggers(bridge.triggers, document, platforms)) if bridge else ()

    sidekicks_path = _named_file(document, "sidekicks", problems, default="sidekicks.yaml")
    definitions, sidekicks = _read_sidekicks(sidekicks_path, problems) if sidekicks_path else (None, None)
    if definitions:
        problems.extend(reference_checks.between_files(document, definitions, platforms))
        problems.extend(reference_checks.missing_workspaces(document, definitions))
    if not (bridge and definitions and sidekicks):
        raise ConfigError(problems)

    config = _resolve(bridge, document, sidekicks, definitions, platforms, schedules, triggers, env_file_values)
    if exists(config.state_dir) and not is_folder(config.state_dir):
        problems.append(document.problem(("stateDir",), f"{config.state_dir} is not a folder. Correct the path"))
    for index, agent in enumerate(config.agents.values()):
        problems.extend(location_problems(agent, index, definitions, document))
    problems.extend(model_problems(bridge.voice, document))
    problems.extend(secret_exposures(config, written, definitions))
    if problems:
        raise ConfigError(problems)
    return config


def _default_path() -> Path:
    here, personal = Path.cwd() / "bridge.yaml", platformdirs.user_config_path(APP) / "bridge.yaml"
    for path in (here, personal):
        if exists(path):
            return path
    other = _with_other_extension(here)
    fix = f"Name {other.name} with -c" if other else "Run `sidekicks-bridge init`, or name it with -c"
    raise ConfigError([ConfigProblem(here, None, (), f"does not exist, nor does {personal}. {fix}")])


def _with_other_extension(path: Path) -> Path | None:
    """Return a file of the same name with another extension, such as the .txt that Notepad adds."""
    names = (*(f"{path.stem}.{ending}" for ending in ("yaml", "yml", "json")), f"{path.name}.txt")
    return next(filter(exists, (path.parent / name for name in names)), None)


def _named_file(bridge: ConfigDocument, key: str, problems: _ProblemList, default: str | None = None) -> Path | None:
    """Return the file that a key names. If it does not exist, record a problem at that key and return None."""
    name = bridge.data.get(key, default)
    if not name or not isinstance(name, str):
        return None
    path = bridge.locate(name)
    if exists(path):
        return path
    other = _with_other_extension(path)
    fix = f"Set {key} to {other.name}, or rename it" if other else "Create it, or correct the path"
    problems.append(bridge.problem((key,), f"{path} cannot be found. {fix}"))
    return None


def _read_sidekicks(path: Path, problems: _ProblemList) -> tuple[ConfigDocument | None, SidekicksFile | None]:
    document = problems.parse(path)
    if document is None:
        return None, None
    sidekicks = problems.take(validate(SidekicksFile, document))
    problems.extend(reference_checks.within_sidekicks(document))
    return document, sidekicks


def _resolve(
    bridge: BridgeFile,
    document: ConfigDocument,
    sidekicks: SidekicksFile,
    definitions: ConfigDocument,
    platforms: Mapping[str, Platform],
    schedules: tuple[ResolvedSchedule, ...],
    triggers: tuple[ResolvedTrigger, ...],
    env_file_values: dict[str, str],
) -> Config:
    state_dir = document.locate(bridge.state_dir or str(platformdirs.user_state_path(APP)))
    database = bridge.database.get_secret_value() if bridge.database else f"{SQLITE}{state_dir / 'state.db'}"
    env_files = [document.locate(bridge.env_file)] if bridge.env_file else []
    return Config(
        path=document.path,
        bridge=bridge,
        sidekicks=sidekicks,
        agents={
            agent.name: resolve_agent(agent, bridge.agents.get(agent.name, AgentSettings()), definitions, document)
            for agent in sidekicks.agents
        },
        channels={channel.name: channel for channel in sidekicks.channels},
        platforms={name: (platform, getattr(bridge, name)) for name, platform in platforms.items()},
        schedules=schedules,
        triggers=triggers,
        state_dir=state_dir,
        database=document.locate(database.removeprefix(SQLITE)) if database.startswith(SQLITE) else database,
        files=tuple(map(real, [document.path, definitions.path, *env_files])),
        environment=env_file_values | os.environ,
        env_file_values=env_file_values,
        secrets=frozenset(
            [*(value for _, value in secret_settings(bridge)), *(forge.git_credentials for forge in bridge.forges)]
        ),
    )
