"""Agent processes that may be alive, so that a bridge that was killed can end them at its next start."""

import time

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select, update

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import processes

_PLACE = TypeAdapter(AgentLocation)


class ProcessStore:
    """The agent processes that were started and are not known to have ended, by their marker."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, marker: str, agent: str, place: AgentLocation) -> None:
        values = {"marker": marker, "agent": agent, "place": _PLACE.dump_json(place).decode(), "at": time.time()}
        self._db.run(insert(processes), values)

    def remove(self, marker: str) -> None:
        self._db.run(delete(processes).where(processes.c.marker == marker))

    def disown(self, marker: str) -> None:
        """Keep a process listed so that it is ended, but without its agent, so that no `afterStop` runs."""
        self._db.run(update(processes).where(processes.c.marker == marker).values(agent=""))

    def all(self) -> dict[str, tuple[str, AgentLocation]]:
        """Return each marker's agent and location."""
        rows = self._db.rows(select(processes))
        return {row.marker: (row.agent, _PLACE.validate_json(row.place)) for row in rows}
