"""Reads a room's power levels. Pure."""

from sidekicks_matrix.api import Json


def may_send(room: Json, user: str, kind: str) -> bool:
    """Return whether the user may send this kind of event. `room` is from a sync response with full state."""
    levels = _levels_that_bind(room, user)
    return levels is None or has_level_to_send(levels, user, kind)


def may_invite(room: Json, user: str) -> bool:
    levels = _levels_that_bind(room, user)
    return levels is None or _level(levels, user) >= int(levels.get("invite", 0))


def _levels_that_bind(room: Json, user: str) -> Json | None:
    events = (event for part in ("state", "timeline") for event in room.get(part, {}).get("events", []))
    state = {event.get("type"): event for event in events if event.get("state_key") == ""}
    creation, levels = state.get("m.room.create", {}), state.get("m.room.power_levels", {}).get("content", {})
    creators = (creation.get("sender"), *creation.get("content", {}).get("additional_creators", []))
    if user in creators and user not in levels.get("users", {}):  # Since room version 12 they are above all levels.
        return None
    return dict(levels)


def has_level_to_send(levels: Json, user: str, kind: str) -> bool:
    """Return whether the user's level is enough. `levels` is the content of `m.room.power_levels`."""
    needed = levels.get("events", {}).get(kind, levels.get("events_default", 0))
    return _level(levels, user) >= int(needed)


def _level(levels: Json, user: str) -> int:
    return int(levels.get("users", {}).get(user, levels.get("users_default", 0)))
