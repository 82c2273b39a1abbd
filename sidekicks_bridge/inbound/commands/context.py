"""What a command's handler is given: the command, who typed it, and the thread and agent that it is meant for."""

from collections.abc import Callable
from dataclasses import dataclass

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.routing.commands import ChatCommand
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.turns.queue import TurnQueue


@dataclass(frozen=True, slots=True)
class CommandContext:
    """One use of a command."""

    command: ChatCommand
    source: SenderContext
    _turns: TurnQueue
    _threads: ThreadStore
    _audit: AuditRecorder

    def target_thread(self) -> Thread:
        """Return the thread that is meant. A command typed outside a thread applies to the sender's only open turn."""
        source = self.source
        is_in_thread = source.thread.root is not None and not source.outside_threads
        if is_in_thread or self._turns.open_in(source.thread):
            return source.thread
        rows = (turn.row for turn in self._turns)
        threads = {
            row.thread for row in rows if row.requester == source.sender and row.thread.room == source.thread.room
        }
        if len(threads) > 1:
            raise UserFacingError(Phrase.WHICH_THREAD)
        return threads.pop() if threads else source.thread

    def target_agent(self) -> str:
        """Return the agent named before the command, else the thread's, else the only one."""
        reachable = list(self.source.access.agents)
        agent = next(iter(self.command.agents), None) or self._threads.state(self.target_thread()).agent
        if agent is None and len(reachable) == 1:
            agent = reachable[0]
        if agent is None:
            example = f"@{next(iter(reachable), 'agent')} !{self.command.verb}"
            raise UserFacingError(Phrase.WHICH_AGENT, example=code(example))
        if agent not in reachable:
            raise UserFacingError(Phrase.NOT_YOUR_AGENT, agents=code(f"@{agent}"))
        return agent

    def audit(self, action: str, agent: str = "", detail: str = "") -> None:
        self._audit.record(self.source.sender, action, self.source.thread, agent, detail)


CommandHandler = Callable[[CommandContext], str | None]
"""Returns what to answer, or None if the effect shows by itself. Raises `UserFacingError` to refuse."""
