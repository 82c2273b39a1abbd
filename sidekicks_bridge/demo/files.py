"""Writes the demo's two configuration files."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sidekicks_bridge.agents.detection import InstalledAgent, installed
from sidekicks_bridge.config.parse import parse
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.config.sidekicks import AgentDefinition

CHANNEL = "demo"
SHELL = "shell"
STATE = "state"

# The demo has one channel and one person, who must be able to approve.
_TEAM_ONLY_KEYS = ("users", "approvers", "fourEyes", "workspaces")


def agents_for(scratch: Path, user_config: Config | None) -> list[dict[str, Any]]:
    """Return the demo's agents: `@shell`, and the user's or else the installed ones that can be made to ask."""
    if user_config:
        definitions = user_config.sidekicks.agents
        agents = [_portable_definition(written, user_config.agents[written.name]) for written in definitions]
    else:
        usable = [found for found in installed(None) if found.usable and found.known.priority]
        agents = [_installed_definition(found, scratch) for found in usable]
    if any(agent["name"] == SHELL for agent in agents):
        return agents
    shell = {
        "name": SHELL,
        "title": "Shell",
        "icon": "🐚",
        "description": "Runs a command, once you approve it.",
        "command": sys.executable,
        "workspace": str(scratch),
        # -P keeps what commands leave in the scratch folder from shadowing the agent's own imports.
        "args": ["-P", "-m", "sidekicks_bridge.demo.shell"],
    }
    return [*agents, shell]


def write_files(
    folder: Path,
    agents: list[dict[str, Any]],
    platform: Mapping[str, object],
    user_config: Config | None,
    *,
    can_confine: bool = True,
) -> Path:
    """Write both files, and return the path of `bridge.yaml`.

    The user's limits and agent settings carry over; their chat accounts and state do not.
    """
    channel = {"name": CHANNEL, "agents": [agent["name"] for agent in agents]}
    sidekicks: dict[str, object] = {"version": 1, "agents": agents, "channels": [channel]}
    settings: dict[str, dict[str, Any]] = {}
    bridge: dict[str, object] = {"version": 1, "stateDir": STATE, "drainTimeout": "1s", "agents": settings, **platform}
    if user_config:
        limits = user_config.sidekicks.limits
        sidekicks["ui"] = {"language": user_config.sidekicks.ui.language}
        sidekicks["limits"] = {
            "maxRunningAgents": limits.max_running_agents,
            "stopIdleAgentsAfter": _duration(limits.stop_idle_agents_after),
        }
        written = parse(user_config.files[0])[0].select("agents", ...)
        settings |= {
            name: _portable_settings(written.get(("agents", name), {}), user_config.agents[name])
            for name in user_config.agents
        }
        bridge["maxHandoffs"] = user_config.bridge.max_handoffs
        if len(user_config.files) > 2:
            bridge["envFile"] = str(user_config.files[2])
    if not can_confine:
        local = [each["name"] for each in agents if _is_local(each["name"], user_config)]
        settings |= {name: {**settings.get(name, {}), "confine": False} for name in local}
    for name, document in (("sidekicks.yaml", sidekicks), ("bridge.yaml", bridge)):
        (folder / name).write_text(json.dumps(document, indent=2))
    return folder / "bridge.yaml"


def _is_local(name: str, user_config: Config | None) -> bool:
    agent = user_config.agents.get(name) if user_config else None
    return agent is None or agent.place.kind == "local"


def _installed_definition(found: InstalledAgent, scratch: Path) -> dict[str, Any]:
    return {
        "name": found.known.id,
        "title": found.known.title,
        "icon": found.known.icon,
        "workspace": str(scratch),
        "command": found.command,
        "args": found.args,
    }


def _portable_definition(written: AgentDefinition, agent: AgentConfig) -> dict[str, Any]:
    """Return an agent's definition as written, but with absolute paths."""
    paths: dict[str, Any] = {"command": agent.command, "workspace": str(agent.workspace)}
    if agent.after_stop:
        paths["afterStop"] = agent.after_stop
    return written.model_dump(by_alias=True, exclude_unset=True) | paths


def _portable_settings(written: Any, agent: AgentConfig) -> dict[str, Any]:
    """Return an agent's settings with absolute paths, and otherwise as written: no variable's value is saved."""
    settings = {key: value for key, value in written.items() if key not in _TEAM_ONLY_KEYS}
    if agent.setup:
        settings["setup"][0] = agent.setup[0]
    if agent.confine_read or agent.confine_write:
        settings["confine"] = {"read": [*map(str, agent.confine_read)], "write": [*map(str, agent.confine_write)]}
    for server, located in zip(settings.get("mcpServers", []), agent.settings.mcp_servers, strict=True):
        if located.command:
            server["command"] = located.command
    return settings


def _duration(seconds: float) -> str:
    return f"{seconds:.3f}s"
