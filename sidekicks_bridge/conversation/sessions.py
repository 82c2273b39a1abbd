"""Finds a thread's session again, or begins one."""

from dataclasses import dataclass

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.session import Session
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.store.threads import Threads
from sidekicks_bridge.store.turns import TurnRow


@dataclass(frozen=True, slots=True)
class Opened:
    session: Session
    seen: int | None
    """The last transcript entry that it knows of; None if it is new."""
    replaces_lost: bool = False


async def open_session(turn: TurnRow, client: AgentClient, threads: Threads) -> Opened:
    stored = threads.session(turn.thread, turn.agent)
    if stored and stored.id and (session := await client.reopen(stored.id)):
        return Opened(session, stored.seen)
    session = await client.new_session()
    # The id may be one from before a restart. An agent that keeps no sessions can only be counting from 1 again.
    if threads.lose_session(turn.agent, session.id) and client.ways_to_reopen and session.id != (stored and stored.id):
        raise Explained(Say.SESSION_REUSED)
    return Opened(session, None, replaces_lost=stored is not None)
