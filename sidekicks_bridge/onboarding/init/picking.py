"""Offers the agents that are installed, best first."""

import os
import shutil
from functools import partial
from pathlib import Path

from sidekicks_bridge.agents.detection import InstalledAgent, installed
from sidekicks_bridge.onboarding import personas
from sidekicks_bridge.onboarding.init.assistant import Models, ask_for_assistant, find_models
from sidekicks_bridge.onboarding.init.team import Member
from sidekicks_bridge.onboarding.terminal import CannotGoOn, Terminal, one_of, words
from sidekicks_bridge.persona.readers.assistant import NAME as ASSISTANT
from sidekicks_bridge.runtimes.environment import matching

_NOTHING = (
    "No agent can be used. Install one (`sidekicks-bridge agents` says how), or start Ollama, "
    "or set a provider's key such as ANTHROPIC_API_KEY. Then run init again."
)


def pick(person: Terminal) -> list[Member]:
    found = {agent.known.id: agent for agent in installed(None) if agent.known.id != personas.PROGRAM}
    models = find_models()
    obstacles = {name: _obstacle(agent) for name, agent in found.items()}
    lines = {name: obstacles[name] or _standing(agent) for name, agent in found.items()}
    if models.offered or models.local is not None:
        obstacles[ASSISTANT] = _obstacle_of_assistant(models)
        lines[ASSISTANT] = obstacles[ASSISTANT] or f"A plain assistant, on {' or '.join(models.offered[:3])}"
    if lines:
        person.say("\n".join(["Found:", *(f"  {name:<{max(map(len, lines))}}  {lines[name]}" for name in lines)]))
    if all(obstacles.values()):
        raise CannotGoOn(_NOTHING)
    # One that may not ask, or that would use a key which happens to be there, has to be named.
    asking = [name for name, agent in found.items() if agent.known.asks == "yes"]
    sure = [*asking, *([ASSISTANT] if models.local or (models.offered and person.attended) else [])]
    best = next((name for name in sure if not obstacles[name]), None)
    names = person.ask("agent", "The agents to use, with commas between", partial(_accept, obstacles), best)
    if person.given("model") is not None and ASSISTANT not in names:
        raise CannotGoOn(f"--model is for the assistant. Add `--agent {ASSISTANT}`, or leave it out.")
    return [ask_for_assistant(models, person) if name == ASSISTANT else _member(found[name]) for name in names]


def _obstacle(agent: InstalledAgent) -> str:
    known = agent.known
    if not known.launch:
        return f"{known.title} has no known ACP mode."
    if agent.missing:
        return f"{known.title} needs {', '.join(agent.missing)}: {known.install}"
    return f"{known.title} never asks before it acts, so it has to be added by hand." if known.never_asks else ""


def _standing(agent: InstalledAgent) -> str:
    return f"{agent.known.title}, {'which asks' if agent.known.asks == 'yes' else 'not known to ask'} before it acts"


def _obstacle_of_assistant(models: Models) -> str:
    if not models.offered:
        return "Ollama has no model yet. Get one with `ollama pull`."
    return "" if personas.can_run() else personas.NO_EXTRA


def _accept(obstacles: dict[str, str], answer: str) -> list[str]:
    names = list(dict.fromkeys(one_of(obstacles, word) for word in words(answer)))
    if obstacle := next(filter(None, map(obstacles.get, names)), None):
        raise ValueError(obstacle)
    return names


def _member(agent: InstalledAgent) -> Member:
    """With the command's whole path, since a service has another PATH."""
    known, command = agent.known, Path(shutil.which(agent.command) or agent.command).absolute()
    definition = {"name": known.id, "title": known.title, "icon": known.icon, "command": str(command)}
    variables = matching(os.environ, known.variables)
    # In the secrets file, a model's name would be taken for a token, and masked in replies.
    models = {name: variables.pop(name) for name in list(variables) if name.endswith("MODEL")}
    more = {"args": list(agent.args), "env": models}
    return Member(
        {**definition, **{key: value for key, value in more.items() if value}}, variables=variables, known=known
    )
