"""What goose needs in order to ask, mostly through its own extensions of ACP."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sidekicks_bridge.agents.errors import AgentError, UnsafeSettingsFile
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.settings_files import read_settings_files
from sidekicks_bridge.agents.updates import Json, ToolCall, objects
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError

if TYPE_CHECKING:
    from sidekicks_bridge.agents.session import AgentSession

_SUBAGENTS = "summon"
_OWN_TOOLS = ("shell", "write", "edit", "tree", "analyze", "read image", "load skill", "todo: todo write")
_HOOKS = (".agents/plugins/*/hooks/hooks.json", ".agents/plugins/.[!.]*/hooks/hooks.json")


class GooseQuirks(AgentQuirks):
    """Takes goose's subagents away, and gives it the instructions as part of its system prompt."""

    sends_instructions = True
    marks_mcp_calls = True

    def acts_inside(self, call: ToolCall) -> bool:
        """It gives its calls no kind. A title is the tool's name, after that of its extension if it is an MCP tool."""
        return (call.title or "").partition(" · ")[0].replace("_", " ") in _OWN_TOOLS

    def terminal_command(self, program: Sequence[str], session: str, top: Path) -> list[str] | None:
        return [*program, "session", "--resume", "--session-id", session]

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        """Refuse the hooks of plugins, which goose loads as it opens a session and has no switch for."""
        if self.ignores_own_rules:
            in_home = [f'"$HOME"/{glob}' for glob in _HOOKS]
            for path in await read_settings_files(self.runtime, cwd, in_home, _HOOKS):
                raise UnsafeSettingsFile(path, "goose")
        return {}

    async def set_up(self, session: "AgentSession") -> None:
        if self.must_ask:
            await _remove_subagents(session)
        if text := self.settings.instructions:
            addition = {"mode": "append", "key": "sidekicks", "text": text}
            await session.call("_goose/unstable/session/system-prompt/set", addition)


async def _remove_subagents(session: "AgentSession") -> None:
    """Remove the extension that starts subagents, which act without asking in every mode."""
    try:
        await session.call("_goose/unstable/session/extensions/remove", {"extensionKey": _SUBAGENTS})
    except AgentError as error:  # goose also answers with an error when the extension is not loaded.
        if any(extension.get("name") == _SUBAGENTS for extension in objects(session.meta.get("extensionResults"))):
            raise UserFacingError(Phrase.BYPASS_REFUSED, setting=code(_SUBAGENTS), product="goose") from error
