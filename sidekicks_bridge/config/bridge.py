"""`bridge.yaml`: the settings that the Sidekicks format has no room for."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, StrictBool, create_model, field_validator, model_validator

from sidekicks_bridge.config.budget import BudgetSettings
from sidekicks_bridge.config.confine import Confine
from sidekicks_bridge.config.duration import Duration, PositiveDuration
from sidekicks_bridge.config.fields import Count, CountOrZero, ShortText, Text, Version, matching
from sidekicks_bridge.config.forges import ForgeList
from sidekicks_bridge.config.hosts import HostPattern
from sidekicks_bridge.config.location import RemoteSettings, Word
from sidekicks_bridge.config.mcp import CHAT_SERVER, McpServer
from sidekicks_bridge.config.model import ConfigModel
from sidekicks_bridge.config.platforms import Platform, installed_platforms
from sidekicks_bridge.config.schedule import RoutineSettings, ScheduleSettings
from sidekicks_bridge.config.size import Size
from sidekicks_bridge.config.status import StatusSettings
from sidekicks_bridge.config.triggers import TriggerSettings
from sidekicks_bridge.config.variables import VARIABLE_NAME
from sidekicks_bridge.config.voice import VoiceSettings

SQLITE = "sqlite:///"
_DATABASE = rf"{SQLITE}(?!:memory:)[^?]+|postgres(ql)?(\+psycopg)?://.*"

VariableName = Annotated[str, matching(VARIABLE_NAME, "is not a variable's name. Write the name alone: GITHUB_TOKEN")]


class AgentSettings(ConfigModel):
    """How the bridge treats one agent."""

    confine: Confine = Field(default=True, validate_default=True)
    """Whether it sees only its room's work. In place of true, give the paths that it may also read or write."""
    max_processes: Count = 4
    """How many processes it may have at once. It has one for each active room."""
    max_concurrent_turns: Count = 8
    """How many turns its process works on at once."""
    max_sessions: Count = 50
    """How many sessions its process keeps open. Past that the longest-idle are closed, to be reopened when needed."""
    max_memory: Size | None = None
    """How much memory its processes may use together. Past that it is restarted, between turns."""
    remote: RemoteSettings | None = None
    """The other machine on which it runs, reached with ssh or kubectl."""
    run_as: Word = ""
    """The account that it runs under: a local one, or one in its container or sandbox."""
    host_launcher: StrictBool = False
    """Whether its command is a script on this machine that enters the container or sandbox by itself."""
    engine: Literal["docker", "podman"] | None = None
    """What runs its container. Default: the first of the two that is installed."""
    pass_env: list[VariableName] = Field(default=[])
    """Variables that it gets from the bridge's environment or from envFile."""
    bypass_permissions: StrictBool = False
    """Whether it may run without being put in the mode in which it asks for permission."""
    max_background_time: PositiveDuration = Field(default="1h", validate_default=True)
    """How long it may go on working in the background after a turn."""
    after_stop_timeout: PositiveDuration = Field(default="30s", validate_default=True)
    """How long its afterStop command may take."""
    users: list[str] | None = None
    """Which of the platforms' users may use it: ids or groups. Admins always may. Default: all of them."""
    approvers: Annotated[list[str], Field(min_length=1)] | None = None
    """The ids of those who answer its requests, in place of the requester."""
    four_eyes: StrictBool = False
    """Whether someone other than the requester must approve."""
    autonomy: Literal["ask", "confined"] = "ask"
    """With confined, it works in its thread's checkout without asking, and has no network but the bridge's proxy."""
    hosts: list[HostPattern] = Field(default=[])
    """The hosts that it may reach without asking, with autonomy: confined."""
    auto_approve: list[ShortText] = Field(default=[])
    """ACP tool kinds and commands that are approved without asking. In a command, * stands for any text."""
    model: Text = ""
    """The model of its sessions, as the agent names it."""
    effort: Text = ""
    """How hard the model thinks, as the agent names it."""
    mode: Text = ""
    """The mode of its sessions, as the agent names it."""
    instructions: str = ""
    """What it is told at the start of each session."""
    mcp_servers: list[McpServer] = Field(default=[])
    """The MCP servers that it is given."""
    chat_tools: StrictBool = True
    """Whether it may read and search its room, keep notes and propose routines."""
    workspaces: dict[str, Text] = Field(default={})
    """For a channel, the folder in which it works there, in place of its workspace."""
    isolation: Literal["none", "worktree"] = "none"
    """With worktree, each thread has its own git worktree and branch."""
    setup: list[Text] = Field(default=[])
    """A program and its arguments, run in each new worktree."""
    check: list[Text] = Field(default=[])
    """A program and its arguments, which the bridge runs after a turn that changed files."""
    check_timeout: PositiveDuration = Field(default="15m", validate_default=True)
    """How long check may take."""
    max_fix_attempts: CountOrZero = 2
    """How often in a row it is sent back to fix a failed check, a failed CI job or a review."""
    aliases: list[ShortText] = Field(default=[])
    """Phrases that choose it when only the bot is mentioned."""
    weak_aliases: list[ShortText] = Field(default=[])
    """Phrases that choose it when no agent's aliases match."""

    @property
    def has_chat_tools(self) -> bool:
        """An operator's server that has the name of the bridge's own takes its place."""
        return self.chat_tools and all(server.name != CHAT_SERVER for server in self.mcp_servers)

    @model_validator(mode="after")
    def _setup_has_a_worktree(self) -> Self:
        if self.setup and self.isolation != "worktree":
            raise ValueError("setup runs only in a new worktree. Add `isolation: worktree`, or remove setup")
        return self


class BridgeFile(ConfigModel):
    """The settings of Sidekicks Bridge. Paths start from this file's folder."""

    version: Version
    """Always 1."""
    sidekicks: Text = "sidekicks.yaml"
    """The file of agents and channels."""
    state_dir: Text | None = None
    """Where the bridge keeps its state. Default: the user's state folder."""
    database: SecretStr | None = None
    """postgresql://USER:PASSWORD@HOST/NAME, or sqlite:///PATH. Default: state.db in stateDir."""
    env_file: Text | None = None
    """NAME=value lines, for the variables that the environment lacks."""
    follow_up: Literal["auto", "mention"] = "auto"
    """Whether the person last answered in a thread may go on without a mention."""
    approval_timeout: PositiveDuration = Field(default="10m", validate_default=True)
    """How long a permission request waits before it is rejected."""
    catch_up: PositiveDuration = Field(default="1h", validate_default=True)
    """How old a mention sent during downtime may be and still be answered."""
    drain_timeout: Duration = Field(default="10s", validate_default=True)
    """How long running turns get to finish when the bridge stops."""
    turn_silence: PositiveDuration = Field(default="15m", validate_default=True)
    """How long an agent may stay silent within a turn."""
    retention: PositiveDuration = Field(default="720h", validate_default=True)
    """How long the text of messages and replies is stored."""
    mentions_per_minute: Count = 60
    """How many messages to agents one person may send in a minute."""
    agents: dict[str, AgentSettings] = Field(default={})
    """Settings for single agents, by name."""
    max_handoffs: CountOrZero = 4
    """How often agents may hand over to each other after one person's message. With 0 they never do."""
    budgets: list[BudgetSettings] = Field(default=[])
    """Limits on turns and cost. A turn runs only if none of those that apply to it is used up."""
    schedules: list[ScheduleSettings] = Field(default=[])
    """Prompts that are sent at set times."""
    routines: RoutineSettings = RoutineSettings()
    """The time zone and the limits of the reminders and routines that people set up in the chat."""
    triggers: list[TriggerSettings] = Field(default=[])
    """Messages and webhooks that start a turn by themselves."""
    voice: VoiceSettings | None = None
    """How voice notes are transcribed. Default: they are not."""
    forges: ForgeList = Field(default=[])
    """The servers on which `!pr` opens pull requests."""
    status: StatusSettings | None = None
    """Where health, metrics and the status page are served. Default: nowhere."""

    @field_validator("database")
    @classmethod
    def _is_supported(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not re.fullmatch(_DATABASE, url.get_secret_value()):
            raise ValueError(
                "is not the URL of a SQLite file or a PostgreSQL database. "
                "Write sqlite:///relative/path, sqlite:////absolute/path or postgresql://USER:PASSWORD@HOST/NAME"
            )
        return url


def with_sections(platforms: Mapping[str, Platform]) -> type[BridgeFile]:
    """Return `BridgeFile` with a key for each installed adapter.

    Every adapter has a key, so that it can be suggested for a typo. Only the sections of `platforms` are validated.
    """
    sections: dict[str, Any] = {
        name: (platforms[name].settings if name in platforms else object, Field(default=None, alias=name))
        for name in sorted(installed_platforms().names)
    }
    return create_model(BridgeFile.__name__, __base__=BridgeFile, __doc__=BridgeFile.__doc__, **sections)
