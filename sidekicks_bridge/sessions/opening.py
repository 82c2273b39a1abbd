"""Finds a thread's session again or begins one, and puts it in the mode and on the model that it should have."""

from dataclasses import dataclass, replace

from sidekicks_bridge.agents import goose
from sidekicks_bridge.agents.client import SessionSetup
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.store.threads import StoredSession
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.supervisor.supervisor import AgentLease


@dataclass(frozen=True, slots=True)
class OpenedSession:
    session: AgentSession
    stored: StoredSession
    replaces_lost: bool = False


async def open_session(turn: TurnRow, lease: AgentLease, setup: SessionSetup, services: Services) -> OpenedSession:
    client, threads = lease.client, services.store.threads
    stored = threads.session(turn.thread, turn.agent)
    if stored and stored.id and stored.folder == str(setup.cwd) and (session := await client.reopen(stored.id, setup)):
        if as_new := services.offers.of(turn.agent).settings.get("mode"):
            session.first_mode = as_new.current  # It may have kept one that it should not be in.
        return OpenedSession(session, stored)
    session = await client.new_session(setup)
    if (known := lease.process.launch.known) and known.one_session:
        if stored and stored.id == session.id:
            return OpenedSession(session, stored)
        await _refuse_if_taken(turn, session, services)
    # The id may be one from before a restart. An agent that keeps no sessions can only be counting from 1 again.
    if threads.lose_session(turn.agent, session.id) and client.ways_to_reopen and session.id != (stored and stored.id):
        raise UserFacingError(Phrase.SESSION_REUSED)
    services.offers.note(turn.agent, replace(services.offers.of(turn.agent), settings=dict(session.settings)))
    return OpenedSession(
        session, StoredSession(session.id, str(setup.cwd), None, "", 0), replaces_lost=stored is not None
    )


async def _refuse_if_taken(turn: TurnRow, session: AgentSession, services: Services) -> None:
    """The session holds the history of the thread that had it first, which therefore keeps it."""
    with services.store.transaction():
        if services.store.threads.lose_session(turn.agent, session.id):
            raise UserFacingError(Phrase.SESSION_REUSED)


async def apply_settings(turn: TurnRow, session: AgentSession, launch: AgentLaunch, services: Services) -> None:
    """What the thread chose, else what the operator did."""
    chosen, settings = services.store.threads.choices(turn.thread, turn.agent), launch.agent.settings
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
