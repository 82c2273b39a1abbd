"""Small values that a platform's adapter and pacer keep across restarts."""

from sqlalchemy import bindparam, delete, select

from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import facts
from sidekicks_bridge.store.upserts import upsert

_GET = select(facts.c.value).where(facts.c.platform == bindparam("platform"), facts.c.key == bindparam("key"))
_SET = upsert(facts, "value")


class KeyValueStore:
    """Text values by platform and key."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, platform: str, key: str) -> str | None:
        rows = self._db.rows(_GET, {"platform": platform, "key": key})
        return rows[0].value if rows else None

    def set(self, platform: str, key: str, value: str) -> None:
        self._db.run(_SET, {"platform": platform, "key": key, "value": value})

    def remove(self, platform: str, key: str) -> None:
        self._db.run(delete(facts).where(facts.c.platform == platform, facts.c.key == key))

    def take(self, platform: str, prefix: str) -> dict[str, str]:
        """Remove the values whose keys have a prefix, and return them by the rest of their key."""
        matching = delete(facts).where(facts.c.platform == platform, facts.c.key.startswith(prefix, autoescape=True))
        with self._db.transaction():
            return {row.key.removeprefix(prefix): row.value for row in self._db.run(matching.returning(facts))}
