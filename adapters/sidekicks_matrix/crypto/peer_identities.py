"""Pins each person's cross-signing identity at first sight, and tells whether it vouches for a device. No request."""

from dataclasses import dataclass
from enum import Enum, auto

import structlog

from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.chat.port import Host
from sidekicks_matrix.api import Json, compact, parse
from sidekicks_matrix.crypto.formats import is_signed, keys_of

_CHANGED = "changed identities"

log = structlog.get_logger()


class DeviceTrust(Enum):
    """What is known of the device that gave a room key."""

    SIGNED = auto()
    NO_IDENTITY = auto()
    """Its owner has never shown an identity, so there is nothing to hold the server to."""
    UNSIGNED = auto()
    CHANGED = auto()
    NOT_LOOKED_UP = auto()


@dataclass(frozen=True, slots=True)
class KeyGiver:
    """The device that sent a room key."""

    curve_key: str
    """Olm has proved that the sender holds it."""
    description: Json
    """As the device sent it along, if it did. The server no longer lists one that has signed out."""


@dataclass(frozen=True, slots=True)
class _PublishedIdentity:
    master: str
    self_signing: str
    """Empty unless the master key signs it."""
    devices: list[Json]


class IdentityPins:
    """The pinned master keys, in the bridge's state. All of its accounts share them."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def pinned(self, user: str) -> str:
        return self._host.recall(f"identity {user}") or ""

    def see(self, user: str, master: str) -> None:
        """Pin the first master key, and note any other for `accept`. It is empty if the server lists none."""
        pinned, changed = self.pinned(user), self._changed()
        if master and not pinned:
            self._host.remember(f"identity {user}", master)
        elif master != pinned and changed.get(user) != master:
            log.warning("a person's cross-signing identity has changed", user=user, fix=f"!trust {user}")
            self._host.remember(_CHANGED, compact(changed | {user: master}))
        elif master == pinned and changed.pop(user, None) is not None:
            self._host.remember(_CHANGED, compact(changed))

    def changed_users(self) -> list[UserId]:
        return [UserId(user) for user in self._changed()]

    def accept(self, user: str) -> None:
        changed = self._changed()
        self._host.remember(f"identity {user}", changed.pop(user))
        self._host.remember(_CHANGED, compact(changed))

    def is_signed(self, user: str, curve_key: str, master: str) -> bool:
        return self._host.recall(f"signed device {user} {curve_key}") == master

    def note_signed(self, user: str, curve_key: str, master: str) -> None:
        """Store the finding, so that the device's messages cost no request, and are read after it has signed out."""
        self._host.remember(f"signed device {user} {curve_key}", master)

    def _changed(self) -> Json:
        return parse(self._host.recall(_CHANGED) or "{}") or {}


class PeerIdentities:
    """Checks devices against the pins, with what the server has last published."""

    def __init__(self, pins: IdentityPins) -> None:
        self.pins = pins
        self._published: dict[str, _PublishedIdentity] = {}

    def learn(self, user: str, answer: Json) -> None:
        """Take the user's part of an answer to `keys/query`."""
        master = _public_key(answer.get("master_keys", {}).get(user), user, "master")
        signer = answer.get("self_signing_keys", {}).get(user)
        self_signing = _public_key(signer, user, "self_signing")
        if not (self_signing and is_signed(signer, user, master, master)):
            self_signing = ""
        devices = list((answer.get("device_keys", {}).get(user) or {}).values())
        self._published[user] = _PublishedIdentity(master, self_signing, devices)
        self.pins.see(user, master)

    def forget(self, user: str) -> None:
        self._published.pop(user, None)

    def trust(self, user: str, giver: KeyGiver, *, is_current: bool) -> DeviceTrust:
        """`is_current` says whether the user's devices are unchanged since `learn`."""
        pinned = self.pins.pinned(user)
        if pinned and self.pins.is_signed(user, giver.curve_key, pinned):
            return DeviceTrust.SIGNED
        published = self._published.get(user)
        if not published or not is_current:
            return DeviceTrust.NOT_LOOKED_UP
        if not pinned:
            return DeviceTrust.NO_IDENTITY
        if published.master != pinned:
            return DeviceTrust.CHANGED
        signer = published.self_signing
        for description in (giver.description, *published.devices):
            if _describes(description, user, giver.curve_key) and is_signed(description, user, signer, signer):
                self.pins.note_signed(user, giver.curve_key, pinned)
                return DeviceTrust.SIGNED
        return DeviceTrust.UNSIGNED


def _describes(description: Json, user: str, curve_key: str) -> bool:
    match description:
        case {"keys": dict(listed)} if curve_key in listed.values():  # Spares checking the others' signatures.
            keys = keys_of(description, user)
            return keys is not None and keys[0] == curve_key
    return False


def _public_key(published: object, user: str, use: str) -> str:
    match published:
        case {"user_id": owner, "usage": list(uses), "keys": dict(keys)} if owner == user and use in uses:
            match list(keys.values()):
                case [str(key)]:
                    return key
    return ""
