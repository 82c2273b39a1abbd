"""The commands `!schedule`, `!schedules` and `!unschedule`."""

import re
import time

from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.routines.descriptions import describe_runs, name_of
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.routines.proposals import RoutineProposer
from sidekicks_bridge.routines.runs import Scheduled
from sidekicks_bridge.routines.scheduler import Scheduler
from sidekicks_bridge.routines.when import read_when
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.routing.mentions import parse_mentions
from sidekicks_bridge.routing.strip_formatting import bare
from sidekicks_bridge.store.routines import RoutineRow
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow

_RESUME = re.compile(r"resume\s+(\S+)", re.IGNORECASE)
_SHOWN_OF_PROMPT = 200


class RoutineCommands:
    """Adds, lists, resumes and removes the routines of the room in which the command is typed."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        scheduler: Scheduler,
        proposer: RoutineProposer,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._config = config
        self._store = store
        self._scheduler = scheduler
        self._proposer = proposer
        self._say = say
        self._mask = mask
        self.handlers: dict[Verb, CommandHandler] = {
            Verb.SCHEDULE: self._schedule,
            Verb.SCHEDULES: self._list,
            Verb.UNSCHEDULE: self._unschedule,
        }

    def _schedule(self, context: CommandContext) -> str | None:
        source, words, config = context.source, self._mask(context.command.argument), self._config.current
        if resume := _RESUME.fullmatch(bare(words)):
            return self._resume(context, resume[1])
        read = read_when(words, config.bridge.routines.time_zone, time.time())
        if read is None:
            raise UserFacingError(RoutinePhrase.USAGE)
        times, rest = read
        prompt = parse_mentions(rest, config.agents).prompt
        agent, entry = context.target_agent(), self._store.transcript.end()
        request = TurnRow(source.thread, agent, source.sender, source.sender_name, entry, prompt, source.direct)
        self._proposer.ask(request, times, prompt)
        return None

    def _list(self, context: CommandContext) -> str:
        everything: list[Scheduled] = [
            *self._routines_here(context),
            *self._scheduler.schedules_in(context.source.thread.room),
        ]
        return "\n".join(map(self._line, everything)) or self._say(RoutinePhrase.NONE_HERE)

    def _unschedule(self, context: CommandContext) -> str:
        routine = self._own_routine(context, context.command.argument)
        self._scheduler.remove(routine)
        context.audit("routine removed", routine.agent, str(routine.number))
        return self._say(RoutinePhrase.REMOVED, name=name_of(routine, self._say))

    def _resume(self, context: CommandContext, number: str) -> str:
        routine = self._own_routine(context, number)
        name = name_of(routine, self._say)
        if not routine.paused:
            raise UserFacingError(RoutinePhrase.NOT_PAUSED, name=name)
        self._scheduler.resume(routine)
        context.audit("routine resumed", routine.agent, str(routine.number))
        return self._say(RoutinePhrase.RESUMED, name=name, runs=describe_runs(routine, time.time(), self._say))

    def _routines_here(self, context: CommandContext) -> list[RoutineRow]:
        return self._store.routines.in_room(context.source.thread.platform, context.source.thread.room)

    def _own_routine(self, context: CommandContext, number: str) -> RoutineRow:
        """Return the room's routine of that number, if the sender may change it."""
        routine = {str(each.number): each for each in self._routines_here(context)}.get(number.removeprefix("#"))
        if routine is None:
            raise UserFacingError(RoutinePhrase.NO_SUCH_NUMBER)
        if context.source.sender != routine.owner and context.source.access.role is not Role.ADMIN:
            raise UserFacingError(RoutinePhrase.NOT_THE_OWNER, who=plain(routine.owner_name))
        return routine

    def _line(self, scheduled: Scheduled) -> str:
        name, who = "bridge.yaml", str(scheduled.owner)
        runs = describe_runs(scheduled, time.time(), self._say)
        if isinstance(scheduled, RoutineRow):
            name, who = name_of(scheduled, self._say), scheduled.owner_name
            runs = self._say(RoutinePhrase.IS_PAUSED) if scheduled.paused else runs
        agent, prompt = code(f"@{scheduled.agent}"), plain(shorten(self._mask(scheduled.prompt), _SHOWN_OF_PROMPT))
        return self._say(RoutinePhrase.LISTED, name=name, agent=agent, who=plain(who), runs=runs, prompt=prompt)
