"""The tools that a role has."""

from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.tools import delegation, files, memory, shell, web
from sidekicks_bridge.persona.agent.tools.call import PersonaTool
from sidekicks_bridge.persona.agent.tools.mcp import client_server_tools, mcp_tools
from sidekicks_bridge.persona.agent.tools.skill_files import skill_file_tools
from sidekicks_bridge.persona.agent.tools.skills import skill_tool
from sidekicks_bridge.persona.definition import PersonaRole


def tools_of(session: PersonaSession, role: PersonaRole) -> dict[str, PersonaTool]:
    """Return a role's tools by name. Only the lead role delegates, so that delegation cannot loop."""
    setup = session.context.setup
    own = [*files.TOOLS, shell.shell_tool(role), *web.TOOLS, *memory.TOOLS]
    if role is session.lead_role:
        own += delegation.delegation_tools(session)
    granted = role.tools.difference(setup.missing_tools(role))
    tools = [tool for tool in own if tool.name in granted]
    tools += map(skill_tool, setup.skills(role))
    tools += skill_file_tools(setup, role)
    for server in session.mcp_connections:
        if server.spec.name in role.integrations or server.spec.name not in setup.persona.integrations:
            tools += mcp_tools(server, role)
    for served in session.client_servers:
        tools += client_server_tools(served, role)
    return {tool.name: tool for tool in tools}
