"""Agent processes that may be alive, so that a bridge that was killed can end them at its next start."""

import time

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select, update

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import processes

_PLACE = TypeAdapter(AgentLocation)


class ProcessStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, marker: str, agent: str, place: AgentLocation) -> None:
        values = {"marker": marker, "agent": agent, "place": _PLACE.dump_json(place).decode(), "at": time.time()}
        self._db.run(insert(processes), values)

    def remove(self, marker: str) -> None:
        self._db.run(delete(processes).where(processes.c.marker == marker))

    def disown(self, marker: str) -> None:
        """It is still to be ended, but is owed no `afterStop`."""
        self._db.run(update(processes).where(processes.c.marker == marker).values(agent=""))

    def all(self) -> dict[str, tuple[str, AgentLocation]]:
        """Each marker's agent and place."""
        rows = self._db.rows(select(processes))
        return {row.marker: (row.agent, _PLACE.validate_json(row.place)) for row in rows}
