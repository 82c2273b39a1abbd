"""The plain assistant, which needs no file."""

from pathlib import Path

from sidekicks_bridge.persona.definition import Persona, PersonaRole
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.tool_ids import map_tool_ids

NAME = "assistant"

_PROMPT = """\
You are an assistant to a team. Answer the question that was asked, briefly, in the language in which it was asked.
Use a tool when it gives a better answer than you could without it. Say so when you do not know or could not check.
Remember a fact only when someone asks you to, or when it will plainly matter in later conversations."""


def assistant(parts: PersonaRegistry) -> Persona:
    role = PersonaRole(NAME, _PROMPT, tools=map_tool_ids(["file_*", "shell_exec", "web_*", "memory_*"]))
    description = "Answers questions, and works with the files of its workspace."
    return Persona(NAME, "agent", Path(NAME), "Assistant", [role], parts, description=description, icon="💬")
