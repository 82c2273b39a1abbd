"""Who may use the bridge."""

from collections.abc import Sequence, Set
from enum import IntEnum
from typing import Literal

from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.platforms import PlatformSettings
from sidekicks_bridge.language import Phrase

Needs = Literal["anyone", "admin", "any admin"]
"""Whose answer a request needs: that of any approver, of an approver who is an admin, or of any admin at all."""


class Role(IntEnum):
    """What a person is to the bridge. A higher role may do all that a lower one may."""

    STRANGER = 0
    USER = 1
    ADMIN = 2


def role_of(user: UserId, groups: Set[str], settings: PlatformSettings) -> Role:
    """Return a person's role, going by id or group and never by name. An empty list admits nobody."""
    if user in settings.admins:
        return Role.ADMIN
    return Role.STRANGER if {user, *groups}.isdisjoint(settings.users) else Role.USER


def may_use(user: UserId, groups: Set[str], role: Role, agent: AgentSettings) -> bool:
    """Return whether a person may use an agent, whose own `users` narrows the platform's."""
    is_listed = agent.users is None or not {user, *groups}.isdisjoint(agent.users)
    return role is Role.ADMIN or (role is Role.USER and is_listed)


def refusal_to_answer(
    user: UserId, role: Role, askers: Sequence[UserId], agent: AgentSettings, needs: Needs = "anyone"
) -> Phrase | None:
    """Return the reason if this person may not answer an agent's request. By default the requester or an admin may.

    `askers` is the requester and then, for a turn that was retried, the author of its prompt.
    """
    if role is Role.STRANGER:
        return Phrase.NOT_A_USER
    if agent.four_eyes and user in askers:
        return Phrase.FOUR_EYES
    if needs != "anyone" and role is not Role.ADMIN:
        return Phrase.ADMINS_ONLY
    if agent.approvers is not None and needs != "any admin":
        return None if user in agent.approvers else Phrase.NOT_APPROVER
    if role is Role.ADMIN or user == askers[0]:
        return None
    return Phrase.ADMINS_ONLY if agent.four_eyes else Phrase.NOT_YOURS
