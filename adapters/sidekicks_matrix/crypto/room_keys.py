"""The Megolm keys that the device was given, and the events that they open. Makes no request."""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from cachetools import LRUCache
from nio.crypto import InboundGroupSession
from vodozemac import MegolmMessage

from sidekicks_bridge.chat.events import Distrust
from sidekicks_matrix.api import Json, compact, parse
from sidekicks_matrix.crypto.formats import MEGOLM, read_payload
from sidekicks_matrix.crypto.peer_identities import KeyGiver
from sidekicks_matrix.crypto.store import KeyStore


class DecryptFailure(Enum):
    """Why an event could not be decrypted."""

    KEY_MISSING = auto()
    PERMANENT = auto()
    REPLAYED = auto()


@dataclass(frozen=True, slots=True)
class DistrustedEvent:
    """A decrypted event from a device that its sender's pinned identity does not vouch for."""

    reason: Distrust
    event: Json


Decrypted = Json | DecryptFailure | DistrustedEvent


def position_of(event: Json) -> tuple[str, int]:
    """Return the session of an encrypted event that could be decrypted, and its index in that session."""
    content = event["content"]
    return content["session_id"], MegolmMessage.from_base64(content["ciphertext"]).message_index()


class InboundRoomKeys:
    """Stores received Megolm keys. A key decrypts only its giver's events, in the room for which it was given."""

    def __init__(self, store: KeyStore) -> None:
        self._store = store
        self._key = lru_cache(maxsize=256)(self._load)
        self._withheld: LRUCache[tuple[str, str], bool] = LRUCache(1000)
        self._events: LRUCache[tuple[str, int], str] = LRUCache(10_000)

    def add(self, sender: str, content: Json, giver: KeyGiver | None = None) -> None:
        """Store the key of an `m.room_key`. Of two copies, the one that reaches further back is kept."""
        match content:
            case {"algorithm": algorithm, "room_id": str(room), "session_key": str(secret)} if algorithm == MEGOLM:
                with suppress(ValueError):
                    key = InboundGroupSession(secret, "", "", room)
                    known = self._load(room, sender, key.id)
                    if giver and not known:
                        row = (room, sender, key.id, giver.curve_key, compact(giver.description))
                        self._store.run("REPLACE INTO key_givers VALUES (?, ?, ?, ?, ?)", *row)
                    if not known or key.first_known_index < known.first_known_index:
                        self._store.run(
                            "REPLACE INTO room_keys VALUES (?, ?, ?, ?)", room, sender, key.id, key.pickle()
                        )
                    self._key.cache_clear()  # Another of the bridge's accounts may have stored it first.

    def giver(self, room: str, event: Json) -> KeyGiver | None:
        """Return who gave the event's key. None for our own keys, and those stored before givers were."""
        query = "SELECT curve_key, description FROM key_givers WHERE room = ? AND sender = ? AND session = ?"
        rows = self._store.run(query, room, event["sender"], event["content"]["session_id"])
        return KeyGiver(rows[0][0], parse(rows[0][1]) or {}) if rows else None

    def withhold(self, sender: str, content: Json) -> None:
        """Note an `m.room_key.withheld`, so that nothing waits for that key."""
        if isinstance(session := content.get("session_id"), str) and content.get("code") != "m.no_olm":
            self._withheld[sender, session] = True

    def decrypt(self, room: str, event: Json) -> Json | DecryptFailure:
        """Return the event as it would read in a plain room, or why it cannot be read."""
        outside, sender = event["content"], event["sender"]
        session, ciphertext = outside.get("session_id"), outside.get("ciphertext")
        if outside.get("algorithm") != MEGOLM or not isinstance(session, str) or not isinstance(ciphertext, str):
            return DecryptFailure.PERMANENT
        try:
            key = self._key(room, sender, session)
            if not key or MegolmMessage.from_base64(ciphertext).message_index() < key.first_known_index:
                return DecryptFailure.PERMANENT if (sender, session) in self._withheld else DecryptFailure.KEY_MISSING
            plaintext, index = key.decrypt(ciphertext)
        except ValueError:
            return DecryptFailure.PERMANENT
        match read_payload(plaintext):
            case {"type": str(kind), "content": dict(content), "room_id": meant_for} if meant_for == room:
                if self._events.setdefault((session, index), event["event_id"]) != event["event_id"]:
                    return DecryptFailure.REPLAYED
                relation = {"m.relates_to": outside["m.relates_to"]} if "m.relates_to" in outside else {}
                return {**event, "type": kind, "content": content | relation}
        return DecryptFailure.PERMANENT

    def _load(self, room: str, sender: str, session: str) -> InboundGroupSession | None:
        query = "SELECT pickle FROM room_keys WHERE room = ? AND sender = ? AND session = ?"
        rows = self._store.run(query, room, sender, session)
        return InboundGroupSession.from_pickle(rows[0][0], "", "", room) if rows else None
