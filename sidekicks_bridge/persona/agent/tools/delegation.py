"""Hands a task to another role, to another agent of the registry, or to a helper made for it."""

from dataclasses import replace
from fnmatch import fnmatchcase

from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, input_schema
from sidekicks_bridge.persona.definition import PersonaRole

_TASK = "All that it needs to know: it sees nothing of this conversation."


def delegation_tools(session: PersonaSession) -> list[PersonaTool]:
    tools = [
        PersonaTool(
            "agent_spawn",
            "Have a new helper, with your tools, do one task, and get its answer.",
            input_schema("instructions", "message", instructions="Its system prompt.", message=_TASK),
            "think",
            _spawn,
            "Start a helper",
        )
    ]
    if session.lead_role.tools & {"agent_send", "agent_list"}:
        description = f"Have another agent do a task, and get its answer. They are:\n{_listed(session)}"
        schema = input_schema("agent", "message", agent="Its name.", message=_TASK)
        tools.append(PersonaTool("agent_send", description, schema, "think", _send, "Ask {agent}"))
        tools.append(
            PersonaTool(
                "agent_list", "List the agents that you can ask.", input_schema(), "think", _list, "List agents"
            )
        )
    return tools


def _peers(session: PersonaSession) -> dict[str, PersonaRole]:
    """Return the roles that the lead role may ask: the hand's other roles, else the registry's other agents.

    The operator has not named another agent's provider or parts, so it runs on the lead's model and without its parts.
    """
    lead, *roles = session.context.setup.persona.roles
    roles = roles or [
        replace(role, models=lead.models, skills=(), integrations=()) for role in session.context.other_agents
    ]
    return {role.name: role for role in roles if any(fnmatchcase(role.name, pattern) for pattern in lead.peers)}


def _listed(session: PersonaSession) -> str:
    return "\n".join(f"- {name}: {role.description}" for name, role in _peers(session).items()) or "(nobody)"


async def _list(call: ToolInvocation) -> str:
    return _listed(call.session)


async def _send(call: ToolInvocation) -> str:
    assert call.delegate
    peers = {name.lower(): role for name, role in _peers(call.session).items()}
    role = peers.get(call.args["agent"].lower())
    if not role:
        raise ToolError(f"There is no such agent. You can ask:\n{_listed(call.session)}")
    return await call.delegate(role, call.args["message"])


async def _spawn(call: ToolInvocation) -> str:
    """Run a helper. It keeps the caller's role name, and so spends from the same budget."""
    assert call.delegate
    return await call.delegate(replace(call.role, prompt=call.args["instructions"]), call.args["message"])
