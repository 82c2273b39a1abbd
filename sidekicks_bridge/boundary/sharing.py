"""Decides whether a room works in the operator's workspace, or in a checkout of its own. Pure."""

from dataclasses import dataclass
from enum import Enum, auto
from hashlib import sha256
from pathlib import Path

from sidekicks_bridge.config.resolved import AgentConfig


class WorkspaceAccess(Enum):
    """How a room uses the operator's workspace."""

    SHARED = auto()
    """It works there."""
    OWN_CHECKOUT = auto()
    """It only reads there, and works in a checkout or folder of its own."""
    WORKTREE = auto()
    """It only reads there, and each of its threads has a worktree."""


@dataclass(frozen=True, slots=True)
class RoomProfile:
    """What decides how a room is kept apart from others."""

    name: str
    """As `room_name` gives it."""
    channel: str
    """The one through which it reaches the agent."""
    is_direct: bool = False
    is_public: bool = False
    other_channels: frozenset[str] = frozenset()
    """Those to which any other room is bound, on any platform."""


def room_name(platform: str, room: str) -> str:
    """Return the name of a room's folder."""
    return sha256(f"{platform} {room}".encode()).hexdigest()[:12]


def may_share(room: RoomProfile, *, has_neighbours: bool) -> bool:
    """Return whether the room may leave its work where other rooms, if there are any, can read it."""
    return not room.is_direct and (room.is_public or not has_neighbours)


def workspace_access(agent: AgentConfig, *, may_share: bool, in_worktree: bool = False) -> WorkspaceAccess:
    if in_worktree or agent.settings.isolation == "worktree":
        return WorkspaceAccess.WORKTREE
    return WorkspaceAccess.SHARED if may_share else WorkspaceAccess.OWN_CHECKOUT


def overlap(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)
