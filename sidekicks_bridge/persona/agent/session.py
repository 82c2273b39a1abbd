"""One conversation, which outlives the process."""

from dataclasses import dataclass, field
from pathlib import Path

import anyio
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from sidekicks_bridge.persona.agent.history import History
from sidekicks_bridge.persona.agent.link import Json, Link
from sidekicks_bridge.persona.agent.servers import Server
from sidekicks_bridge.persona.agent.shared import Shared
from sidekicks_bridge.persona.agent.state import digest
from sidekicks_bridge.persona.definition import Role
from sidekicks_bridge.persona.endpoints import Endpoint


@dataclass(slots=True)
class Session:
    id: str
    shared: Shared
    link: Link
    cwd: Path
    scope: str
    """Whose memory it has."""
    system_prompt: str = ""
    overrides_prompt: bool = False
    servers: list[Server] = field(default_factory=list)
    history: History = field(default_factory=History)
    model: str = ""
    effort: str = ""
    chosen: dict[str, str] = field(default_factory=dict)
    """The settings that people have changed."""
    cost: float | None = None
    """None while no model with a price has been used."""
    context: int = 0
    """The tokens of the last request and its response."""
    turn: anyio.CancelScope | None = None

    @property
    def lead(self) -> Role:
        return self.shared.setup.persona.roles[0]

    @property
    def settings(self) -> dict[str, str]:
        return {key: self.chosen.get(key, default) for key, default in self.shared.setup.settings.items()}

    @property
    def agent_id(self) -> str:
        """Plugins keep what they learn under this, so it differs for each scope."""
        return f"{self.shared.state.name}-{digest(self.scope)}"

    async def chain(self, role: Role) -> list[Endpoint]:
        """A chosen model applies to the roles that have the lead's."""
        return await self.shared.clients.chain(role, self.model if role.models[0] == self.lead.models[0] else "")

    def restore(self, facts: Json) -> None:
        """From what `save` kept, or from nothing."""
        state, compacted = self.shared.state, facts.get("compacted", 0)
        self.model, self.effort, self.chosen = facts.get("model", ""), facts.get("effort", ""), facts.get("chosen", {})
        self.cost, self.context = facts.get("cost"), facts.get("context", 0)
        self.history = History(
            self.stored_messages(compacted),
            facts.get("summary", ""),
            compacted,
            lambda message: state.add_message(self.id, ModelMessagesTypeAdapter.dump_json([message])),
        )

    def save(self) -> None:
        own = {name: getattr(self, name) for name in ("scope", "model", "effort", "chosen", "cost", "context")}
        compaction = {"summary": self.history.summary, "compacted": self.history.compacted}
        self.shared.state.save_session(self.id, own | compaction)

    def stored_messages(self, skip: int = 0) -> list[ModelMessage]:
        return [ModelMessagesTypeAdapter.validate_json(row)[0] for row in self.shared.state.messages(self.id, skip)]
