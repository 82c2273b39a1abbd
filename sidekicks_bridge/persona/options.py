"""The command-line options of `sidekicks-agent`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class PersonaOptions:
    """What the operator adds to a persona. Each field's docstring is its text in `--help`."""

    registry: Path | None = None
    """A LibreFang registry with the providers and parts that the persona names. Default: the one that it lies in."""
    forge: Path | None = None
    """A forge.yaml, or its folder, whose commands, rules and limits apply."""
    model: str = ""
    """NAME or PROVIDER:NAME. With no provider, here or in the persona, the model is local Ollama's."""
    base_url: str = ""
    """Any OpenAI-compatible endpoint. Its key is SIDEKICKS_AGENT_API_KEY."""
    skill: tuple[str, ...] = ()
    """Also load this skill of the registry."""
    plugin: tuple[str, ...] = ()
    """Also load this plugin of the registry."""
    integration: tuple[str, ...] = ()
    """Also start this MCP server of the registry."""
    set: tuple[str, ...] = ()
    """KEY=VALUE: the default of one of a hand's settings."""
    pass_env: tuple[str, ...] = ()
    """A variable, or a pattern, that commands, skills and plugins get. Only so do they get a provider's key."""
    search_url: str = ""
    """A SearXNG search address. Without it there is no web search."""
    allow_private: tuple[str, ...] = ()
    """A private address or network, such as 10.0.0.0/8, that may be fetched."""
    state_dir: Path | None = None
    """Where sessions and memory are kept. Default: your state folder."""
