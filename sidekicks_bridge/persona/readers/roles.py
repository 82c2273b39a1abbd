"""The keys that a LibreFang agent and a hand's role have in common."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import Field, model_validator

from sidekicks_bridge.persona.definition import ANY, ModelPreference, PersonaRole
from sidekicks_bridge.persona.parts.files import Count, LenientModel, Temperature
from sidekicks_bridge.persona.readers.common import unless_default
from sidekicks_bridge.persona.tool_ids import map_tool_ids, unsupported_tool_ids


class RoutingAliases(LenientModel):
    """The phrases by which a message is routed to a persona."""

    aliases: list[str] = Field(default_factory=list)
    weak_aliases: list[str] = Field(default_factory=list)


class _FallbackModel(LenientModel):
    provider: str = "default"
    model: str = "default"
    api_key_env: str = ""

    @property
    def preference(self) -> ModelPreference:
        """The model as a preference. Most agents name a key beside the `default` provider; that key is not used."""
        provider = unless_default(self.provider).lower()
        return ModelPreference(provider, unless_default(self.model), provider and self.api_key_env)


class _PrimaryModel(_FallbackModel):
    max_tokens: Annotated[Count, Field(ge=1)] | None = None
    temperature: Temperature | None = None
    system_prompt: str = ""


class _ResourceLimits(LenientModel):
    max_llm_tokens_per_hour: Count = 0
    max_cost_per_hour_usd: Annotated[float, Field(ge=0)] = 0
    max_concurrent_tools: Count = 1


class _RoleCapabilities(LenientModel):
    tools: list[str] = Field(default_factory=list)
    network: list[str] = Field(default=["*"])
    shell: list[str] = Field(default=["*"])
    memory_read: list[str] = Field(default=["*"])
    memory_write: list[str] = Field(default=["*"])
    agent_message: list[str] = Field(default=["*"])
    agent_spawn: bool = False


class RoleManifest(LenientModel):
    """The keys of one role, in `agent.toml` or in a hand."""

    name: str = ""
    description: str = ""
    module: str = "builtin:chat"
    model: _PrimaryModel = _PrimaryModel()
    fallback_models: list[_FallbackModel] = Field(default_factory=list)
    max_iterations: Count = 0
    max_history_messages: Count = 0
    resources: _ResourceLimits = _ResourceLimits()
    capabilities: _RoleCapabilities = _RoleCapabilities()
    tool_allowlist: list[str] = Field(default_factory=list)
    tool_blocklist: list[str] = Field(default_factory=list)
    mcp_servers: list[str] = Field(default_factory=list)
    skills: list[str] = Field(default_factory=list)
    skills_disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _gather_model(cls, data: Any) -> Any:
        """Move the model's keys into a `model` table. Hands write them beside the role's own keys."""
        if not isinstance(data, dict):
            return data
        table = data["model"] if isinstance(data.get("model"), dict) else {}
        flat = {key: data[key] for key in _PrimaryModel.model_fields if key in data and not isinstance(data[key], dict)}
        return {key: value for key, value in data.items() if key not in flat} | {"model": flat | table}

    def role(self, name: str) -> PersonaRole:
        capabilities = self.capabilities
        tools = map_tool_ids(capabilities.tools) - {"agent_spawn"}
        if capabilities.agent_spawn:
            tools |= {"agent_spawn"}
        tools = tools & map_tool_ids(self.tool_allowlist or ANY) - map_tool_ids(self.tool_blocklist)
        return PersonaRole(
            name,
            self.model.system_prompt,
            self.description,
            models=[model.preference for model in (self.model, *self.fallback_models)],
            temperature=self.model.temperature,
            max_tokens=self.model.max_tokens,
            max_iterations=self.max_iterations,
            max_history=self.max_history_messages,
            tokens_per_hour=self.resources.max_llm_tokens_per_hour,
            cost_per_hour=self.resources.max_cost_per_hour_usd,
            tools=tools if capabilities.network else tools - {"web_fetch", "web_search"},
            unsupported_tools=unsupported_tool_ids(capabilities.tools),
            allowed=self.tool_allowlist or ANY,
            blocked=self.tool_blocklist,
            network=capabilities.network,
            shell=capabilities.shell,
            memory_read=capabilities.memory_read,
            memory_write=capabilities.memory_write,
            peers=capabilities.agent_message,
            skills=() if self.skills_disabled else named_parts(self.skills),
            integrations=named_parts(self.mcp_servers),
        )

    def unused(self) -> list[str]:
        models = (self.model, *self.fallback_models)
        keys = [model.api_key_env for model in models if model.api_key_env and not model.preference.provider]
        notes = [f"api_key_env ({', '.join(keys)}): it stands beside no provider"] if keys else []
        if self.module != "builtin:chat":
            notes.append(f"module ({self.module}): every persona runs as a chat with tools")
        if "agent_spawn" in self.capabilities.tools and not self.capabilities.agent_spawn:
            notes.append("the tool agent_spawn: capabilities.agent_spawn is not true")
        return notes


M = TypeVar("M", bound=LenientModel)


def inherit(base: LenientModel, own: M) -> M:
    """Return `own`, with the keys that it does not set taken from `base`, table by table."""
    taken = {}
    for key in base.model_fields_set & type(base).model_fields.keys() & type(own).model_fields.keys():
        if key not in own.model_fields_set:
            taken[key] = getattr(base, key)
        elif isinstance(getattr(own, key), LenientModel):
            taken[key] = inherit(getattr(base, key), getattr(own, key))
    return own.model_copy(update=taken)


def named_parts(parts: Sequence[str]) -> list[str]:
    """Return the names in a list of parts.

    LibreFang reads an empty list as "all", and so writes `_none` for none. Parts run code, so here both mean none.
    """
    return [name for name in parts if name not in ("_none", "*")]
