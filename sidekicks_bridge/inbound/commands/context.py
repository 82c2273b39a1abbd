"""What a command has to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.rooms.connection import PlatformConnection, UserAccess
from sidekicks_bridge.routing.commands import ChatCommand
from sidekicks_bridge.turns.queue import TurnQueue


@dataclass(frozen=True, slots=True)
class EventSource:
    """A message, click or reaction from one of `users`, and where it stands."""

    sender: UserId
    sender_name: str
    at: float
    """When it was sent, on the bridge's clock."""
    thread: Thread
    access: UserAccess
    channel: str | None = None
    direct: bool = False
    outside_threads: bool = False
    card: MessageId | None = None
    """The message of the bridge's own, not an agent's, that it replies or reacts to."""


@dataclass(frozen=True, slots=True)
class CommandContext:
    command: ChatCommand
    heard: EventSource
    chat: PlatformConnection
    turns: TurnQueue
    services: Services
    tasks: TaskGroup

    def target(self) -> Thread:
        """A command typed outside a thread applies to the sender's only open turn."""
        heard = self.heard
        if not (heard.outside_threads or heard.thread.root is None) or self.turns.open_in(heard.thread):
            return heard.thread
        place = (heard.sender, heard.thread.room)
        threads = {turn.row.thread for turn in self.turns if (turn.row.requester, turn.row.thread.room) == place}
        if len(threads) > 1:
            raise UserFacingError(Phrase.WHICH_THREAD)
        return threads.pop() if threads else heard.thread

    def agent(self) -> str:
        """The one named before the command, else the thread's, else the only one."""
        mine = list(self.heard.access.agents)
        named = (*self.command.agents, self.services.store.threads.state(self.target()).agent, *mine[: len(mine) == 1])
        agent = next(filter(None, named), None)
        if agent is None:
            raise UserFacingError(
                Phrase.WHICH_AGENT, example=code(f"@{next(iter(mine), 'agent')} !{self.command.verb}")
            )
        if agent not in mine:
            raise UserFacingError(Phrase.NOT_YOUR_AGENT, agents=code(f"@{agent}"))
        return agent

    def audit(self, action: str, agent: str = "", detail: str = "") -> None:
        self.services.audit(self.heard.sender, action, self.heard.thread, agent, detail)

    def later(self, work: Callable[[], Awaitable[str]]) -> None:
        """For an answer that takes a while, and must not hold up the next event."""

        async def answer() -> None:
            try:
                text = await work()
            except UserFacingError as refusal:
                text = refusal.translated(self.services.say)
            self.chat.relay.say(self.heard.thread, text)

        self.tasks.start_soon(answer)
