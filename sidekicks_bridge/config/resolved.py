"""The configuration as the bridge uses it: valid, with defaults filled in and paths absolute."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sidekicks_bridge.config.bridge import AgentSettings, BridgeFile
from sidekicks_bridge.config.platforms import Platform, PlatformSettings
from sidekicks_bridge.config.sidekicks import Channel, SidekicksFile


@dataclass(frozen=True, slots=True)
class Agent:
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
    runtime: str
    """`local`, `container` or `sbx`."""
    settings: AgentSettings


@dataclass(frozen=True, slots=True)
class Config:
    bridge: BridgeFile
    sidekicks: SidekicksFile
    agents: Mapping[str, Agent]
    channels: Mapping[str, Channel]
    platforms: Mapping[str, tuple[Platform, PlatformSettings]]
    state_dir: Path
    database: Path
    """The SQLite file."""
    files: tuple[Path, ...]
    """`bridge.yaml`, `sidekicks.yaml`, then `envFile` if there is one, with links followed."""
    environment: Mapping[str, str] = field(repr=False)
    """The values of `envFile`, overlaid by the process's environment."""
    env_file_values: Mapping[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    """The value of every secret setting in `bridge.yaml`."""
