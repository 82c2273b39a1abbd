"""The settings that Claude is given with each session, which outrank those in its files."""

import json
from collections.abc import Sequence
from pathlib import Path

from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.settings_files import json_object, read_settings_files
from sidekicks_bridge.agents.updates import Json

_IN_HOME = ('"${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json"',)
_IN_PROJECT = (".claude/settings.json", ".claude/settings.local.json")


class ClaudeQuirks(AgentQuirks):
    """Makes Claude ask in plan mode too, and under confinement ignore its own allow lists and hooks."""

    restarts_cost = True
    marks_mcp_calls = True
    kinds_inside = AgentQuirks.kinds_inside | {"fetch"}

    def terminal_command(self, program: Sequence[str], session: str, top: Path) -> list[str] | None:
        """It uses a key in a variable only once that is approved in its settings, which are read-only."""
        settings, wrapper = {"tui": "default"}, []
        if self.confinement and self.runtime.variables.get("ANTHROPIC_API_KEY"):
            settings["apiKeyHelper"] = "printenv SIDEKICKS_KEY"
            wrapper = [
                "sh",
                "-c",
                'export SIDEKICKS_KEY="$ANTHROPIC_API_KEY"; unset ANTHROPIC_API_KEY; exec "$@"',
                "sh",
            ]
        options = ["--permission-mode", "default", "--settings", json.dumps(settings), "--resume", session]
        return [*wrapper, *program, "--cli", *options]

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        settings: Json = {}
        options: Json = {"settings": settings}
        if self.must_ask:
            settings["useAutoModeDuringPlan"] = False  # Else a classifier approves commands in plan mode.
        if self.ignores_own_rules:
            settings |= {"disableAllHooks": True, "sandbox": {"autoAllowBashIfSandboxed": False}}
            # This lock drops every rule of its files, so those that restrict it are given again.
            locks = {"allowManagedPermissionRulesOnly": True, "allowManagedHooksOnly": True}
            options["managedSettings"] = locks | {"permissions": await self._restrictions(cwd)}
        if self.is_network_closed:
            settings["skipWebFetchPreflight"] = True  # Else it first asks Anthropic about each domain.
        if self.is_network_closed or not self.can_nest_sandbox:
            settings["sandbox"] = {"enabled": False}
        return {"_meta": {"claudeCode": {"options": options}}} if settings else {}

    async def _restrictions(self, cwd: Path) -> dict[str, list[str]]:
        """Return the `deny` and `ask` rules of its settings files."""
        files = await read_settings_files(self.runtime, cwd, _IN_HOME, _IN_PROJECT)
        restrictions: dict[str, list[str]] = {"deny": [], "ask": []}
        for text in files.values():
            permissions = json_object(json_object(text).get("permissions"))
            for action, rules in restrictions.items():
                if isinstance(written := permissions.get(action), list):
                    rules.extend(rule for rule in written if isinstance(rule, str))
        return restrictions
