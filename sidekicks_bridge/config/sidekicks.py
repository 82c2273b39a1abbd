"""`sidekicks.yaml`: exactly the Sidekicks format.

The format has no null, so a key that is left out reads as empty text or an empty list.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from sidekicks_bridge.config.duration import Duration
from sidekicks_bridge.config.fields import Count, Name, Text, Version
from sidekicks_bridge.config.location import InnerPath
from sidekicks_bridge.config.model import ConfigModel

# For each type of runtime: the keys that it needs, and the keys that it cannot have.
_RUNTIME_KEYS: dict[str, tuple[list[str], list[str]]] = {
    "local": ([], ["container", "sandbox", "workspacePath"]),
    "container": (["container"], ["sandbox"]),
    "sbx": (["sandbox"], ["container"]),
}


def _add_runtime_keys(schema: dict[str, Any]) -> None:
    schema["allOf"] = [
        {
            "if": {"properties": {"type": {"const": kind}}},
            "then": {"required": needed, "properties": dict.fromkeys(forbidden, False)},
        }
        for kind, (needed, forbidden) in _RUNTIME_KEYS.items()
    ]


class RuntimeDefinition(ConfigModel):
    """The place that hosts an agent's process."""

    model_config = ConfigDict(json_schema_extra=_add_runtime_keys)

    type: Literal["local", "container", "sbx"]
    """The bridge's own host, a Docker container, or a Docker sandbox."""
    container: Text = ""
    """Which container to enter. It must be up already."""
    sandbox: Text = ""
    """Which sandbox to enter."""
    workspace_path: InnerPath = ""
    """Where the agent finds its workspace, seen from within."""

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> Self:
        given = self.model_dump(by_alias=True, exclude_unset=True)
        needed, forbidden = _RUNTIME_KEYS[self.type]
        if missing := [key for key in needed if key not in given]:
            raise ValueError(f"type {self.type} needs the key {', '.join(missing)}. Add it")
        if extra := [key for key in forbidden if key in given]:
            raise ValueError(f"type {self.type} takes no {' or '.join(extra)}. Remove that, or change the type")
        return self


class AgentDefinition(ConfigModel):
    """One agent, as written: its paths are not resolved yet."""

    name: Name
    """What people type after @ to reach it."""
    title: Text = ""
    """Heads its replies, in place of the name."""
    icon: Annotated[str, Field(max_length=16)] = ""
    """Goes before the title; usually one emoji."""
    description: str = ""
    """What it is for, told to people who list the agents."""
    command: Text
    """The ACP program to start. With a slash it is found from this file's folder, without one on PATH."""
    args: list[str] = Field(default=[])
    """Handed to the program untouched."""
    after_stop: Annotated[list[Text], Field(min_length=1)] = Field(default=[])
    """A command line that cleans up whenever the process has ended, for whatever reason."""
    env: dict[str, str] = Field(default={})
    """Variables to set for it. Values are taken literally."""
    workspace: Text = "."
    """Where it works, starting from this file's folder."""
    runtime: RuntimeDefinition = RuntimeDefinition(type="local")


class ChannelDefinition(ConfigModel):
    """A group of agents that rooms can be bound to."""

    name: Annotated[str, Field(min_length=1, max_length=64)]
    """How `rooms` in bridge.yaml refers to it."""
    description: str = ""
    """What it is about."""
    agents: Annotated[list[Name], Field(json_schema_extra={"uniqueItems": True})] = Field(default=[])
    """Who can be mentioned in it, by name."""

    @field_validator("agents")
    @classmethod
    def _each_once(cls, agents: list[str]) -> list[str]:
        if len(set(agents)) < len(agents):
            raise ValueError("names an agent twice. Keep one of the two")
        return agents


class UiSettings(ConfigModel):
    """How things are presented."""

    theme: Literal["system", "light", "dark"] = "system"
    """Light or dark colours, or whichever the viewer prefers."""
    language: Literal["en", "fr"] = "en"
    """What the bridge speaks in chat."""


class AgentLimits(ConfigModel):
    """Limits on agent processes."""

    max_running_agents: Count = 2
    """The most agent processes alive at once."""
    stop_idle_agents_after: Duration = Field(default="10m", validate_default=True)
    """How long a process with nothing to do is kept. With 0 it is kept for good."""


class SidekicksFile(ConfigModel):
    """Agents and channels, in the Sidekicks format."""

    version: Version
    """Always 1."""
    ui: UiSettings = UiSettings()
    limits: AgentLimits = AgentLimits()
    agents: list[AgentDefinition]
    """Every agent that the bridge can start. No two share a name."""
    channels: list[ChannelDefinition] = Field(default=[])
    """Which agents are offered together. No two channels share a name."""
