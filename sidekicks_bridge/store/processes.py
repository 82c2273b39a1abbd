"""Agent processes that may be alive, so that a bridge that was killed can end them at its next start."""

import time

from sqlalchemy import delete, insert, select

from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import processes


class Processes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, marker: str, agent: str) -> None:
        self._db.run(insert(processes), {"marker": marker, "agent": agent, "at": time.time()})

    def remove(self, marker: str) -> None:
        self._db.run(delete(processes).where(processes.c.marker == marker))

    def all(self) -> dict[str, str]:
        """Each marker's agent."""
        return {row.marker: row.agent for row in self._db.rows(select(processes))}
