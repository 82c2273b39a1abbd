"""Checks that people who are named outside a platform's section are users of a configured platform."""

from collections.abc import Iterator, Mapping
from functools import cache

from pydantic import TypeAdapter, ValidationError

from sidekicks_bridge.config.budget import EACH
from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.platforms import Platform
from sidekicks_bridge.config.problems import ConfigProblem


def is_valid_user(name: str, platform: Platform, *, like: str = "admins") -> bool:
    """Return whether a name is valid in the platform's list `like`: `admins` takes ids, `users` also groups."""
    try:
        _list_validator(platform, like).validate_python([name])
    except ValidationError:
        return False
    return True


@cache
def _list_validator(platform: Platform, field: str) -> TypeAdapter[object]:
    return TypeAdapter(platform.settings.model_fields[field].rebuild_annotation())


def unknown_users(bridge: ConfigDocument, platforms: Mapping[str, Platform]) -> Iterator[ConfigProblem]:
    """Yield a problem for each user, approver or budgeted person whose id fits no configured platform."""
    if not platforms:
        return
    budgeted = {key: name for key, name in bridge.texts("budgets", ..., "person").items() if name != EACH}
    for names, like, what in (
        (bridge.texts("agents", ..., "users", ...), "users", "a user's id or a group"),
        (bridge.texts("agents", ..., "approvers", ...) | budgeted, "admins", "one user's id"),
    ):
        for key, name in names.items():
            if not any(is_valid_user(name, platform, like=like) for platform in platforms.values()):
                yield bridge.problem(key, f"is not {what} on {' or '.join(platforms)}. Write it as in {like} there")
