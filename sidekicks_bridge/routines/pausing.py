"""Pauses a routine that cannot go on, and tells its owner."""

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.language import Translator
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routines.descriptions import name_of
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.store.routines import RoutineRow, RoutineStore
from sidekicks_bridge.turns.queue import FinishedTurn

_MAX_FAILURES = 3
_ORIGIN = "routine "


def origin_of(routine: RoutineRow) -> str:
    """Return the origin of the routine's turns, by which their failures are counted."""
    return f"{_ORIGIN}{routine.id}"


class RoutinePauser:
    """Pauses routines. `count_failure` is a `TurnEndListener`."""

    def __init__(self, routines: RoutineStore, relay: Relay, audit: AuditRecorder, say: Translator) -> None:
        self._routines = routines
        self._relay = relay
        self._audit = audit
        self._say = say

    def pause(self, routine: RoutineRow, reason: RoutinePhrase) -> None:
        room = Thread(routine.platform, routine.room, None)
        self._routines.set_paused(routine, True)
        self._audit.record(routine.owner, "routine paused", room, routine.agent, str(routine.number))
        notice = self._say(
            reason,
            name=name_of(routine, self._say),
            number=routine.number,
            who=plain(routine.owner_name),
            agent=code(f"@{routine.agent}"),
            count=_MAX_FAILURES,
        )
        self._relay.open(PostDraft(room, notify=(routine.owner,))).close(notice)

    def count_failure(self, turn: FinishedTurn) -> None:
        """Pause a routine whose runs keep failing. One that is stopped or interrupted counts neither way."""
        origin, state = turn.row.origin or "", turn.outcome.state
        if not origin.startswith(_ORIGIN) or state not in ("done", "failed"):
            return
        routine = self._routines.get(int(origin.removeprefix(_ORIGIN)))
        if routine is None or routine.paused:
            return
        failures = routine.failures + 1 if state == "failed" else 0
        if failures >= _MAX_FAILURES:
            self.pause(routine, RoutinePhrase.PAUSED_FAILING)
        else:
            self._routines.set_failures(routine, failures)
