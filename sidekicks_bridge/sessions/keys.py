"""Names a session."""

from dataclasses import dataclass

from sidekicks_bridge.chat.events import Thread


@dataclass(frozen=True, slots=True)
class SessionKey:
    """A thread has one session with each agent. The session's turns run one at a time."""

    thread: Thread
    agent: str
