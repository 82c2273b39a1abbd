"""Sets up the plain assistant, for a team that has Ollama or a provider's key."""

import os
import sys
from dataclasses import dataclass

from sidekicks_bridge.onboarding import ollama, personas
from sidekicks_bridge.onboarding.init.team import PlannedAgent
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of
from sidekicks_bridge.persona.endpoints import ollama_address
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.providers import DEFAULT_MODELS, KEY_VARIABLES, OLLAMA
from sidekicks_bridge.persona.readers.assistant import assistant


@dataclass(frozen=True, slots=True)
class AvailableModels:
    """The models that the assistant could use on this machine."""

    ollama_url: str
    local: list[str] | None
    """Ollama's chat models. None if no Ollama answers."""
    providers: list[str]
    """The providers whose key is in the environment."""

    @property
    def offered(self) -> list[str]:
        in_cloud = (f"{provider}:{DEFAULT_MODELS[provider]}" for provider in self.providers)
        return [*(f"{OLLAMA}:{model}" for model in self.local or ()), *in_cloud]

    def accept(self, answer: str) -> str:
        """Return the answer as `provider:name`. Raise `ValueError` if that model cannot be used."""
        provider, _, name = answer.partition(":")
        is_local = not {answer, f"{answer}:latest"}.isdisjoint(self.local or ())
        if provider in KEY_VARIABLES and not is_local:
            if provider not in self.providers:
                raise ValueError(f"{KEY_VARIABLES[provider]} is not set. Set it, and run init again.")
            return f"{provider}:{name or DEFAULT_MODELS[provider]}"
        wanted = answer if provider == OLLAMA else f"{OLLAMA}:{answer}"
        return one_of(self.offered, f"{wanted}:latest" if f"{wanted}:latest" in self.offered else wanted)


def find_models() -> AvailableModels:
    try:
        url = ollama_address(os.environ.get("OLLAMA_HOST", ""))
    except ValueError:
        raise OnboardingError("OLLAMA_HOST is not an address. Write it like 127.0.0.1:11434.") from None
    listed = ollama.list_models(url)
    local = None if listed is None else [name for name, usable in listed.items() if usable]
    return AvailableModels(url, local, [name for name, key in KEY_VARIABLES.items() if os.environ.get(key)])


def ask_for_assistant(models: AvailableModels, prompter: TerminalPrompter) -> PlannedAgent:
    """Ask for the assistant's model. A key that happens to be in the environment is used only if someone says so."""
    default = models.offered[0] if models.local or prompter.interactive else None
    model = prompter.ask("model", f"The assistant's model ({', '.join(models.offered)})", models.accept, default)
    provider = model.partition(":")[0]
    persona = assistant(PersonaRegistry(None))
    definition = {"name": persona.id, "title": persona.title, "icon": persona.icon, "description": persona.description}
    member = PlannedAgent(
        {
            **definition,
            "command": personas.program_path(),
            "args": personas.PersonaArguments(persona.path, None, model).args(),
        }
    )
    if provider == OLLAMA:
        name = model.removeprefix(f"{OLLAMA}:")
        member.definition["env"] = {"OLLAMA_HOST": models.ollama_url}
        # -P keeps a file in the workspace from standing in for the module.
        member.definition["afterStop"] = [sys.executable, "-P", "-m", ollama.__name__, models.ollama_url, name]
        member.settings["maxConcurrentTurns"] = 1
    else:
        key = KEY_VARIABLES[provider]
        member.settings["passEnv"] = [key]
        member.variables[key] = os.environ[key]
    return member
