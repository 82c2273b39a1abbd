"""Lists the installed agents, best first, and asks which to use."""

import os
import shutil
from functools import partial
from pathlib import Path

from sidekicks_bridge.agents.detection import InstalledAgent, installed
from sidekicks_bridge.onboarding import personas
from sidekicks_bridge.onboarding.init.assistant import AvailableModels, ask_for_assistant, find_models
from sidekicks_bridge.onboarding.init.team import PlannedAgent
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of, split_words
from sidekicks_bridge.persona.readers.assistant import NAME as ASSISTANT
from sidekicks_bridge.runtimes.environment import matching

_NO_USABLE_AGENT = (
    "No agent can be used. Install one (`sidekicks-bridge agents` says how), or start Ollama, "
    "or set a provider's key such as ANTHROPIC_API_KEY. Then run init again."
)


def choose_agents(prompter: TerminalPrompter) -> list[PlannedAgent]:
    found = {agent.known.id: agent for agent in installed(None) if agent.known.id != personas.PROGRAM}
    models = find_models()
    problems = {name: _why_unusable(agent) for name, agent in found.items()}
    lines = {name: problems[name] or _describe(agent) for name, agent in found.items()}
    if models.offered or models.local is not None:
        problems[ASSISTANT] = _why_assistant_is_unusable(models)
        lines[ASSISTANT] = problems[ASSISTANT] or f"A plain assistant, on {' or '.join(models.offered[:3])}"
    if lines:
        width = max(map(len, lines))
        prompter.say("\n".join(["Found:", *(f"  {name:<{width}}  {line}" for name, line in lines.items())]))
    if all(problems.values()):
        raise OnboardingError(_NO_USABLE_AGENT)
    # An agent that may not ask, or that would use a key which happens to be there, is never the default.
    safe_defaults = [name for name, agent in found.items() if agent.known.asks == "yes"]
    if models.local or (models.offered and prompter.interactive):
        safe_defaults.append(ASSISTANT)
    best = next((name for name in safe_defaults if not problems[name]), None)
    names = prompter.ask("agent", "The agents to use, with commas between", partial(_parse_agent_names, problems), best)
    if prompter.given("model") is not None and ASSISTANT not in names:
        raise OnboardingError(f"--model is for the assistant. Add `--agent {ASSISTANT}`, or leave it out.")
    return [ask_for_assistant(models, prompter) if name == ASSISTANT else _planned_agent(found[name]) for name in names]


def _why_unusable(agent: InstalledAgent) -> str:
    """Return why `init` cannot use an agent, or "" if it can."""
    known = agent.known
    if not known.launch:
        return f"{known.title} has no known ACP mode."
    if agent.missing:
        return f"{known.title} needs {', '.join(agent.missing)}: {known.install}"
    return f"{known.title} never asks before it acts, so it has to be added by hand." if known.never_asks else ""


def _describe(agent: InstalledAgent) -> str:
    return f"{agent.known.title}, {'which asks' if agent.known.asks == 'yes' else 'not known to ask'} before it acts"


def _why_assistant_is_unusable(models: AvailableModels) -> str:
    if not models.offered:
        return "Ollama has no model yet. Get one with `ollama pull`."
    return "" if personas.extra_is_installed() else personas.EXTRA_MISSING


def _parse_agent_names(problems: dict[str, str], answer: str) -> list[str]:
    names = list(dict.fromkeys(one_of(problems, word) for word in split_words(answer)))
    for name in names:
        if problems[name]:
            raise ValueError(problems[name])
    return names


def _planned_agent(agent: InstalledAgent) -> PlannedAgent:
    known = agent.known
    command = Path(shutil.which(agent.command) or agent.command).absolute()  # A service has another PATH.
    definition: dict[str, object] = {
        "name": known.id,
        "title": known.title,
        "icon": known.icon,
        "command": str(command),
    }
    variables = matching(os.environ, known.variables)
    # In the secrets file, a model's name would be taken for a token, and masked in replies.
    models = {name: variables.pop(name) for name in list(variables) if name.endswith("MODEL")}
    if agent.args:
        definition["args"] = list(agent.args)
    if models:
        definition["env"] = models
    return PlannedAgent(definition, variables=variables, known=known)
