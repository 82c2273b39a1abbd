"""Offers a skill to the model as a tool."""

import json
import re
from functools import partial

from sidekicks_bridge.persona.agent.hooks import last_json_object
from sidekicks_bridge.persona.agent.processes import interpreter, run
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, tool_name
from sidekicks_bridge.persona.parts.skill import Skill

_TIMEOUT = 120
# LibreFang's own example only defines `run(input)`, where its guide has a script that reads stdin.
_CALL_RUN = """\
import sys
sys.path[0] = sys.argv[1].rpartition("/")[0]
import json, runpy
result = runpy.run_path(sys.argv[1])["run"](json.load(sys.stdin)["input"])
print("\\n" + json.dumps({"result": result}, default=str))
"""


def skill_tool(skill: Skill) -> PersonaTool:
    name = tool_name(f"skill_{skill.name}")
    title = f"Skill {skill.name}"
    if skill.entry:
        return PersonaTool(name, skill.description, skill.schema, "execute", partial(_run, skill), title)

    async def render(call: ToolInvocation) -> str:
        return skill.render(call.args)

    return PersonaTool(name, f"Get instructions to follow. {skill.description}", skill.schema, "think", render, title)


async def _run(skill: Skill, call: ToolInvocation) -> str:
    assert skill.entry
    session = call.session
    env = call.session.context.extension_environment
    source = skill.entry.read_text("utf-8-sig", "replace")
    only_defines = skill.runtime == "python" and re.search(r"(?m)^def run\(", source) and "stdin" not in source
    await call.require_permission(locations=[{"path": str(skill.entry)}])
    argv = [interpreter(skill.runtime, env), *(["-c", _CALL_RUN] if only_defines else []), str(skill.entry)]
    request = {"tool": skill.name, "input": skill.filled(call.args), "agent_id": session.agent_id}
    outcome = await run(argv, session.cwd, env, _TIMEOUT, json.dumps(request | {"agent_name": call.role.name}))
    match last_json_object(outcome.output):
        case {"error": error} if error:
            raise ToolError(str(error))
        case _ if outcome.failure:
            raise ToolError(outcome.failure)
        case {"result": result}:
            return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return outcome.output.strip()
