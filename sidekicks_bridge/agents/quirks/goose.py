"""What goose is told through its own extensions of ACP."""

from typing import TYPE_CHECKING

from sidekicks_bridge.agents.errors import AgentError
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.updates import objects
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError

if TYPE_CHECKING:
    from sidekicks_bridge.agents.session import AgentSession

_SUBAGENTS = "summon"


class GooseQuirks(AgentQuirks):
    """Takes goose's subagents away, and gives it the instructions as part of its system prompt."""

    sends_instructions = True

    async def set_up(self, session: "AgentSession") -> None:
        if not self.settings.bypass_permissions:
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
