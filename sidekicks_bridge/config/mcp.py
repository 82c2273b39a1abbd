"""An MCP server that an agent is given with each session."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sidekicks_bridge.config.fields import Text, matching
from sidekicks_bridge.config.model import ConfigModel

CHAT_SERVER = "sidekicks"
"""The name of the bridge's own server."""
CHAT_TOOLS = ("read_chat", "search_chat", "remember", "forget", "schedule")

Url = Annotated[str, matching(r"https?://[^\s/?#]\S*", "is not an http(s) URL. Write it like https://example.org/mcp")]

# The key that says where a server is, and the keys that go only with the other one.
_FORBIDDEN_KEYS = {"command": ("type", "headers"), "url": ("args", "env")}


class McpServer(ConfigModel):
    """Either a program that the agent starts, or a URL that it calls."""

    name: Text
    """What the agent calls it. No two of an agent's servers share a name."""
    command: Text = ""
    """The program. With a slash it is found from this file's folder, without one on the agent's PATH."""
    args: list[str] = Field(default=[], repr=False)
    """Handed to the program untouched."""
    env: dict[str, str] = Field(default={}, repr=False)
    """Variables to set for the program."""
    url: Url = Field(default="", repr=False)
    """Where the server listens."""
    type: Literal["http", "sse"] = "http"
    """The transport that the URL uses."""
    headers: dict[str, str] = Field(default={}, repr=False)
    """Sent with each request to the URL."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either command or url. Give exactly one")
        kind = "command" if self.command else "url"
        if extra := [key for key in _FORBIDDEN_KEYS[kind] if key in self.model_fields_set]:
            raise ValueError(f"a server with a {kind} takes no {' or '.join(extra)}. Remove that")
        return self

    @property
    def transport(self) -> Literal["stdio", "http", "sse"]:
        return "stdio" if self.command else self.type

    @property
    def variables(self) -> Mapping[str, str]:
        """The environment variables or the headers, which may hold secrets."""
        return self.env if self.command else self.headers

    def as_acp(self) -> dict[str, Any]:
        """Return the server as an item of ACP's `mcpServers`, in which a stdio server has no `type`."""
        pairs = [{"name": name, "value": value} for name, value in self.variables.items()]
        if self.command:
            return {"name": self.name, "command": self.command, "args": list(self.args), "env": pairs}
        return {"type": self.type, "name": self.name, "url": self.url, "headers": pairs}
