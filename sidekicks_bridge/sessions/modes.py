"""Sets a session's model and mode, and keeps it in a mode that asks for permission."""

from collections.abc import Mapping

from sidekicks_bridge.agents import goose
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError


async def apply_settings(session: AgentSession, launch: AgentLaunch, chosen: Mapping[str, str]) -> None:
    """What the thread chose, else what the operator did."""
    settings = launch.agent.settings
    await set_up(session, launch)
    if model := chosen.get("model") or ("" if "model" in launch.options else settings.model):
        await session.choose("model", model)
    if settings.effort and "effort" not in launch.options:
        await session.choose("thought_level", settings.effort)
    await make_it_ask(session, launch, chosen.get("mode", ""))  # Last: a change of model can change the mode.


async def make_it_ask(session: AgentSession, launch: AgentLaunch, mode: str = "") -> None:
    """In the mode that a thread chose, else the usual one."""
    mode = mode if launch.allows_mode(mode, session.first_mode) else ""  # It may have been chosen under other rules.
    if wanted := mode or launch.home_mode:
        if not launch.allows_mode(wanted, session.first_mode):
            raise UserFacingError(Phrase.MODE_UNSAFE, mode=code(wanted))
        if session.mode != wanted or session.ran_command or not session.mode_is_sure:
            await session.set_mode(wanted)
    elif session.ran_command and session.first_mode and not launch.agent.settings.bypass_permissions:
        await session.set_mode(_way_back(session.first_mode, launch))
    else:
        await keep_asking(session, launch)


async def set_up(session: AgentSession, launch: AgentLaunch) -> None:
    if launch.is_a("goose") and not session.is_set_up:
        if launch.guarded:
            await goose.remove_subagents(session)
        if launch.agent.settings.instructions:
            await goose.add_instructions(session, launch.agent.settings.instructions)
    session.is_set_up = True


def _way_back(first_mode: str, launch: AgentLaunch) -> str:
    return first_mode if launch.allows_mode(first_mode, first_mode) else "default"


async def keep_asking(session: AgentSession, launch: AgentLaunch) -> None:
    """Bring back an agent that has gone, by itself or by one of its commands, into a mode that may not ask."""
    home = launch.home_mode or (session.first_mode and _way_back(session.first_mode, launch))
    if home and session.mode and not launch.allows_mode(session.mode, session.first_mode):
        await session.set_mode(home)
