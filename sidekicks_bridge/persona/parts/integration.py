"""A LibreFang integration: an MCP server, and what it takes to sign in to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sidekicks_bridge.persona.parts.files import LenientModel, raise_problem, read_table, validate_as


class IntegrationTransport(LenientModel):
    """The command that starts an MCP server, or its address."""

    type: Literal["stdio", "sse", "http", "streamable_http", "streamable-http"] = "stdio"
    command: str = ""
    args: list[str] = Field(default_factory=list)
    url: str = ""


class IntegrationVariable(LenientModel):
    """An environment variable that an MCP server needs, and how to get its value."""

    name: str
    label: str = ""
    help: str = ""
    is_secret: bool = True
    get_url: str = ""


class IntegrationHeader(LenientModel):
    """An HTTP header for a remote MCP server."""

    name: str
    value: str


class IntegrationOAuth(LenientModel):
    """How to get a token by OAuth. It is only shown: the flow is not run."""

    provider: str = ""
    scopes: list[str] = Field(default_factory=list)
    auth_url: str = ""
    token_url: str = ""


class IntegrationHealthCheck(LenientModel):
    """How often an MCP server is checked, and after how many failures it is restarted."""

    interval_secs: Annotated[float, Field(gt=0)] = 60
    unhealthy_threshold: Annotated[int, Field(ge=1)] = 3
    setup_instructions: str = ""
    """The integration's own key. TOML puts it in this table when it is written last in the file."""


class Integration(LenientModel):
    """An integration's file in a registry."""

    id: str
    name: str = ""
    description: str = ""
    category: str = ""
    icon: str = ""
    tags: list[str] = Field(default_factory=list)
    transport: IntegrationTransport
    required_env: list[IntegrationVariable] = Field(default_factory=list)
    headers: list[IntegrationHeader] = Field(default_factory=list)
    oauth: IntegrationOAuth | None = None
    health_check: IntegrationHealthCheck = IntegrationHealthCheck()
    setup_instructions: str = ""

    @property
    def steps(self) -> str:
        return (self.setup_instructions or self.health_check.setup_instructions).strip()

    def how_to_set_up(self, environ: Mapping[str, str]) -> str:
        """Return the setup instructions if a required variable is missing, else ""."""
        absent = [variable for variable in self.required_env if not environ.get(variable.name)]
        if not absent:
            return ""
        names = ", ".join(item.name for item in absent)
        lines = [f"The integration {self.name or self.id} needs {names} in the agent's environment, not in chat."]
        lines += [". ".join(filter(None, [item.label or item.name, item.help, item.get_url])) for item in absent]
        lines.append(self.steps)
        if oauth := self.oauth:
            lines.append(
                f"To get the token by OAuth from {oauth.provider}: authorize at {oauth.auth_url} with the scopes "
                f"{', '.join(oauth.scopes) or '(none)'}, then exchange the code at {oauth.token_url}"
            )
        return "\n".join(filter(None, lines))


def read_integration(path: Path) -> Integration:
    name = path.parent.name if path.name == "MCP.toml" else path.stem
    integration = validate_as(Integration, {"id": name} | read_table(path), path)
    transport = integration.transport
    if transport.type == "stdio" and not transport.command:
        raise_problem(path, ("transport", "command"), "is missing. Add it")
    # The schema has no `url`, so a server's address may stand in `command`.
    if transport.type != "stdio" and not (transport.url or transport.command).startswith(("http://", "https://", "$")):
        raise_problem(path, ("transport", "url"), "is not a web address. Write one that begins with https://")
    return integration
