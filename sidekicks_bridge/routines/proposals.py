"""Puts a reminder or a routine to the thread, and sets it up once a person confirms."""

import time
from dataclasses import replace

from anyio.abc import TaskGroup

from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.markdown import code, code_block, plain, shorten, well_formed
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Phrase, Translator, UserFacingError, duration
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routines.descriptions import describe_runs, name_of
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.routines.scheduler import Scheduler
from sidekicks_bridge.routines.when import RunTimes, read_when
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.routing.cron import shortest_interval
from sidekicks_bridge.store.routines import RoutineRow, RoutineStore
from sidekicks_bridge.store.turns import TurnRow

TOOL_DESCRIPTION = (
    "Propose a reminder or a recurring routine in this room. At that time you are sent the prompt, and your answer is "
    "posted. A person must confirm it in the chat first; this call does not wait for them."
)
WHEN_DESCRIPTION = (
    'Once: "in 2 hours", "in 1h30m", "at 17:30", "tomorrow at 9:00", "friday at 14:00" or "2031-03-01 14:00". '
    'Recurring: "every day at 9:00", "every weekday at 9:00", "every monday and thursday at 16:30", "every 2 hours", '
    'or five cron fields such as "0 9 1 * *".'
)
PROMPT_DESCRIPTION = "What you are to do then. A recurring run starts a new thread, so it must make sense by itself."
TIME_ZONE_DESCRIPTION = "An IANA name such as Europe/Paris, only if the person named a time zone. Default: the team's."

_LONGEST_PROMPT = 2000
_RUNS_SHOWN = 3


class RoutineProposer:
    """Checks a routine against the limits, and asks for its confirmation through the one approval path."""

    def __init__(
        self,
        config: LiveConfig,
        routines: RoutineStore,
        scheduler: Scheduler,
        approvals: PendingApprovals,
        relay: Relay,
        audit: AuditRecorder,
        say: Translator,
        mask: Masker,
        tasks: TaskGroup,
    ) -> None:
        self._config = config
        self._routines = routines
        self._scheduler = scheduler
        self._approvals = approvals
        self._relay = relay
        self._audit = audit
        self._say = say
        self._mask = mask
        self._tasks = tasks
        self._unconfirmed: list[RoutineRow] = []
        """These count against the limits too."""

    def propose(self, turn: TurnRow, when: str, prompt: str, time_zone: str = "") -> str:
        """Propose what an agent asks for during a turn, and return at once what to tell it.

        Raises `UserFacingError` if it is refused.
        """
        when, time_zone = self._mask(when), self._mask(time_zone)
        read = read_when(when, time_zone or self._config.current.bridge.routines.time_zone, time.time())
        if read is None or read[1]:
            raise UserFacingError(RoutinePhrase.NOT_A_TIME, when=code(shorten(when, 80)))
        runs = describe_runs(self.ask(turn, read[0], prompt), time.time(), Translator("en"), _RUNS_SHOWN)
        return f"Proposed. {runs}. It is not set until a person confirms it in the thread. Tell them so, and go on."

    def ask(self, turn: TurnRow, times: RunTimes, prompt: str) -> RoutineRow:
        """Post the card, without waiting for its answer. The room, the agent and the owner are those of `turn`."""
        agent = self._config.current.agents.get(turn.agent)
        if agent is None:
            raise UserFacingError(Phrase.NO_LONGER_ALLOWED)
        if len(prompt) > _LONGEST_PROMPT:
            raise UserFacingError(RoutinePhrase.PROMPT_TOO_LONG, limit=_LONGEST_PROMPT)
        routine = RoutineRow(
            platform=turn.thread.platform,
            room=turn.thread.room,
            root=turn.thread.root,
            direct=turn.direct,
            agent=turn.agent,
            owner=turn.requester,
            owner_name=turn.requester_name,
            prompt=well_formed(self._mask(prompt).strip()),
            cron=times.cron,
            once_at=times.once_at,
            time_zone=times.time_zone,
        )
        self._check(routine)
        self._unconfirmed.append(routine)
        # With a copy of the row, the card stays open when the turn ends.
        self._tasks.start_soon(self._add_if_confirmed, routine, replace(turn), agent)
        return routine

    def _check(self, routine: RoutineRow) -> None:
        limits = self._config.current.bridge.routines
        if not routine.prompt:
            raise UserFacingError(RoutinePhrase.NO_PROMPT)
        if routine.cron and shortest_interval(routine.cron, time.time()) < limits.min_interval:
            raise UserFacingError(RoutinePhrase.TOO_OFTEN, time=duration(limits.min_interval))
        others = [*self._routines.on_platform(routine.platform), *self._unconfirmed]
        in_room = [other for other in others if other.room == routine.room]
        if any(_identity(other) == _identity(routine) for other in in_room):
            raise UserFacingError(RoutinePhrase.REPEATED)
        if len(in_room) >= limits.max_per_room:
            raise UserFacingError(RoutinePhrase.ROOM_FULL, limit=limits.max_per_room)
        if sum(other.owner == routine.owner for other in others) >= limits.max_per_person:
            raise UserFacingError(RoutinePhrase.PERSON_FULL, who=plain(routine.owner_name), limit=limits.max_per_person)

    async def _add_if_confirmed(self, routine: RoutineRow, turn: TurnRow, agent: AgentConfig) -> None:
        try:
            decision = await self._approvals.ask(turn, agent, self._card(routine))
        finally:
            self._unconfirmed.remove(routine)
        if decision.outcome != "given":
            return
        routine = self._scheduler.add(routine)
        self._audit.record(routine.owner, "routine added", turn.thread, routine.agent, str(routine.number))
        is_set = RoutinePhrase.ROUTINE_SET if routine.cron else RoutinePhrase.REMINDER_SET
        runs = describe_runs(routine, time.time(), self._say)
        self._relay.say(turn.thread, self._say(is_set, number=routine.number, runs=runs))

    def _card(self, routine: RoutineRow) -> RequestCard:
        """The prompt is shown whole and as code, so that no markup can hide a part of it."""
        say, now = self._say, time.time()
        details = say(
            RoutinePhrase.PROPOSAL,
            agent=code(f"@{routine.agent}"),
            who=plain(routine.owner_name),
            prompt=code_block(routine.prompt),
            runs=describe_runs(routine, now, say, _RUNS_SHOWN),
        )
        return RequestCard(
            title=name_of(routine, say),
            heading=say(RoutinePhrase.ASK_ROUTINE if routine.cron else RoutinePhrase.ASK_REMINDER),
            details=details,
            verb=Verb.APPROVE,
            choices={"": CardChoice(None, say(Phrase.APPROVE))},
            record=f"schedule: {describe_runs(routine, now, Translator('en'))}",
        )


def _identity(routine: RoutineRow) -> tuple[object, ...]:
    return routine.owner, routine.agent, routine.prompt, routine.cron, routine.once_at, routine.time_zone
