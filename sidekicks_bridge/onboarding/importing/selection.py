"""Asks which personas to import, and to which channel to invite them."""

from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from sidekicks_bridge.chat.markdown import shorten
from sidekicks_bridge.config.problems import ConfigError, nearest
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of, split_words
from sidekicks_bridge.persona.readers import Persona, find


def choose_personas(path: Path, registry: Path | None, prompter: TerminalPrompter) -> list[Persona]:
    found = find(path, registry)
    if found.problems and not found.personas:
        raise ConfigError(found.problems)
    if not found.personas:
        raise OnboardingError(f"{path} holds no agent and no hand.")
    for problem in found.problems:
        prompter.say(f"Passed over: {problem}")
    if prompter.given("only") is None:
        if len(found.personas) == 1 or not prompter.interactive:
            return found.personas
        width = max(len(_label(persona)) for persona in found.personas)
        for persona in found.personas:
            prompter.say(f"  {_label(persona):<{width}}  {shorten(' '.join(persona.description.split()), 70)}")
    return prompter.ask("only", "Which of these, with commas between, or * for all", partial(_matching, found.personas))


def choose_channel(config: Config, prompter: TerminalPrompter) -> str | None:
    channels = list(config.channels)
    if len(channels) < 2 and prompter.given("channel") is None:
        return next(iter(channels), None)
    return prompter.ask("channel", f"The channel to invite them to ({', '.join(channels)})", partial(one_of, channels))


def _label(persona: Persona) -> str:
    """Return the name that the list shows. A hand gets a prefix, since an agent may have the same id."""
    return f"hand:{persona.id}" if persona.kind == "hand" else persona.id


def _matching(personas: list[Persona], answer: str) -> list[Persona]:
    """Return the personas that the answer's patterns match. A bare id means a hand only if no agent has it."""
    chosen: list[Persona] = []
    for pattern in split_words(answer):
        matches = [persona for persona in personas if fnmatchcase(_label(persona).lower(), pattern.lower())]
        matches = matches or [persona for persona in personas if fnmatchcase(persona.id.lower(), pattern.lower())]
        if not matches:
            meant = nearest(pattern, list(map(_label, personas)))
            hint = f" Did you mean {meant}?" if meant else ""
            raise ValueError(f"No persona matches {pattern}.{hint}")
        chosen += matches
    return [persona for persona in personas if any(persona is one for one in chosen)]
