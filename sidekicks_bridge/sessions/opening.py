"""Resumes a thread's session, or begins a new one."""

from dataclasses import dataclass

from sidekicks_bridge.agents.client import SessionSetup
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.sessions.keys import SessionKey
from sidekicks_bridge.sessions.modes import apply_settings
from sidekicks_bridge.store.threads import StoredSession, ThreadStore
from sidekicks_bridge.supervisor.supervisor import AgentLease, Supervisor


@dataclass(frozen=True, slots=True)
class OpenedSession:
    """A session that is ready for a prompt, and what the store knows of it."""

    session: AgentSession
    stored: StoredSession
    replaces_lost: bool = False
    """The thread had another session, which could not be resumed."""


class SessionOpener:
    """Gives a turn its thread's session, on the model and in the mode that it should have."""

    def __init__(self, threads: ThreadStore, capabilities: CapabilityCache, supervisor: Supervisor) -> None:
        self._threads = threads
        self._capabilities = capabilities
        self._supervisor = supervisor

    async def open(self, key: SessionKey, lease: AgentLease, setup: SessionSetup) -> OpenedSession:
        stored = self._threads.session(key.thread, key.agent)
        opened = await self._resume(key, lease, setup, stored) or await self._begin(key, lease, setup, stored)
        self._supervisor.hold(lease, opened.session.id)
        await apply_settings(opened.session, lease.process.launch, self._threads.choices(key.thread, key.agent))
        await lease.client.until_tools_are_listed(opened.session)
        return opened

    async def _resume(
        self, key: SessionKey, lease: AgentLease, setup: SessionSetup, stored: StoredSession | None
    ) -> OpenedSession | None:
        if not (stored and stored.id and (stored.folder, stored.room) == (str(setup.cwd), lease.key.room)):
            return None
        session = await lease.client.reopen(stored.id, setup)
        if session is None:
            return None
        if mode_when_new := self._capabilities.of(key.agent).settings.get("mode"):
            session.first_mode = mode_when_new.current  # The session may have kept one that it should not be in.
        return OpenedSession(session, stored)

    async def _begin(
        self, key: SessionKey, lease: AgentLease, setup: SessionSetup, stored: StoredSession | None
    ) -> OpenedSession:
        session = await lease.client.new_session(setup)
        is_own_id = stored is not None and (stored.id, stored.room) == (session.id, lease.key.room)
        known = lease.process.launch.known
        if known and known.one_session:
            if stored and is_own_id:
                return OpenedSession(session, stored)
            if self._threads.has_session(
                key.agent, lease.key.room, session.id
            ):  # It holds that other thread's history.
                raise UserFacingError(Phrase.SESSION_REUSED)
        # The id may be one from before a restart. An agent that keeps no sessions can only be counting from 1 again.
        was_in_use = self._threads.lose_session(key.agent, lease.key.room, session.id)
        if was_in_use and lease.client.ways_to_reopen and not is_own_id:
            raise UserFacingError(Phrase.SESSION_REUSED)
        self._capabilities.set_settings(key.agent, session.settings)
        fresh = StoredSession(session.id, str(setup.cwd), seen=None, briefing="", cost=0, room=lease.key.room)
        return OpenedSession(session, fresh, replaces_lost=stored is not None)
