"""The agent's slash commands: its own, the skills', and Forge's."""

import json
import re
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sidekicks_bridge.chat.markdown import code, code_block, plain
from sidekicks_bridge.masking import Masker, secrets_in
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.agent.tools.call import ToolInvocation, input_problem
from sidekicks_bridge.persona.agent.tools.skills import skill_tool
from sidekicks_bridge.persona.check import describe
from sidekicks_bridge.persona.parts.forge_yaml import WorkflowCommand
from sidekicks_bridge.persona.parts.librefang_hand import DashboardMetric, is_number
from sidekicks_bridge.persona.parts.skill import Skill

_PARAMETERS = re.compile(r"\{\{\s*parameters\s*\}\}")


@dataclass(frozen=True, slots=True)
class CommandPrompt:
    """A command's result that goes to the model. A command that returns a plain string has answered by itself."""

    text: str


@dataclass(frozen=True, slots=True)
class SlashCommand:
    """A command that a prompt can begin with, such as `/about`."""

    description: str
    run: Callable[[PersonaSession, str], Awaitable[CommandPrompt | str]]
    hint: str = ""


def commands_of(session: PersonaSession) -> dict[str, SlashCommand]:
    setup = session.context.setup
    commands = {"about": SlashCommand("Show who this persona is, and what it lacks here.", _about)}
    if setup.persona.metrics:
        commands["dashboard"] = SlashCommand("Show this hand's metrics.", _dashboard)
    if setup.settings:
        commands["settings"] = SlashCommand("Show this hand's settings, or change one.", _settings, "key value")
    for skill in setup.skills(session.lead_role):
        commands["-".join(skill.name.split())] = SlashCommand(skill.description, partial(_skill, skill), _usage(skill))
    for name, command in setup.forge.commands.items():
        commands[name] = SlashCommand(command.description, partial(_forge, command), "details")
    return commands


def available_commands(session: PersonaSession) -> list[Json]:
    return [
        {"name": name, "description": item.description} | ({"input": {"hint": item.hint}} if item.hint else {})
        for name, item in commands_of(session).items()
    ]


async def _about(session: PersonaSession, _: str) -> str:
    return code_block("\n".join(describe(session.context.setup)))


async def _dashboard(session: PersonaSession, _: str) -> str:
    memory = session.context.store.memory(session.scope)
    return "\n".join(
        f"- {plain(metric.label)}: {_formatted(metric, memory.get(metric.memory_key.removeprefix('self.')))}"
        for metric in session.context.setup.persona.metrics
    )


def _formatted(metric: DashboardMetric, value: str | None) -> str:
    if value is None or not is_number(value):
        return plain(value or "–")
    number = f"{float(value):,.15g}"
    return {"currency": f"${float(value):,.2f}", "percentage": f"{number}%"}.get(metric.format, number)


async def _settings(session: PersonaSession, words: str) -> str:
    offered = {item.key: item for item in session.context.setup.persona.settings if item.key in session.settings}
    if found := re.fullmatch(r"([^\s=]+)(?:\s*=\s*|\s+)(.*)", words, re.DOTALL):
        if found[1] not in offered:
            return f"There is no setting {code(found[1])}. There are: {', '.join(map(code, offered))}"
        try:
            session.changed_settings[found[1]] = offered[found[1]].accept(found[2])
        except ValueError as error:
            return plain(str(error))
        session.save()
    mask = Masker(secrets_in(session.settings))  # Some hands keep a token in a plain setting.
    shown = {key: plain(mask(value) or "–") for key, value in session.settings.items()}
    return "\n".join(
        f"- {code(key)}: {shown[key]} ({plain(' / '.join(item.choices) or item.setting_type)})"
        for key, item in offered.items()
    )


async def _forge(command: WorkflowCommand, session: PersonaSession, words: str) -> CommandPrompt:
    text = session.context.setup.forge.expand(command.prompt or command.description or command.name)
    filled, places = _PARAMETERS.subn(lambda _: words, text)
    return CommandPrompt(filled if places else f"{text}\n\n{words}".strip())


async def _skill(skill: Skill, session: PersonaSession, words: str) -> CommandPrompt | str:
    if not skill.entry and not skill.schema["properties"]:
        return CommandPrompt(f"{skill.template}\n\n{words}".strip())
    values = _parse_skill_input(skill, words)
    if problem := input_problem(skill.schema, values):
        return f"{plain(problem)}\n\nWrite {code(f'/{skill.name} {_usage(skill)}')}"
    if not skill.entry:
        return CommandPrompt(skill.render(values))
    result, _ = await ToolInvocation(session, session.lead_role, values).perform(skill_tool(skill))
    return code_block(result)


def _parse_skill_input(skill: Skill, words: str) -> Json:
    """Read a skill's input from JSON, from `name=value` words, or else take all the words as its first input."""
    inputs = skill.schema["properties"]
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(words), dict):
            return values
    first_input = next(iter(skill.schema.get("required") or inputs), "input")
    pairs = [(first_input, words)] if words else []
    if words.partition("=")[0] in inputs and "=" in words:
        with suppress(ValueError):
            # Phones and chat clients curl quotes.
            split = shlex.split(words.replace("“", '"').replace("”", '"'))
            pairs = [(name, value) for name, _, value in (word.partition("=") for word in split)]
    return {name: _typed(value, inputs.get(name, {}).get("type", "string")) for name, value in pairs}


def _typed(text: str, kind: str) -> object:
    with suppress(ValueError, RecursionError):
        return text if kind == "string" else json.loads(text)
    return text


def _usage(skill: Skill) -> str:
    return " ".join(f"{name}=…" for name in skill.schema["properties"]) or "request"
