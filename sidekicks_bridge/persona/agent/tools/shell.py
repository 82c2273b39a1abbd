"""Runs a command in the workspace."""

import re
from fnmatch import fnmatchcase

from sidekicks_bridge.persona.agent.processes import interpreter, run
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, input_schema
from sidekicks_bridge.persona.definition import Patterns, PersonaRole

_TIMEOUT = {"type": "integer", "minimum": 1, "maximum": 1800, "description": "Default: 120."}
# One piece of a command line that starts nothing else and writes no file, or else what joins two commands.
_PIECE = re.compile(
    r"""(?P<join>&&|\|\||[;|\n])|2>&1|'[^']*'|"(?:[^"\\`$]|\\.|\$(?=\w))*"|\\.|\$(?=\w)|(?<=\w)\#|[^'"\\`$#<>()&]"""
)


def permitted(command: str, patterns: Patterns) -> bool:
    """Return whether each command of a line matches a pattern.

    A line with a substitution or a redirection never does, since that could hide another command.
    """
    if "*" in patterns:
        return True
    commands = []
    start = 0
    position = 0
    while position < len(command):
        piece = _PIECE.match(command, position)
        if not piece:
            return False
        if piece["join"]:
            commands.append(command[start:position])
            start = piece.end()
        position = piece.end()
    return all(
        any(fnmatchcase(text, pattern) or fnmatchcase(f"{text} ", pattern) for pattern in ("cd *", *patterns))
        for text in filter(None, map(str.strip, [*commands, command[start:]]))
    )


def shell_tool(role: PersonaRole) -> PersonaTool:
    description = (
        f"Run a shell command in the workspace. Nothing that it starts outlives it. {_describe_allowed(role)}".strip()
    )
    schema = input_schema("command", command="The command line.", timeout_seconds=_TIMEOUT)
    return PersonaTool("shell_exec", description, schema, "execute", _run, "{command}")


async def _run(call: ToolInvocation) -> str:
    command = call.args["command"]
    context = call.session.context
    if not permitted(command, call.role.shell):
        raise ToolError(f"This command is not allowed. {_describe_allowed(call.role)}")
    await call.require_permission()
    env = context.script_environment | context.environment(context.setup.persona.command_variables)
    argv = [interpreter("shell", env), "-c", command]
    outcome = await run(argv, call.session.cwd, env, call.args.get("timeout_seconds", 120), merged=True)
    if outcome.failure:
        raise ToolError(f"{outcome.failure}\n{outcome.output}")
    return outcome.output


def _describe_allowed(role: PersonaRole) -> str:
    allowed = ", ".join(role.shell) or "none"
    return "" if "*" in role.shell else f"Allowed commands, without substitution or redirection: {allowed}"
