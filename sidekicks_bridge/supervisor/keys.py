"""Names an agent's process, and the folders that belong to a thread."""

from dataclasses import dataclass
from hashlib import sha256

from sidekicks_bridge.chat.events import Thread


@dataclass(frozen=True, slots=True, order=True)
class ProcessKey:
    """Turns with the same key share one process."""

    agent: str
    room: str = ""
    """The room whose HOME it has. Empty for a process with the operator's HOME, which serves all rooms."""
    reach: str = ""
    """Stands for what it may read and write. If that changes, the room gets a new process."""


def worktree_name(thread: Thread) -> str:
    """Return the name of the worktree that all of the thread's agents share."""
    return files_name(thread, "")


def files_name(thread: Thread, agent: str) -> str:
    """Return the name of the folder that holds the inbox and outbox of this agent in this thread."""
    return sha256(f"{thread.platform} {thread.room} {thread.root} {agent}".encode()).hexdigest()[:12]
