"""Hands a task to another role, to another agent of the registry, or to a helper made for it."""

from dataclasses import replace
from fnmatch import fnmatchcase

from sidekicks_bridge.persona.agent.session import Session
from sidekicks_bridge.persona.agent.tools.call import Call, Tool, ToolError, inputs
from sidekicks_bridge.persona.definition import Role

_TASK = "All that it needs to know: it sees nothing of this conversation."


def delegation_tools(session: Session) -> list[Tool]:
    tools = [
        Tool(
            "agent_spawn",
            "Have a new helper, with your tools, do one task, and get its answer.",
            inputs("instructions", "message", instructions="Its system prompt.", message=_TASK),
            "think",
            _spawn,
            "Start a helper",
        )
    ]
    if session.lead.tools & {"agent_send", "agent_list"}:
        description = f"Have another agent do a task, and get its answer. They are:\n{_listed(session)}"
        schema = inputs("agent", "message", agent="Its name.", message=_TASK)
        tools.append(Tool("agent_send", description, schema, "think", _send, "Ask {agent}"))
        tools.append(Tool("agent_list", "List the agents that you can ask.", inputs(), "think", _list, "List agents"))
    return tools


def _peers(session: Session) -> dict[str, Role]:
    """Nobody has named another agent's provider or parts, so it runs on the lead's model, and without them."""
    lead, *roles = session.shared.setup.persona.roles
    roles = roles or [
        replace(role, models=lead.models, skills=(), integrations=()) for role in session.shared.neighbours
    ]
    return {role.name: role for role in roles if any(fnmatchcase(role.name, pattern) for pattern in lead.peers)}


def _listed(session: Session) -> str:
    return "\n".join(f"- {name}: {role.description}" for name, role in _peers(session).items()) or "(nobody)"


async def _list(call: Call) -> str:
    return _listed(call.session)


async def _send(call: Call) -> str:
    assert call.delegate
    peers = {name.lower(): role for name, role in _peers(call.session).items()}
    if not (role := peers.get(call.args["agent"].lower())):
        raise ToolError(f"There is no such agent. You can ask:\n{_listed(call.session)}")
    return await call.delegate(role, call.args["message"])


async def _spawn(call: Call) -> str:
    """The helper keeps its maker's name, and so spends from the same budget."""
    assert call.delegate
    return await call.delegate(replace(call.role, prompt=call.args["instructions"]), call.args["message"])
