"""Starts one run of a schedule or a routine, with its owner's rights."""

from functools import partial

import structlog

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import Message, RoomId, Thread, UserId
from sidekicks_bridge.chat.markdown import code, plain, quoted, shorten
from sidekicks_bridge.config.resolved import ResolvedSchedule
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.rooms.lookups import look_up
from sidekicks_bridge.routines.pausing import RoutinePauser, origin_of
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.store.routines import RoutineRow
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.announcements import TurnAnnouncer
from sidekicks_bridge.turns.queue import TurnQueue

Scheduled = ResolvedSchedule | RoutineRow
"""A schedule of `bridge.yaml`, or a routine or a reminder from the chat."""

_SHOWN_OF_PROMPT = 500
_DUE_NOW = "This was scheduled earlier, and is due now. Carry it out, and do not schedule it again:"

log = structlog.get_logger()


def key_of(scheduled: Scheduled) -> str:
    """Return the name under which its last run and its announcement are stored. A restore drops both."""
    return f"schedule {origin_of(scheduled) if isinstance(scheduled, RoutineRow) else scheduled.key}"


class RunStarter:
    """Starts a reminder in the thread where it was set, and anything else in a new thread."""

    def __init__(
        self,
        connection: PlatformConnection,
        store: Store,
        announcer: TurnAnnouncer,
        pauser: RoutinePauser,
        turns: TurnQueue,
        relay: Relay,
        audit: AuditRecorder,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._connection = connection
        self._store = store
        self._announcer = announcer
        self._pauser = pauser
        self._turns = turns
        self._relay = relay
        self._audit = audit
        self._say = say
        self._mask = mask

    def recover(self, scheduled: Scheduled) -> None:
        self._announcer.recover(key_of(scheduled), partial(self._add_turn, scheduled))

    def room_of(self, scheduled: Scheduled) -> RoomId | None:
        return scheduled.room if isinstance(scheduled, RoutineRow) else self._connection.bindings.named(scheduled.room)

    async def room_if_allowed(self, scheduled: Scheduled) -> RoomId | None:
        """Return its room, if its owner reaches its agent there. The owner of a routine must still be in the room."""
        room, owner = self.room_of(scheduled), UserId(scheduled.owner)
        if room is None:
            return None
        direct = isinstance(scheduled, RoutineRow) and scheduled.direct
        access = await self._connection.access.in_room(owner, room, direct=direct)
        if scheduled.agent not in access.agents:
            return None
        if isinstance(scheduled, ResolvedSchedule) or direct:
            return room
        adapter = self._connection.adapter
        return room if await look_up(adapter, partial(adapter.is_member, room, owner)) else None

    def start(self, scheduled: Scheduled, room: RoomId) -> None:
        """Call this inside the transaction that records the run."""
        prompt = quoted(shorten(self._mask(scheduled.prompt), _SHOWN_OF_PROMPT))
        if isinstance(scheduled, RoutineRow) and not scheduled.cron:
            notice = self._say(RoutinePhrase.DUE, who=plain(scheduled.owner_name), prompt=prompt)
            post = self._relay.open(PostDraft(scheduled.thread, notify=(scheduled.owner,)))
            post.append(notice)
            post.close()
            self._add_turn(scheduled, scheduled.thread)
            return
        text = self._say(Phrase.SCHEDULED, agent=code(f"@{scheduled.agent}"), prompt=prompt)
        place = Thread(scheduled.platform, room, None)
        self._announcer.announce(place, key_of(scheduled), text, partial(self._add_turn, scheduled))

    def refuse(self, scheduled: Scheduled) -> None:
        """Deal with a run whose owner has no access."""
        if isinstance(scheduled, RoutineRow):
            self._pauser.pause(scheduled, RoutinePhrase.PAUSED_NO_ACCESS)
        else:
            log.error(
                "a schedule's owner cannot reach its agent in its room", room=scheduled.room, agent=scheduled.agent
            )

    def _add_turn(self, scheduled: Scheduled, thread: Thread) -> None:
        owner, agent, transcript = UserId(scheduled.owner), scheduled.agent, self._store.transcript
        name = scheduled.owner_name if isinstance(scheduled, RoutineRow) else owner
        if scheduled.cron and thread.root:  # The announcement stands for the owner's message.
            message = Message(thread.room, thread.root, owner, name, scheduled.prompt)
            entry = transcript.add_message(thread, message, allowed=True)
        else:
            entry = transcript.mark_turn(thread)
        turn = TurnRow(thread, agent, owner, name, entry, scheduled.prompt)
        if isinstance(scheduled, RoutineRow):
            turn.prompt = f"{_DUE_NOW}\n{scheduled.prompt}"
            turn.direct, turn.origin = scheduled.direct, origin_of(scheduled)
        self._store.threads.set_partner(thread, agent, owner)
        self._audit.record(owner, "scheduled", thread, agent)
        self._turns.add(turn)
