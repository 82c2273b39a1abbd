"""Translates sampling settings for each model API."""

from dataclasses import dataclass
from typing import Any, cast

from pydantic_ai.settings import ModelSettings

from sidekicks_bridge.persona.endpoints import ModelEndpoint


@dataclass(frozen=True, slots=True)
class SamplingSettings:
    """The temperature, length and effort of a request. None leaves a value to the server."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    max_tokens: int | None = None
    effort: str | None = None


def settings_for(sampling: SamplingSettings, endpoint: ModelEndpoint, retry: bool) -> ModelSettings:
    info = endpoint.model
    limit = sampling.max_tokens
    if limit and info.max_output_tokens:
        limit = min(limit, info.max_output_tokens)
    effort = None if info.lacks("thinking") else sampling.effort
    settings: dict[str, Any] = {"max_tokens": limit, "temperature": sampling.temperature, "top_p": sampling.top_p}
    if endpoint.api == "chat":
        settings["openai_reasoning_effort"] = "none" if effort == "off" else effort
        settings["extra_body"] = sampling.top_k and {"top_k": sampling.top_k}
    else:
        settings["thinking"] = False if effort == "off" else effort
    if endpoint.api == "responses":
        settings["openai_store"] = False
    if endpoint.api == "messages":
        # Anthropic takes a temperature up to 1, not together with top_p, and no sampling settings while thinking.
        settings["top_k"] = sampling.top_k
        if sampling.temperature is not None:
            settings |= {"temperature": min(sampling.temperature, 1), "top_p": None}
        if settings["thinking"]:
            settings |= dict.fromkeys(("temperature", "top_p", "top_k"))
        # Later versions of the API refuse sampling settings altogether.
        settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
    settings["max_retries"] = None if retry else 0
    return cast(ModelSettings, {name: value for name, value in settings.items() if value is not None})
