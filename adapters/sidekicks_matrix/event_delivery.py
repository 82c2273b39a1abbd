"""Decrypts events and hands them to the host. Those that wait for a key are stored in the same transaction."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import structlog

from sidekicks_bridge.chat.events import Event, Message, Moved, Reaction, RoomId
from sidekicks_bridge.chat.port import Host
from sidekicks_matrix.api import Json
from sidekicks_matrix.crypto.room_keys import Decrypted, DecryptFailure, DistrustedEvent
from sidekicks_matrix.inbound import MatrixEventParser, relation_of, verdict_of
from sidekicks_matrix.key_wait import ReceivedEvent, next_check, split_ready
from sidekicks_matrix.replays import ReplayCheck
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.timeline import FETCHED

log = structlog.get_logger()


class EventDelivery:
    """Turns synced events into the bridge's events, holding back those whose key has not come."""

    def __init__(
        self,
        account: str,
        host: Host,
        rooms: RoomStateCache,
        parser: Callable[[RoomId], MatrixEventParser],
        decrypt: Callable[[RoomId, Json], Decrypted],
    ) -> None:
        self._host = host
        self._rooms = rooms
        self._parser = parser
        self._decrypt = decrypt
        self._key = f"waiting {account}"
        self._waiting = [ReceivedEvent(*row) for row in json.loads(host.recall(self._key) or "[]")]
        self._checked_at = 0.0

    def next_check(self) -> float | None:
        """Return the seconds until `deliver` is due even if nothing arrives."""
        due = next_check(self._waiting, self._checked_at)
        return None if due is None else max(0, self._checked_at + due - time.time())

    def deliver(
        self, news: Sequence[tuple[RoomId, Json]], state: Mapping[str, str], moves: Sequence[Moved] = ()
    ) -> bool:
        """Commit the new events and the waiting ones that are now ready. Return whether there were any."""
        now = self._checked_at = time.time()
        arrivals = [ReceivedEvent(room, event, now) for room, event in news if self._is_wanted(room, event)]
        settled, waiting = split_ready([*self._waiting, *arrivals], lambda one: self._decrypt(one.room, one.event), now)
        replays = ReplayCheck(self._host)
        events = [*moves, *(event for one, opened in settled if (event := self._read(one, opened, now, replays)))]
        state = {**state, **replays.state, **self._rooms.sealing({room for room, _ in news})}
        if waiting != self._waiting:
            state = {**state, self._key: json.dumps([(one.room, one.event, one.at) for one in waiting])}
        self._host.receive(events, state)
        self._waiting = waiting
        return bool(events)

    def _is_wanted(self, room: RoomId, event: Json) -> bool:
        if self._parser(room).is_ours(event.get("sender")) or "state_key" in event:
            return False
        if event.get("type") == "m.room.encrypted":  # One that was deleted has no content.
            aside = relation_of(event)[0] in ("m.annotation", "m.reference") and verdict_of(event) is None
            return bool(event.get("content")) and not aside
        if self._rooms.is_unexpected_plaintext(room, event, news=True):
            log.info("passed over plain text in an encrypted room", room=room, sender=event.get("sender"))
            return False
        return True

    def _read(self, arrival: ReceivedEvent, opened: Decrypted, now: float, replays: ReplayCheck) -> Event | None:
        parser = self._parser(arrival.room)
        if opened is DecryptFailure.REPLAYED:
            return None
        if isinstance(opened, DecryptFailure):
            log.warning("a message could not be decrypted", room=arrival.room, sender=arrival.event["sender"])
            return parser.unreadable(arrival.event)
        if isinstance(opened, DistrustedEvent):
            log.warning("a message is distrusted", room=arrival.room, sender=arrival.event["sender"], why=opened.reason)
            return parser.distrusted(opened.event, opened.reason)
        if opened is not arrival.event:
            if opened["type"] not in ("m.room.message", "m.reaction"):
                return None  # Such as a deletion, which counts only when the server has allowed it.
            if not replays.is_new(arrival.event):
                return None
        event = parser.read(opened)
        if isinstance(event, Reaction) and self._rooms.encryption(arrival.room):
            return replace(event, forgeable=True)  # Even an encrypted one has its emoji and its target outside.
        if not isinstance(event, Message):
            return event
        waited = max(0, now - arrival.event.get(FETCHED, arrival.at))
        return replace(event, age=event.age + waited)
