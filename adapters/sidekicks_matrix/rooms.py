"""What the bridge knows of the rooms that it is in: members, encryption and upgrades."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from nio import MatrixRoom

from sidekicks_bridge.chat.events import MessageId, RoomId, UserId
from sidekicks_bridge.chat.port import Host
from sidekicks_matrix.api import Json


@dataclass(frozen=True, slots=True)
class RoomUpgrade:
    """The replacement of one room by another."""

    room: RoomId
    id: MessageId
    to: RoomId
    by: UserId
    at: int


@dataclass(frozen=True, slots=True)
class RoomEncryption:
    """When a room's encryption was switched on, and its settings."""

    since: int
    """By the server's clock."""
    settings: Json


class RoomStateCache:
    """The state of the joined rooms, from syncs.

    Events are read here, not by nio, which is slow and skips any that it finds odd, even a departure.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self._joined: dict[RoomId, MatrixRoom] = {}
        self._encrypted: dict[RoomId, RoomEncryption | None] = {}
        self._member_since: dict[tuple[RoomId, str], int] = {}
        self._visibility_since: dict[RoomId, int] = {}
        self._sealed: set[RoomId] = set()
        self.upgrades: dict[RoomId, RoomUpgrade] = {}
        """By the room that is the replacement."""
        self.current = False
        """False while syncs fail: a room may have changed since."""

    def __contains__(self, room: RoomId) -> bool:
        return room in self._joined

    def learn(self, rooms: Json, bot: UserId) -> list[RoomUpgrade]:
        """Apply the `rooms` of a sync response. Return the new upgrades, oldest first."""
        known = set(self.upgrades)
        for room in rooms.get("leave", {}):
            if room not in rooms.get("join", {}):
                self._joined.pop(room, None)
        for room, news in rooms.get("join", {}).items():
            if room not in self._joined:
                self._joined[room] = MatrixRoom(room, bot)
            for part in ("state", "timeline"):
                for event in news.get(part, {}).get("events", []):
                    if "state_key" in event:
                        self._apply(room, event)
        return sorted((self.upgrades[to] for to in self.upgrades.keys() - known), key=lambda upgrade: upgrade.at)

    def encryption(self, room: RoomId) -> RoomEncryption | None:
        """Return the room's encryption. Once on, it stays on, whatever the server says later and across restarts."""
        if room not in self._encrypted:
            kept = self._host.recall(f"encrypted {room}")
            self._encrypted[room] = RoomEncryption(int(kept), {}) if kept else None
        return self._encrypted[room]

    def is_unexpected_plaintext(self, room: RoomId, event: Json, *, news: bool = False) -> bool:
        """Return whether this is a message in plain text, sent after encryption was switched on.

        A server can lie about an event's time. So once the room's events have been read past the switch, every new
        plain message counts, whatever its time.
        """
        encrypted = self.encryption(room)
        if not encrypted or event.get("type") != "m.room.message":
            return False
        late = news and self._is_sealed(room)
        return bool(late or event.get("origin_server_ts", encrypted.since) >= encrypted.since)

    def sealing(self, rooms: Iterable[RoomId]) -> dict[str, str]:
        """Return the state to store with these rooms' events, which marks them as read past the encryption switch."""
        return {f"sealed {room}": "yes" for room in rooms if self.encryption(room) and not self._is_sealed(room)}

    def has_joined(self, room: RoomId, user: UserId) -> bool:
        known = self._joined.get(room)
        return known is not None and user in known.users and user not in known.invited_users

    def may_read(self, room: RoomId, user: UserId, sent_at: int) -> bool:
        """Return whether a member is sure to be able to read what was sent at that time, by the server's clock."""
        if not self.has_joined(room, user):
            return False
        if sent_at >= self._member_since[room, user]:
            return True
        # In an encrypted room, the keys of what came before a member are not theirs.
        is_shared = self.shares_history(room) and not self.encryption(room)
        return is_shared and sent_at >= self._visibility_since.get(room, 0)

    def joined(self) -> set[RoomId]:
        return set(self._joined)

    def shares_history(self, room: RoomId) -> bool:
        """Return whether those who join later may read what is said now."""
        return room in self._joined and self._joined[room].history_visibility in ("shared", "world_readable")

    def is_public(self, room: RoomId) -> bool:
        return room in self._joined and self._joined[room].join_rule == "public"

    def size(self, room: RoomId) -> int:
        """Return the number of members, counting those who are invited."""
        return len(self._joined[room].users) if room in self._joined else 0

    def readers(self, room: RoomId) -> list[str]:
        """Return the members, and those who are invited if the room's history will be theirs to read."""
        if not (known := self._joined.get(room)):
            return []
        return [user for user in known.users if known.history_visibility != "joined" or user not in known.invited_users]

    def name_of(self, room: RoomId, user: UserId) -> str:
        """Return the person's display name, with the id added when two people in the room share it."""
        known = self._joined.get(room)
        return str((known and known.user_name(user)) or user)

    def _is_sealed(self, room: RoomId) -> bool:
        if room not in self._sealed and self._host.recall(f"sealed {room}"):
            self._sealed.add(room)
        return room in self._sealed

    def _apply(self, room: RoomId, event: Json) -> None:
        known, at = self._joined[room], event.get("origin_server_ts", 0)
        match event.get("type"), event["state_key"], event.get("content"):
            case "m.room.member", user, dict(content):
                if not self.has_joined(room, user):
                    self._member_since[room, user] = at
                known.remove_member(user)
                if (membership := content.get("membership")) in ("join", "invite"):
                    name = content.get("displayname")
                    known.add_member(user, name if isinstance(name, str) else None, None, membership == "invite")
            case "m.room.history_visibility", "", {"history_visibility": visibility}:
                known.history_visibility = visibility
                self._visibility_since[room] = at
            case "m.room.join_rules", "", dict(content):
                known.join_rule = content.get("join_rule")
            case "m.room.encryption", "", dict(content):
                before = self.encryption(room)
                since = min(at, before.since) if before else at
                if not before or since != before.since:
                    self._host.remember(f"encrypted {room}", json.dumps(since))
                self._encrypted[room] = RoomEncryption(since, content)
            case "m.room.tombstone", "", {"replacement_room": str(to)} if to.startswith("!") and to != room:
                self.upgrades[RoomId(to)] = RoomUpgrade(room, event["event_id"], RoomId(to), event["sender"], at)
