"""Where an agent runs: `runtime` of the Sidekicks format, or `remote` and `runAs` of `bridge.yaml`."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sidekicks_bridge.config.fields import matching
from sidekicks_bridge.config.model import ConfigModel

Kind = Literal["local", "container", "sbx", "ssh", "kubernetes", "account"]
ENGINES = ("docker", "podman")
LAUNCHERS = (*ENGINES, "sbx")

# With a leading dash, the tool that is given the name would read it as an option.
Word = Annotated[str, matching(r"[^\s\x00-][^\s\x00]*", "is not a name. Write one word that does not begin with -")]
InnerPath = Annotated[
    str,
    matching(r"(?s)/.*", "is not an absolute path. Start it with /"),
    Field(json_schema_extra={"pattern": "^/"}),
]


class KubernetesSettings(ConfigModel):
    """The pod that `kubectl exec` enters."""

    namespace: Word = ""
    """Default: that of kubectl's context."""
    target: Word
    """A pod's name, or TYPE/NAME, such as statefulset/coder."""
    container: Word = ""
    """Default: the pod's default container."""


class RemoteSettings(ConfigModel):
    """Another machine, reached through your own ssh or kubectl."""

    ssh: Word = ""
    """A destination as ssh takes it: a Host of your ssh config, user@host, or ssh://user@host:port."""
    kubernetes: KubernetesSettings | None = None
    workspace_path: InnerPath = ""
    """Where the workspace is on that machine. Default: at the same path as here."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.ssh) == bool(self.kubernetes):
            raise ValueError("takes either ssh or kubernetes. Keep one")
        return self


@dataclass(frozen=True, slots=True)
class AgentLocation:
    """Where an agent runs, and what the bridge needs to run commands there."""

    kind: Kind = "local"
    name: str = ""
    """The name of the container, the sandbox, the host, the pod or the account."""
    engine: str = ""
    """`docker` or `podman`. Empty for the first that is installed."""
    namespace: str = ""
    container: str = ""
    """The container within the pod."""
    user: str = ""
    """The user within the container or the sandbox."""
    entered_by_command: bool = False
    """Whether the agent's command runs on this machine, and goes into the container or sandbox by itself."""
    as_written: tuple[str, ...] = ()
    """That command up to the container's name, so that the bridge goes in as the same user of the same engine."""

    @property
    def shares_files(self) -> bool:
        """Whether a path names the same file for the agent as for the bridge."""
        return self.kind in ("local", "account")

    @property
    def is_boxed(self) -> bool:
        """Whether the agent runs in a container or a Docker sandbox."""
        return self.kind in ("container", "sbx")

    @property
    def is_remote(self) -> bool:
        return self.kind in ("ssh", "kubernetes")
