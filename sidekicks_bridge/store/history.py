"""What the status page shows of the past. No query reads text, or grows with the number of stored turns."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import bindparam, func, select

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import turns, usage
from sidekicks_bridge.store.turns import OPEN, TurnState


@dataclass(frozen=True, slots=True)
class EndedTurn:
    """A turn that is over, without its text."""

    id: int
    thread: Thread
    agent: str
    requester_name: str
    direct: bool
    author: str | None
    state: TurnState
    at: float
    changed: float


# No index holds the time of a turn's end, so the last to end are sought among the last to be asked for.
_NEWEST = select(*(turns.c[name] for name in EndedTurn.__slots__)).order_by(turns.c.id.desc()).limit(2000).subquery()
_ENDED = select(_NEWEST).where(_NEWEST.c.state.not_in(OPEN)).order_by(_NEWEST.c.changed.desc())
_DAY = (
    select(usage.c.agent, usage.c.currency, func.sum(usage.c.turns), func.sum(usage.c.cost))
    .where(usage.c.day == bindparam("day"))
    .group_by(usage.c.agent, usage.c.currency)
)


class TurnHistory:
    """Reads past turns and daily usage for the status page."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def latest_turns(self, count: int) -> list[EndedTurn]:
        """Return the turns that ended last, the newest first."""
        return [EndedTurn(*row) for row in self._db.rows(_ENDED.limit(count))]

    def usage_on(self, day: date) -> tuple[dict[str, int], dict[str, float]]:
        """Return one day's turns by agent, and its cost by currency."""
        by_agent: dict[str, int] = {}
        costs: dict[str, float] = {}
        for agent, currency, count, cost in self._db.rows(_DAY, {"day": day.isoformat()}):
            if count:
                by_agent[agent] = by_agent.get(agent, 0) + int(count)
            if cost:
                costs[currency] = round(costs.get(currency, 0) + cost, 9)
        return by_agent, costs
