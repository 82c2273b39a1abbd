"""Names a session, and the folders that belong to a thread."""

from dataclasses import dataclass
from hashlib import sha256

from sidekicks_bridge.chat.events import Thread


@dataclass(frozen=True, slots=True)
class SessionKey:
    """A thread has one session with each agent. The session's turns run one at a time."""

    thread: Thread
    agent: str

    @property
    def folder_name(self) -> str:
        """The name of the folder that holds the session's inbox and outbox."""
        return _folder_name(self.thread, self.agent)


def worktree_name(thread: Thread) -> str:
    """Return the name of the worktree that all of the thread's agents share."""
    return _folder_name(thread, "")


def _folder_name(thread: Thread, agent: str) -> str:
    return sha256(f"{thread.platform} {thread.room} {thread.root} {agent}".encode()).hexdigest()[:12]
