"""Gives each schedule its platform and its room."""

import hashlib
import json
from collections.abc import Mapping

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.platforms import Platform
from sidekicks_bridge.config.problems import ConfigProblem, Key, nearest
from sidekicks_bridge.config.resolved import ResolvedSchedule
from sidekicks_bridge.config.schedule import ScheduleSettings
from sidekicks_bridge.config.user_checks import is_valid_user

_PlatformRoom = tuple[str, str]
"""A platform, and a room as it is listed there."""


def resolve_schedules(
    schedules: list[ScheduleSettings], bridge: ConfigDocument, platforms: Mapping[str, Platform]
) -> tuple[tuple[ResolvedSchedule, ...], list[ConfigProblem]]:
    """Return the schedules with their rooms, and the problems found.

    A schedule must lead to one room, have an owner on that room's platform, and differ from the others.
    """
    resolved: list[ResolvedSchedule] = []
    problems: list[ConfigProblem] = []
    first: dict[str, int] = {}
    for index, schedule in enumerate(schedules):
        key = ("schedules", index)
        found = find_room(key, schedule.room, schedule.owner, bridge, platforms, problems)
        if found is None:
            continue
        scheduled = _resolved(schedule, *found)
        resolved.append(scheduled)
        first_index = first.setdefault(scheduled.key, index)
        if first_index != index:
            problems.append(bridge.problem(key, f"repeats schedules[{first_index}]. Keep one"))
    return tuple(resolved), problems


def find_room(
    key: Key,
    name: str,
    owner: str,
    bridge: ConfigDocument,
    platforms: Mapping[str, Platform],
    problems: list[ConfigProblem],
) -> _PlatformRoom | None:
    """Return the one room that the entry at `key` names. Add to `problems` what is wrong with its room or its owner."""
    channels = _channels_by_room(bridge, platforms)
    found = _rooms_named(name, channels)
    if len(found) != 1:
        problems.append(bridge.problem((*key, "room"), _room_problem(name, found, channels)))
        return None
    platform, _ = found[0]
    if not is_valid_user(owner, platforms[platform]):
        text = f"is not a user's id on {platform}, where the room is. Write it as in admins there"
        problems.append(bridge.problem((*key, "owner"), text))
    return found[0]


def digest_of(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def _channels_by_room(bridge: ConfigDocument, platforms: Mapping[str, Platform]) -> dict[_PlatformRoom, str]:
    return {
        (platform, room): str(key[2])
        for platform in platforms
        for key, room in (bridge.texts(platform, "rooms", ...) | bridge.texts(platform, "rooms", ..., ...)).items()
    }


def _rooms_named(name: str, channels: Mapping[_PlatformRoom, str]) -> list[_PlatformRoom]:
    """Return the rooms of that name or, if there is none, the rooms of the channel of that name."""
    rooms = [(platform, room) for platform, room in channels if room == name]
    return rooms or [where for where, channel in channels.items() if channel == name]


def _room_problem(name: str, found: list[_PlatformRoom], channels: Mapping[_PlatformRoom, str]) -> str:
    if found:
        return f"{name} has {len(found)} rooms. Name one: {', '.join(room for _, room in found)}"
    meant = nearest(name, {*channels.values(), *(room for _, room in channels)})
    fix = f"Did you mean {meant}?" if meant else "List it under rooms first"
    return f"{name} is neither a listed room nor a channel that has one. {fix}"


def _resolved(schedule: ScheduleSettings, platform: str, room: str) -> ResolvedSchedule:
    return ResolvedSchedule(
        key=digest_of(schedule.cron, schedule.time_zone, room, schedule.agent, schedule.prompt),
        platform=platform,
        room=room,
        agent=schedule.agent,
        prompt=schedule.prompt,
        owner=schedule.owner,
        cron=schedule.cron,
        time_zone=schedule.time_zone,
    )
