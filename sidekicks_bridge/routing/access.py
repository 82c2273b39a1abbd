"""Who may use the bridge."""

from collections.abc import Set
from enum import IntEnum

from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.config.platforms import PlatformSettings


class Role(IntEnum):
    STRANGER = 0
    USER = 1
    ADMIN = 2


def role_of(user: UserId, groups: Set[str], settings: PlatformSettings) -> Role:
    """By id or group, never by name. Empty lists mean nobody."""
    if user in settings.admins:
        return Role.ADMIN
    return Role.STRANGER if {user, *groups}.isdisjoint(settings.users) else Role.USER
