"""A persona's ACP session, which is stored and so outlives the process."""

from dataclasses import dataclass, field
from pathlib import Path

import anyio
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from sidekicks_bridge.persona.agent.client_servers import ClientMcpServer
from sidekicks_bridge.persona.agent.context import PersonaContext
from sidekicks_bridge.persona.agent.history import MessageHistory
from sidekicks_bridge.persona.agent.mcp_connections import McpConnection
from sidekicks_bridge.persona.agent.session_client import Json, SessionClient
from sidekicks_bridge.persona.agent.store import digest
from sidekicks_bridge.persona.definition import PersonaRole
from sidekicks_bridge.persona.endpoints import ModelEndpoint


@dataclass(slots=True)
class PersonaSession:
    """One conversation: its history, its settings and its MCP connections."""

    id: str
    context: PersonaContext
    client: SessionClient
    cwd: Path
    scope: str
    """Names the room or folder whose memory it uses."""
    extra_folders: list[Path] = field(default_factory=list)
    """ACP's `additionalDirectories`, which the file tools treat like the workspace."""
    system_prompt: str = ""
    overrides_prompt: bool = False
    mcp_connections: list[McpConnection] = field(default_factory=list)
    client_servers: list[ClientMcpServer] = field(default_factory=list)
    history: MessageHistory = field(default_factory=MessageHistory)
    model: str = ""
    effort: str = ""
    changed_settings: dict[str, str] = field(default_factory=dict)
    """The settings that people have changed."""
    cost: float | None = None
    """None while no model with a price has been used."""
    context_tokens: int = 0
    """The tokens of the last request and its response."""
    turn_scope: anyio.CancelScope | None = None

    @property
    def lead_role(self) -> PersonaRole:
        return self.context.setup.persona.roles[0]

    @property
    def settings(self) -> dict[str, str]:
        return {key: self.changed_settings.get(key, default) for key, default in self.context.setup.settings.items()}

    @property
    def agent_id(self) -> str:
        """The id under which plugins keep what they learn. It differs for each scope."""
        return f"{self.context.store.name}-{digest(self.scope)}"

    async def endpoints_for(self, role: PersonaRole) -> list[ModelEndpoint]:
        """Return a role's endpoints. The session's chosen model applies to roles with the lead role's model."""
        follows_lead = role.models[0] == self.lead_role.models[0]
        return await self.context.clients.endpoints_for(role, self.model if follows_lead else "")

    def restore(self, saved: Json) -> None:
        """Load the history and settings that `save` stored. `saved` is empty for a new session."""
        store = self.context.store
        compacted = saved.get("compacted", 0)
        self.model = saved.get("model", "")
        self.effort = saved.get("effort", "")
        self.changed_settings = saved.get("chosen", {})
        self.cost = saved.get("cost")
        self.context_tokens = saved.get("context", 0)
        self.history = MessageHistory(
            self.stored_messages(compacted),
            saved.get("summary", ""),
            compacted,
            lambda message: store.add_message(self.id, ModelMessagesTypeAdapter.dump_json([message])),
        )

    def save(self) -> None:
        saved = {
            "scope": self.scope,
            "model": self.model,
            "effort": self.effort,
            "chosen": self.changed_settings,
            "cost": self.cost,
            "context": self.context_tokens,
            "summary": self.history.summary,
            "compacted": self.history.compacted,
        }
        self.context.store.save_session(self.id, saved)

    def stored_messages(self, skip: int = 0) -> list[ModelMessage]:
        return [ModelMessagesTypeAdapter.validate_json(row)[0] for row in self.context.store.messages(self.id, skip)]
