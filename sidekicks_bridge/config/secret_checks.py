"""Checks that nothing in the configuration gives an agent the bridge's secrets or its state."""

import re
from collections.abc import Iterator, Mapping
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
    yield from _through_workspaces(config, secrets, bridge)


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
    )


def _workspace_holds(agent: AgentConfig, path: Path) -> bool:
    if agent.settings.remote and agent.settings.remote.workspace_path:
        return False
    return any(lies_inside(path, folder) for folder in (agent.workspace, *agent.workspaces.values()))


def _through_workspaces(config: Config, secrets: Mapping[Key, str], bridge: ConfigDocument) -> Iterator[ConfigProblem]:
    """Agents read their workspace without asking."""
    guarded = [(("stateDir",), config.state_dir, "the state folder", "Set stateDir to a folder outside it")]
    if config.bridge.database and isinstance(config.database, Path):
        guarded.append((("database",), config.database, "the database", "Move it outside"))
    if config.bridge.env_file:
        guarded.append((("envFile",), bridge.locate(config.bridge.env_file), "the secrets file", "Move it outside"))
    itself = bridge.locate(f"./{bridge.path.name}")
    in_clear = [
        (key, itself, "this secret is written out, and", "Write ${NAME} here and set that variable")
        for key in secrets
        if any(REFERENCE.sub("", text) for text in bridge.texts(*key).values())
    ]
    for key, path, what, fix in [*guarded, *in_clear]:
        if readers := [agent.name for agent in config.agents.values() if _workspace_holds(agent, path)]:
            problem = f"{what} {path} lies inside the workspace of {', '.join(readers)}, where agents read freely"
            yield bridge.problem(key, f"{problem}. {fix}, or set another workspace")
