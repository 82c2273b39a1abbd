"""Sets a session's model and mode, and keeps it in a mode that asks for permission."""

from collections.abc import Mapping

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError


async def apply_settings(session: AgentSession, launch: AgentLaunch, chosen: Mapping[str, str]) -> None:
    """Give a session the model and mode that its thread chose, or else the operator's, and the operator's effort."""
    settings = launch.agent.settings
    await set_up(session, launch)
    configured_model = "" if "model" in launch.options else settings.model
    if model := chosen.get("model") or configured_model:
        await session.choose("model", model)
    if settings.effort and "effort" not in launch.options:
        await session.choose("thought_level", settings.effort)
    await make_it_ask(session, launch, chosen.get("mode", ""))  # Last: a change of model can change the mode.


async def set_up(session: AgentSession, launch: AgentLaunch) -> None:
    """Give a session what its agent needs once after each new, load or resume."""
    if not session.is_set_up:
        await session.quirks.set_up(session)
        session.is_set_up = True


async def make_it_ask(session: AgentSession, launch: AgentLaunch, mode: str = "") -> None:
    """Put a session in `mode`, which its thread chose, or else in the agent's usual asking mode."""
    if not launch.allows_mode(mode, session.first_mode):  # It may have been chosen under another configuration.
        mode = ""
    if wanted := mode or _usual_mode(session, launch):
        if not _is_allowed(wanted, session, launch):
            raise UserFacingError(Phrase.MODE_UNSAFE, mode=code(wanted))
        if session.mode != wanted or session.ran_command or not session.mode_is_sure:
            await session.set_mode(wanted)
    elif session.ran_command and session.first_mode and not launch.agent.settings.bypass_permissions:
        await session.set_mode(_first_or_default(session.first_mode, launch))
    else:
        await keep_asking(session, launch)


async def keep_asking(session: AgentSession, launch: AgentLaunch) -> None:
    """Bring back an agent that has gone, by itself or by one of its commands, into a mode that may not ask."""
    if not session.mode or _is_allowed(session.mode, session, launch):
        return
    if usual := _usual_mode(session, launch):
        await session.set_mode(usual)
    elif session.first_mode:
        await session.set_mode(_first_or_default(session.first_mode, launch))


def _usual_mode(session: AgentSession, launch: AgentLaunch) -> str | None:
    return launch.agent.settings.mode or session.quirks.confined_mode or launch.home_mode


def _is_allowed(mode: str, session: AgentSession, launch: AgentLaunch) -> bool:
    return mode == session.quirks.confined_mode or launch.allows_mode(mode, session.first_mode)


def _first_or_default(first_mode: str, launch: AgentLaunch) -> str:
    """Return the mode to go back to, for an agent with no known asking mode."""
    return first_mode if launch.allows_mode(first_mode, first_mode) else "default"
