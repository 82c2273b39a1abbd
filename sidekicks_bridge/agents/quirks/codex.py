"""What Codex needs in order to ask, and to work where its own sandbox cannot start."""

import ast
import json
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sidekicks_bridge.agents.errors import UnsafeSettingsFile
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.settings_files import json_object, read_settings_files
from sidekicks_bridge.agents.updates import Json, PermissionRequest
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.runtimes.runtime import Runtime

_CONFIG = "CODEX_CONFIG"
_FILES = ("config.toml", "rules/*.rules", "rules/.*.rules")
_IN_HOME = tuple(f'"${{CODEX_HOME:-$HOME/.codex}}"/{glob}' for glob in _FILES)
_IN_PROJECT = tuple(f".codex/{glob}" for glob in _FILES)
# These answers to a request write a rule into its files.
_STORING_OPTIONS = ("accept_execpolicy_amendment", "apply_network_policy_amendment", "allow_always")
_NO_SANDBOX = (
    "Your own sandbox cannot start here, because you already run inside another one. Every command that is not "
    "escalated fails."
)
_NO_NEED = "You already run inside another sandbox, so escalated commands are approved at once. No other can write."
_ESCALATE = (
    'So run every command, also one that only reads, with `sandbox_permissions: "require_escalated"` '
    "and a short justification."
)


class CodexQuirks(AgentQuirks):
    """Tells Codex's MCP calls from its commands, and under confinement keeps its rules and hooks from taking effect."""

    marks_mcp_calls = True

    def __init__(self, agent: AgentConfig, runtime: Runtime) -> None:
        super().__init__(agent, runtime)
        in_variables = "mcp_servers" in runtime.variables.get(_CONFIG, "") + "".join(agent.args)
        self._has_mcp_servers = bool(agent.settings.mcp_servers) or in_variables

    @property
    def confined_mode(self) -> str | None:
        """In that mode it also calls MCP tools without asking. So with any, it escalates each command instead."""
        is_safe = not (self.must_ask and self._has_mcp_servers)
        return "agent-full-access" if self.is_network_closed and is_safe else None

    async def process_variables(self, cwd: Path) -> dict[str, str]:
        if not self.ignores_own_rules:
            return {}
        config = json_object(self.runtime.variables.get(_CONFIG))
        config["features"] = json_object(config.get("features")) | {"hooks": False, "plugins": False}
        if self.is_network_closed:  # The operator's policy may keep the proxy's variables from commands.
            policy = json_object(config.get("shell_environment_policy"))
            config["shell_environment_policy"] = policy | {"set": json_object(policy.get("set")) | self.proxy_variables}
        return {_CONFIG: json.dumps(config)}

    def system_prompt(self) -> str:
        if not self.can_nest_sandbox:
            return f"{_NO_SANDBOX} {_ESCALATE}"
        return f"{_NO_NEED} {_ESCALATE}" if self.is_network_closed and not self.confined_mode else ""

    def terminal_command(self, program: Sequence[str], session: str, top: Path) -> list[str] | None:
        """Its settings are read-only, so it could not save that the folder is trusted, as it is over ACP."""
        trust = f'projects={{{json.dumps(str(top), ensure_ascii=False)}={{trust_level="trusted"}}}}'
        return [*program, "cli", "resume", "--no-daemon", "-c", trust, session]

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        """Refuse files that allow something, which Codex reads as it opens a session.

        It has no switch for those in its HOME. Distrusting the project would drop its AGENTS.md as well.
        """
        if self.ignores_own_rules:
            for path, text in (await read_settings_files(self.runtime, cwd, _IN_HOME, _IN_PROJECT)).items():
                is_unsafe = _rules_allow if path.endswith(".rules") else _config_allows
                if is_unsafe(text):
                    raise UnsafeSettingsFile(path, "Codex")
                self._has_mcp_servers |= is_unsafe is _config_allows and "mcp_servers" in tomllib.loads(text)
        return {}

    def read_request(self, params: Json, mode: str | None = None) -> PermissionRequest:
        request = super().read_request(params, mode)
        # It calls an MCP tool `execute`, so that a grant for commands would cover it.
        if json_object(params.get("_meta")).get("is_mcp_tool_approval"):
            request = replace(request, call=replace(request.call, kind="other"))
        if self.ignores_own_rules:
            options = tuple(option for option in request.options if not option.id.startswith(_STORING_OPTIONS))
            request = replace(request, options=options)
        return request


def _rules_allow(text: str) -> bool:
    """Say whether a file holds anything but plain rules that ask or forbid. Its language is a subset of Python."""
    try:
        return not all(map(_is_restriction, ast.parse(text).body))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True


def _is_restriction(statement: ast.stmt) -> bool:
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    if not isinstance(statement, ast.Expr) or calls != [statement.value]:
        return False
    decisions = [ast.unparse(keyword.value) for keyword in calls[0].keywords if keyword.arg == "decision"]
    return decisions in (["'prompt'"], ["'forbidden'"])


def _config_allows(text: str) -> bool:
    """Say whether a `config.toml` approves an MCP tool, or has a hook that the session's settings cannot turn off."""
    try:
        config = tomllib.loads(text)
    except (ValueError, RecursionError):
        return True
    trusts_hooks = json_object(config.get("hooks")).get("state")
    return bool(config.get("notify") or trusts_hooks) or _approves_a_tool(config)


def _approves_a_tool(table: Json) -> bool:
    if any(key.endswith("approval_mode") and value == "approve" for key, value in table.items()):
        return True
    return any(_approves_a_tool(value) for value in table.values() if isinstance(value, dict))
