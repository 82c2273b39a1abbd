"""What goose is told through its own extensions of ACP."""

from sidekicks_bridge.agents.rpc import AgentError
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import objects
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError

_SUBAGENTS = "summon"


async def remove_subagents(session: AgentSession) -> None:
    """They act without asking, whatever the session's mode."""
    try:
        await session.call("_goose/unstable/session/extensions/remove", {"extensionKey": _SUBAGENTS})
    except AgentError as error:  # Which is also its answer when it has none.
        if any(extension.get("name") == _SUBAGENTS for extension in objects(session.meta.get("extensionResults"))):
            raise UserFacingError(Phrase.BYPASS_REFUSED, setting=code(_SUBAGENTS), product="goose") from error


async def add_instructions(session: AgentSession, text: str) -> None:
    await session.call(
        "_goose/unstable/session/system-prompt/set", {"mode": "append", "key": "sidekicks", "text": text}
    )
