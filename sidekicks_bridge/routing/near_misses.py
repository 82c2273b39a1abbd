"""Tells a misspelt agent's name from any other name."""

import re
from collections.abc import Iterable
from os.path import commonprefix

_SHORTEST = 4
"""A shorter name is one letter away from too many words, so only two swapped letters count for it."""
_EVERYONE = ("all", "channel", "everyone", "here", "room", "team")
_NAME_PART = re.compile(r"[^\W_]+")


def near_misses(name: str, agents: Iterable[str]) -> list[str]:
    """Return the agents whose names are one slip away: a letter added, missing or wrong, or two letters swapped.

    The plural of an agent's name, such as `@reviewers`, is a group of people.
    """
    if name in _EVERYONE:
        return []
    return [agent for agent in agents if name not in (agent, f"{agent}s") and _is_one_slip_away(name, agent)]


def is_name_of(name: str, people: Iterable[str]) -> bool:
    """Return whether the name is one of these ids or display names, or a word of one."""
    wanted = "".join(_NAME_PART.findall(name))
    for person in people:
        parts = _NAME_PART.findall(person.lower().partition(":")[0])
        if wanted in (*parts, "".join(parts)):
            return True
    return False


def _is_one_slip_away(typed: str, agent: str) -> bool:
    same = len(commonprefix([typed, agent]))  # noqa: RUF071
    wrong, right = typed[same:], agent[same:]
    is_swapped = wrong[:2] == right[1::-1] and wrong[2:] == right[2:]
    is_one_letter_off = wrong[1:] in (right, right[1:]) or wrong == right[1:]
    return is_swapped or (is_one_letter_off and len(agent) >= _SHORTEST)
