"""The configuration as the bridge uses it: valid, with defaults filled in and paths absolute."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sidekicks_bridge.config.bridge import AgentSettings, BridgeFile
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.config.platforms import Platform, PlatformSettings
from sidekicks_bridge.config.sidekicks import ChannelDefinition, SidekicksFile
from sidekicks_bridge.config.triggers import ResolvedTrigger


@dataclass(frozen=True, slots=True)
class AgentConfig:
    """One agent: its definition in `sidekicks.yaml`, joined with its settings in `bridge.yaml`."""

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
    """The workspace's path on this machine, as in `workspaces`."""
    inner_workspace: Path
    """The workspace's path as the agent sees it."""
    place: AgentLocation
    settings: AgentSettings
    """As written, except that the commands of its MCP servers are given like `command`."""
    workspaces: Mapping[str, Path]
    """The workspace for each channel that has one of its own."""
    setup: tuple[str, ...]
    """The command line that prepares a new worktree, given like `after_stop`."""
    check: tuple[str, ...]
    """The command line that the bridge runs after a turn that changed files, given like `setup`."""
    confined: bool
    confine_read: tuple[Path, ...]
    """What a confined agent may also read: absolute paths, as the agent sees them."""
    confine_write: tuple[Path, ...]
    """What a confined agent may also change, given like `confine_read`."""

    @property
    def is_autonomous(self) -> bool:
        """Whether it has `autonomy: confined`. It then starts only with its network closed."""
        return self.settings.autonomy == "confined"

    def workspace_for(self, channel: str) -> Path:
        """Return the folder in which the agent works for a channel, as the agent sees it."""
        return self.inside(self.workspaces.get(channel, self.workspace))

    def inside(self, path: Path) -> Path:
        """Translate a path on this machine to the agent's. Paths outside the workspace are the same on both sides."""
        return self.inner_workspace / path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path


@dataclass(frozen=True, slots=True)
class ResolvedSchedule:
    """A schedule, with the platform and the room in which it runs."""

    key: str
    """A digest of the times, the room, the agent and the prompt, so the order of schedules does not matter."""
    platform: str
    room: str
    """The room as it is listed in the platform's `rooms`."""
    agent: str
    prompt: str
    owner: str
    cron: str
    time_zone: str


@dataclass(frozen=True, slots=True)
class Config:
    """The whole configuration: both files, and the environment that they were read with."""

    path: Path
    """`bridge.yaml` as it was named, which is where a reload looks."""
    bridge: BridgeFile
    sidekicks: SidekicksFile
    agents: Mapping[str, AgentConfig]
    channels: Mapping[str, ChannelDefinition]
    platforms: Mapping[str, tuple[Platform, PlatformSettings]]
    schedules: tuple[ResolvedSchedule, ...]
    triggers: tuple[ResolvedTrigger, ...]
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
