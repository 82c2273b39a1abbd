"""Resumes a thread's session, or begins a new one."""

from dataclasses import dataclass, replace

from sidekicks_bridge.agents.client import SessionSetup
from sidekicks_bridge.agents.session import AgentSession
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
