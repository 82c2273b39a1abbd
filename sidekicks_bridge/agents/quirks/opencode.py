"""The variables that make OpenCode ask, which has no mode for it. Pure.

It obeys the last rule that matches, and an agent's rules come after the general ones. A rule that has the name of an
earlier one takes that one's place in the order, so the bridge's are named by patterns that nobody else would write.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.updates import Json

RULES, CONFIG = "OPENCODE_PERMISSION", "OPENCODE_CONFIG_CONTENT"
# A subagent's request never reaches the ACP client, so its turn would hang: `task` takes subagents away.
_GUARD = {"bash": "ask", "edit": "ask", "webfetch": "ask", "task": "deny"}
_AGENTS = {"build": _GUARD, "plan": _GUARD | {"edit": "deny"}}


class OpenCodeQuirks(AgentQuirks):
    """Makes OpenCode ask by permission rules in its variables."""

    def asking_variables(self) -> dict[str, str]:
        return _asking_variables(self.variables, (server.name for server in self.settings.mcp_servers))

    def find_bypass(self, variables: Mapping[str, str]) -> str | None:
        return _find_bypass(variables)


def _asking_variables(given: Mapping[str, str], mcp_servers: Iterable[str]) -> dict[str, str]:
    """Rules in the agent's own variables can be read, and are kept. Those in its files cannot, and are outranked."""
    config = _object(given.get(CONFIG))
    of_servers = {f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)}_": "ask" for name in mcp_servers}  # How their tools begin.
    general = _object(given.get(RULES)) | _outranking(_GUARD | of_servers, given, "")
    # `mode` is merged over `agent`, so it has the last word.
    modes = _object(config.get("mode"))
    for name, guard in _AGENTS.items():
        own = _object(modes.get(name))
        modes[name] = own | {"permission": _rules(own) | _outranking(guard | of_servers, given, name)}
    return {RULES: json.dumps(general), CONFIG: json.dumps(config | {"mode": modes})}


def _find_bypass(given: Mapping[str, str]) -> str | None:
    """A variable that allows all use of a tool, or that is not plain JSON, so that no rules can be added to it."""
    for name in filter(given.get, (RULES, CONFIG)):
        try:
            json.loads(given[name])
        except ValueError:
            return name
        for agent in _AGENTS:
            for tool in ("bash", "edit", "webfetch"):
                if dict(_written({name: given[name]}, agent, tool)).get("*") == "allow":
                    return name
    return None


def _outranking(guard: Mapping[str, str], given: Mapping[str, str], agent: str) -> Json:
    rules = {}
    for tool, action in guard.items():
        patterns = {"*": action}
        for pattern, own in _written(given, agent, tool) if action == "ask" else ():
            if pattern == "*":
                patterns.clear()
            patterns.pop(pattern, None)
            patterns[pattern] = action if (pattern, own) == ("*", "allow") else own
        rules[f"{tool}**"] = patterns
    return rules


def _written(given: Mapping[str, str], agent: str, tool: str) -> Iterator[tuple[str, str]]:
    """The patterns and actions for a tool, the strongest last."""
    config = _object(given.get(CONFIG))
    switches = {name: "deny" for name, on in _object(config.get("tools")).items() if not on}
    of_agent = (_rules(_object(_object(config.get(key)).get(agent))) for key in ("agent", "mode"))
    for rules in (switches, _rules(config), _object(given.get(RULES)), *of_agent):
        for name, rule in rules.items():
            if fnmatchcase(tool, name):
                yield from rule.items() if isinstance(rule, dict) else [("*", rule)]


def _rules(holder: Json) -> Json:
    rules = holder.get("permission")
    return {"*": rules} if isinstance(rules, str) else _object(rules)


def _object(value: Any) -> Json:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return dict(value) if isinstance(value, dict) else {}
