"""Checks that nothing in the configuration gives an agent the bridge's secrets or its state."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, SecretStr

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.paths import lies_inside
from sidekicks_bridge.config.problems import ConfigProblem, Key
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.config.variables import REFERENCE

# A shorter secret may be an ordinary word, which turns up inside other values by chance.
_DISTINCTIVE_LENGTH = 12
_PASSWORD = re.compile(r"://[^/:@]*:[^@]+@|[?&]password=[^&]")


@dataclass(frozen=True, slots=True)
class _PrivatePath:
    """A file or folder that no agent may reach."""

    key: Key
    """The setting that makes it private."""
    path: Path
    description: str
    fix: str
    """What to do if it lies in a workspace."""
    is_written_out: bool = False
    """Whether it is `bridge.yaml`, with the secret at `key` written in it."""


def secret_settings(value: object, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Yield the key and the value of every secret in a settings model, at any depth."""
    if isinstance(value, SecretStr):
        yield key, value.get_secret_value()
    elif isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            yield from secret_settings(getattr(value, name), (*key, field.alias or name))
    elif isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for part, item in items:
            yield from secret_settings(item, (*key, part))


def secret_exposures(config: Config, bridge: ConfigDocument, sidekicks: ConfigDocument) -> Iterator[ConfigProblem]:
    """Yield a problem for each setting that would expose a secret or the state to an agent.

    `bridge` is the file as written, with its variables not filled in.
    """
    secrets = dict(secret_settings(config.bridge))
    written = bridge.texts("database").get(("database",), "")
    if isinstance(config.database, Path) or not _PASSWORD.search(config.database):
        secrets.pop(("database",), None)
    yield from _through_variables(config, secrets, bridge, sidekicks)
    if not _PASSWORD.search(REFERENCE.sub("", written)):
        secrets.pop(("database",), None)
    for private in _private_paths(config, secrets, bridge):
        yield from _through_workspaces(config, private, bridge)
        for agent in config.agents.values():
            yield from _through_confine(agent, private, bridge)


def _through_variables(
    config: Config, secrets: Mapping[Key, str], bridge: ConfigDocument, sidekicks: ConfigDocument
) -> Iterator[ConfigProblem]:
    def holds_secret(value: str) -> bool:
        return any(
            secret in value if len(secret) >= _DISTINCTIVE_LENGTH else secret == value for secret in secrets.values()
        )

    sources = {name for key in secrets for text in bridge.texts(*key).values() for name in REFERENCE.findall(text)}
    for agent, settings in config.bridge.agents.items():
        for index, name in enumerate(settings.pass_env):
            if name in sources or holds_secret(config.environment.get(name, "")):
                key = ("agents", agent, "passEnv", index)
                yield bridge.problem(key, f"{name} would give the agent one of the bridge's secrets. Remove it")
    for place, written in _given_to_agents(bridge).items():
        filled = REFERENCE.sub(lambda reference: config.environment[reference[1]], written)
        if holds_secret(filled) or not sources.isdisjoint(REFERENCE.findall(written)):
            yield bridge.problem(place, "would give the agent one of the bridge's secrets. Remove it")
    for place, value in sidekicks.texts("agents", ..., "env", ...).items():
        if holds_secret(value):
            yield sidekicks.problem(place, "would give the agent one of the bridge's secrets. Remove it")


def _given_to_agents(bridge: ConfigDocument) -> dict[Key, str]:
    """Return the texts that reach an agent, or a program that runs beside it."""
    return (
        bridge.texts("agents", ..., "instructions")
        | bridge.texts("agents", ..., "setup", ...)
        | bridge.texts("agents", ..., "mcpServers", ..., "url")
        | bridge.texts("agents", ..., "mcpServers", ..., ..., ...)
        | bridge.texts("schedules", ..., "prompt")
        | bridge.texts("triggers", ..., "prompt")
    )


def _workspace_holds(agent: AgentConfig, path: Path) -> bool:
    if agent.settings.remote and agent.settings.remote.workspace_path:
        return False
    return any(lies_inside(path, folder) for folder in (agent.workspace, *agent.workspaces.values()))


def _private_paths(config: Config, secrets: Mapping[Key, str], bridge: ConfigDocument) -> Iterator[_PrivatePath]:
    """Yield the state, and the files that hold secrets."""
    yield _PrivatePath(("stateDir",), config.state_dir, "the state folder", "Set stateDir to a folder outside it")
    if config.bridge.database and isinstance(config.database, Path):
        yield _PrivatePath(("database",), config.database, "the database", "Move it outside")
    if config.bridge.env_file:
        yield _PrivatePath(("envFile",), bridge.locate(config.bridge.env_file), "the secrets file", "Move it outside")
    bridge_file = bridge.locate(f"./{bridge.path.name}")
    for key in secrets:
        if any(REFERENCE.sub("", text) for text in bridge.texts(*key).values()):
            fix = "Write ${NAME} here and set that variable"
            yield _PrivatePath(key, bridge_file, "the secrets file", fix, is_written_out=True)


def _through_workspaces(config: Config, private: _PrivatePath, bridge: ConfigDocument) -> Iterator[ConfigProblem]:
    """Refuse a private path inside a workspace, since agents read there without asking."""
    readers = [agent.name for agent in config.agents.values() if _workspace_holds(agent, private.path)]
    if readers:
        what = "this secret is written out, and" if private.is_written_out else private.description
        problem = f"{what} {private.path} lies inside the workspace of {', '.join(readers)}, where agents read freely"
        yield bridge.problem(private.key, f"{problem}. {private.fix}, or set another workspace")


def _through_confine(agent: AgentConfig, private: _PrivatePath, bridge: ConfigDocument) -> Iterator[ConfigProblem]:
    """Refuse a `confine` path that is in a private path, and a `write` path that contains one.

    A `read` path may contain one, since confinement hides it there. Where it can write, an agent could replace it.
    """
    if not agent.place.shares_files:
        return
    what = f"{private.description} {private.path}"
    for access, paths in (("read", agent.confine_read), ("write", agent.confine_write)):
        for index, path in enumerate(paths):
            key = ("agents", agent.name, "confine", access, index)
            if lies_inside(path, private.path):
                yield bridge.problem(key, f"would open {what} to the agent. Remove it")
            elif access == "write" and lies_inside(private.path, path):
                yield bridge.problem(key, f"contains {what}, which the agent could replace. Name a narrower path")
