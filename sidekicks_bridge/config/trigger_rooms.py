"""Gives each trigger its platform and its room."""

import re
from collections.abc import Mapping

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.platforms import Platform
from sidekicks_bridge.config.problems import ConfigProblem
from sidekicks_bridge.config.schedule_rooms import digest_of, find_room
from sidekicks_bridge.config.triggers import ResolvedTrigger, TriggerSettings
from sidekicks_bridge.config.user_checks import is_valid_user

_APP_ID = re.compile(r"B[A-Z0-9]+")
"""An app that posts through one of Slack's incoming webhooks has no user's id."""


def resolve_triggers(
    triggers: list[TriggerSettings], bridge: ConfigDocument, platforms: Mapping[str, Platform]
) -> tuple[tuple[ResolvedTrigger, ...], list[ConfigProblem]]:
    """Return the triggers with their rooms, and the problems found."""
    resolved: list[ResolvedTrigger] = []
    problems: list[ConfigProblem] = []
    first: dict[str, int] = {}
    for index, trigger in enumerate(triggers):
        key = ("triggers", index)
        found = find_room(key, trigger.room, trigger.owner, bridge, platforms, problems)
        if found is None:
            continue
        platform, room = found
        digest = digest_of(room, trigger.sender, trigger.webhook, trigger.match, trigger.agent)
        resolved.append(ResolvedTrigger(digest, platform, room, trigger))
        sender = trigger.sender
        if sender and not (is_valid_user(sender, platforms[platform]) or _APP_ID.fullmatch(sender)):
            text = f"is not an account's id on {platform}, where the room is. Write the id, not the name"
            problems.append(bridge.problem((*key, "from"), text))
        if trigger.webhook and not bridge.data.get("status"):
            text = 'has no server to receive it. Add `status: {listen: "127.0.0.1:8710"}`'
            problems.append(bridge.problem((*key, "webhook"), text))
        first_index = first.setdefault(trigger.webhook or digest, index)
        if first_index != index:
            fix = "Give each webhook its own name" if trigger.webhook else "Keep one"
            problems.append(bridge.problem(key, f"repeats triggers[{first_index}]. {fix}"))
    return tuple(resolved), problems
