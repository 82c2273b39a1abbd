"""The configuration as the bridge uses it: valid, with defaults filled in and paths absolute."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sidekicks_bridge.config.bridge import AgentSettings, BridgeFile
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.config.platforms import Platform, PlatformSettings
from sidekicks_bridge.config.sidekicks import ChannelDefinition, SidekicksFile


@dataclass(frozen=True, slots=True)
class AgentConfig:
    name: str
    title: str
    icon: str
    description: str
    command: str
    """A bare name to look up on PATH, or an absolute path whose links are kept."""
    args: tuple[str, ...]
    after_stop: tuple[str, ...]
    """A program, given like `command`, and its arguments. Empty when there is none."""
    env: Mapping[str, str]
    workspace: Path
    """On this machine, as are `workspaces`."""
    inner_workspace: Path
    place: AgentLocation
    settings: AgentSettings
    """As written, except that the commands of its MCP servers are given like `command`."""
    workspaces: Mapping[str, Path]
    """By channel, where it differs from `workspace`."""
    setup: tuple[str, ...]
    """Like `after_stop`. It prepares a new worktree."""

    def workspace_for(self, channel: str) -> Path:
        """As the agent sees it."""
        return self.inside(self.workspaces.get(channel, self.workspace))

    def inside(self, path: Path) -> Path:
        """What lies in the workspace moves with it. Any other path is taken to be the same on both sides."""
        return self.inner_workspace / path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path


@dataclass(frozen=True, slots=True)
class ResolvedSchedule:
    key: str
    """A digest of the times, the room, the agent and the prompt, so the order of schedules does not matter."""
    platform: str
    room: str
    """As it is listed in the platform's `rooms`."""
    agent: str
    prompt: str
    owner: str
    cron: str
    time_zone: str


@dataclass(frozen=True, slots=True)
class Config:
    path: Path
    """`bridge.yaml` as it was named, which is where a reload looks."""
    bridge: BridgeFile
    sidekicks: SidekicksFile
    agents: Mapping[str, AgentConfig]
    channels: Mapping[str, ChannelDefinition]
    platforms: Mapping[str, tuple[Platform, PlatformSettings]]
    schedules: tuple[ResolvedSchedule, ...]
    state_dir: Path
    database: Path | str = field(repr=False)
    """The SQLite file, or the URL of the PostgreSQL database."""
    files: tuple[Path, ...]
    """`bridge.yaml`, `sidekicks.yaml`, then `envFile` if there is one, with links followed."""
    environment: Mapping[str, str] = field(repr=False)
    """The values of `envFile`, overlaid by the process's environment."""
    env_file_values: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    """The value of every secret setting in `bridge.yaml`."""
