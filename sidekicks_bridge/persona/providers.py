"""Model providers: the shape of a registry's file, and those that are known without one."""

from typing import Annotated

from pydantic import Field

from sidekicks_bridge.persona.parts.files import LenientModel

OLLAMA = "ollama"
OWN_KEY = "SIDEKICKS_AGENT_API_KEY"
"""The key of `--base-url`."""


class ModelInfo(LenientModel):
    """A model's limits, prices and abilities. None means that the value is not known."""

    id: str
    display_name: str = ""
    tier: str = ""
    modality: str = "text"
    context_window: Annotated[int, Field(ge=0)] = 0
    max_output_tokens: Annotated[int, Field(ge=0)] = 0
    input_cost_per_m: float | None = None
    output_cost_per_m: float | None = None
    supports_tools: bool | None = False
    supports_vision: bool | None = False
    supports_thinking: bool | None = None
    supports_streaming: bool = True
    reasoning_echo_policy: str = ""
    aliases: list[str] = Field(default_factory=list)

    @classmethod
    def unlisted(cls, name: str) -> "ModelInfo":
        return cls(id=name).model_copy(update={"supports_tools": None, "supports_vision": None})

    def lacks(self, ability: str) -> bool:
        """Return whether the model is known to lack `tools`, `vision` or `thinking`."""
        return getattr(self, f"supports_{ability}", None) is False


class ModelProvider(LenientModel):
    """The `[provider]` table: an API's address, and the variable of its key."""

    id: str
    display_name: str = ""
    api_key_env: str = ""
    base_url: str = ""
    key_required: bool = True


class ProviderCatalog(LenientModel):
    """A provider's file: the provider and its models."""

    provider: ModelProvider
    models: list[ModelInfo] = Field(default_factory=list)

    @property
    def chat_models(self) -> list[ModelInfo]:
        return [model for model in self.models if model.modality == "text"]

    def model(self, name: str) -> ModelInfo | None:
        """Return the model with this id, else the one with this alias."""
        by_alias = {alias.lower(): model for model in self.models for alias in model.aliases}
        return (by_alias | {model.id.lower(): model for model in self.models}).get(name.lower())


_KNOWN = {
    OLLAMA: ("http://127.0.0.1:11434/v1", "", "llama3.2"),
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-6"),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.1-terra"),
    "gemini": ("https://generativelanguage.googleapis.com", "GEMINI_API_KEY", "gemini-3.8-flash"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek-flash"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-large-latest"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7"),
}
KEY_VARIABLES = {name: variable for name, (_, variable, _) in _KNOWN.items() if variable}
"""Ollama needs no key, so it is not here."""
DEFAULT_MODELS = {name: model for name, (_, _, model) in _KNOWN.items()}
BUILT_IN = {
    name: ProviderCatalog(
        provider=ModelProvider(id=name, base_url=url, api_key_env=variable, key_required=bool(variable))
    )
    for name, (url, variable, _) in _KNOWN.items()
}
