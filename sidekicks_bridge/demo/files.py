"""Writes the demo's two configuration files."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sidekicks_bridge.agents.detection import installed
from sidekicks_bridge.config.parse import parse
from sidekicks_bridge.config.resolved import AgentConfig, Config
from sidekicks_bridge.config.sidekicks import AgentDefinition

CHANNEL = "demo"
SHELL = "shell"

# The demo has one channel and one person, who must be able to approve.
_TEAM_ONLY_KEYS = ("users", "approvers", "fourEyes", "workspaces")


def agents_for(scratch: Path, user_config: Config | None) -> list[dict[str, Any]]:
    """`@shell`, and the user's agents or else the known ones that are installed and can be made to ask."""
    shell = {"name": SHELL, "title": "Shell", "icon": "🐚", "description": "Runs a command, once you approve it."}
    shell |= {"command": sys.executable, "workspace": str(scratch)}
    others = (
        [_portable_definition(written, user_config.agents[written.name]) for written in user_config.sidekicks.agents]
        if user_config
        else [
            {"name": found.known.id, "title": found.known.title, "icon": found.known.icon, "workspace": str(scratch)}
            | {"command": found.command, "args": found.args}
            for found in installed(None)
            if found.usable and found.known.priority
        ]
    )
    if any(agent["name"] == SHELL for agent in others):
        return others
    # -P keeps what commands leave in the scratch folder from shadowing the agent's own imports.
    return [*others, {**shell, "args": ["-P", "-m", "sidekicks_bridge.demo.shell"]}]


def write_files(
    folder: Path, agents: list[dict[str, Any]], platform: Mapping[str, object], user_config: Config | None
) -> Path:
    """Gives `bridge.yaml`. The user's limits and agent settings carry over; their chat accounts and state do not."""
    channel = {"name": CHANNEL, "agents": [agent["name"] for agent in agents]}
    sidekicks: dict[str, object] = {"version": 1, "agents": agents, "channels": [channel]}
    bridge: dict[str, object] = {"version": 1, "stateDir": "state", "drainTimeout": "1s", **platform}
    if user_config:
        limits = user_config.sidekicks.limits
        sidekicks["ui"] = {"language": user_config.sidekicks.ui.language}
        sidekicks["limits"] = {
            "maxRunningAgents": limits.max_running_agents,
            "stopIdleAgentsAfter": _duration(limits.stop_idle_agents_after),
        }
        written = parse(user_config.files[0])[0].select("agents", ...)
        bridge["agents"] = {
            name: _portable_settings(written.get(("agents", name), {}), user_config.agents[name])
            for name in user_config.agents
        }
        bridge["maxHandoffs"] = user_config.bridge.max_handoffs
        bridge |= {"envFile": str(user_config.files[2])} if user_config.files[2:] else {}
    for name, document in (("sidekicks.yaml", sidekicks), ("bridge.yaml", bridge)):
        (folder / name).write_text(json.dumps(document, indent=2))
    return folder / "bridge.yaml"


def _portable_definition(written: AgentDefinition, agent: AgentConfig) -> dict[str, Any]:
    """The definition as written, but with absolute paths."""
    paths: dict[str, Any] = {"command": agent.command, "workspace": str(agent.workspace)}
    paths |= {"afterStop": agent.after_stop} if agent.after_stop else {}
    return written.model_dump(by_alias=True, exclude_unset=True) | paths


def _portable_settings(written: Any, agent: AgentConfig) -> dict[str, Any]:
    """The settings as written, so that no variable's value is put in a file, but with absolute paths."""
    settings = {key: value for key, value in written.items() if key not in _TEAM_ONLY_KEYS}
    if agent.setup:
        settings["setup"][0] = agent.setup[0]
    for server, located in zip(settings.get("mcpServers", []), agent.settings.mcp_servers, strict=True):
        if located.command:
            server["command"] = located.command
    return settings


def _duration(seconds: float) -> str:
    return f"{seconds:.3f}s"
