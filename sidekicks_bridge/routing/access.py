"""Who may use the bridge."""

from collections.abc import Sequence, Set
from enum import IntEnum
from typing import Literal

from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.config.platforms import PlatformSettings
from sidekicks_bridge.language import Phrase

Needs = Literal["anyone", "admin", "any admin"]
"""Among those who may answer: anyone, or an admin. Or any admin, even one who is not among `approvers`."""


class Role(IntEnum):
    STRANGER = 0
    USER = 1
    ADMIN = 2


def role_of(user: UserId, groups: Set[str], settings: PlatformSettings) -> Role:
    """By id or group, never by name. Empty lists mean nobody."""
    if user in settings.admins:
        return Role.ADMIN
    return Role.STRANGER if {user, *groups}.isdisjoint(settings.users) else Role.USER


def may_use(user: UserId, groups: Set[str], role: Role, agent: AgentSettings) -> bool:
    """An agent's own `users` narrows the platform's."""
    return role is Role.ADMIN or (
        role is Role.USER and (agent.users is None or not {user, *groups}.isdisjoint(agent.users))
    )


def refusal_to_answer(
    user: UserId, role: Role, askers: Sequence[UserId], agent: AgentSettings, needs: Needs = "anyone"
) -> Phrase | None:
    """Why this person may not answer an agent's request. By default the requester or an admin may.

    `askers` is the requester, then whoever wrote what they had run again.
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
