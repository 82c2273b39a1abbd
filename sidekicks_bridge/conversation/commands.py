"""Carries out the `!` commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.conversation.approvals import Answer
from sidekicks_bridge.conversation.queue import TurnQueue
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.conversation.turn import Ending
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Command, Verb
from sidekicks_bridge.store.turns import TurnRow

_STATES = {None: Say.STATE_STOPPED, False: Say.STATE_IDLE, True: Say.STATE_BUSY}


@dataclass(frozen=True, slots=True)
class Heard:
    """A message or a click from one of `users`, and where it stands."""

    sender: UserId
    sender_name: str
    at: float
    thread: Thread
    role: Role
    invited: Sequence[str] = ()
    outside_threads: bool = False
    card: MessageId | None = None
    """The message of the bridge's own, not an agent's, that it replies to."""


class Commands:
    def __init__(self, services: Services, turns: TurnQueue) -> None:
        self._services = services
        self._say = services.say
        self._turns = turns

    def run(self, command: Command, heard: Heard) -> str | None:
        """Gives or raises what to answer. None when the effect shows by itself."""
        match command.verb:
            case Verb.HELP:
                return self._say(Say.HELP, agent=next(iter(heard.invited), "agent"))
            case Verb.AGENTS:
                return self._agents(heard)
            case Verb.NEW:
                return self._new(heard)
            case Verb.STOP:
                self._stop(command, heard)
            case Verb.RETRY:
                self._retry(command, heard)
            case Verb.APPROVE | Verb.DENY:
                answer = Answer(command, heard.sender, heard.sender_name, heard.role, heard.at, heard.card)
                self._turns.approvals.answer(self._target(heard), answer)
        return None

    def _target(self, heard: Heard) -> Thread:
        """A command typed outside a thread applies to the sender's only open turn."""
        if not (heard.outside_threads or heard.thread.root is None) or self._turns.open_in(heard.thread):
            return heard.thread
        sender, room = heard.sender, heard.thread.room
        threads = {
            turn.row.thread for turn in self._turns if (turn.row.requester, turn.row.thread.room) == (sender, room)
        }
        if len(threads) > 1:
            raise Explained(Say.WHICH_THREAD)
        return threads.pop() if threads else heard.thread

    def _agents(self, heard: Heard) -> str:
        if not heard.invited:
            raise Explained(Say.NO_AGENTS)
        lines = [self._say(Say.AGENTS), ""]
        for agent in (self._services.config.agents[name] for name in heard.invited):
            about = ": ".join(filter(None, (f"{agent.icon} {agent.title}", agent.description)))
            state = self._say(_STATES[self._services.supervisor.busy(agent.name)])
            lines.append(f"- `@{agent.name}` {plain(about)} ({state})")
        return "\n".join(lines)

    def _stop(self, command: Command, heard: Heard) -> None:
        turns = self._turns.open_in(self._target(heard))
        if command.token:
            turns = [turn for turn in turns if str(turn.row.id) == command.token]
        if command.agents:
            turns = [turn for turn in turns if turn.row.agent in command.agents]
        if not turns:
            raise Explained(Say.NOTHING_RUNNING)
        for turn in turns:
            turn.stop(Ending("cancelled", self._say(Say.STOPPED, who=plain(heard.sender_name)), quiet=True))

    def _idle_thread(self, heard: Heard) -> Thread:
        if heard.outside_threads:
            raise Explained(Say.IN_A_THREAD)
        if self._turns.open_in(heard.thread):
            raise Explained(Say.STILL_RUNNING)
        return heard.thread

    def _new(self, heard: Heard) -> str:
        store = self._services.store
        for agent, session in store.threads.start_afresh(self._idle_thread(heard), store.transcript.end()):
            self._services.supervisor.close_session(agent, session)
        return self._say(Say.NEW_SESSION)

    def _retry(self, command: Command, heard: Heard) -> None:
        """Whoever asks for it again becomes its requester."""
        store, sender = self._services.store, heard.sender
        last = store.turns.last(self._idle_thread(heard), command.agents or heard.invited)
        if last is None:
            raise Explained(Say.NOTHING_TO_RETRY)
        store.threads.set_partner(last.thread, last.agent, sender)
        self._turns.add(TurnRow(last.thread, last.agent, sender, heard.sender_name, last.entry, last.prompt))
