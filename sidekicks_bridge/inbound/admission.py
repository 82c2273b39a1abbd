"""Makes turns of a message to agents, or says why not."""

import time

from sidekicks_bridge import metrics
from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.chat.markdown import listed
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.inbound.commands.context import EventSource
from sidekicks_bridge.language import Phrase, duration
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.routing.limits import WAITING_IN_ALL, WAITING_IN_THREAD, MessageRateCounter
from sidekicks_bridge.routing.route import AgentRequest
from sidekicks_bridge.store.turns import TurnRow, TurnState
from sidekicks_bridge.turns.queue import TurnQueue

_FLOOD = 3
"""Past this many times the limit, a person is no longer even told: refusals would use up everyone's rate budget."""


class TurnAdmission:
    def __init__(self, services: Services, turns: TurnQueue) -> None:
        self._services = services
        self._store = services.store
        self._say = services.say
        self._turns = turns
        self._pace = MessageRateCounter()

    def take(self, ask: AgentRequest, message: Message, heard: EventSource) -> str | None:
        """Gives what to answer. A turn that is refused is stored as failed, so that `!retry` can run it."""
        thread, sent_at = heard.thread, heard.at
        if (recent := self._count(heard)) is None:
            return None
        refusal = self._refusal(thread, sent_at, recent) if ask.agents else None
        self._add(ask, message, heard, "failed" if refusal else "queued")
        closed = [f"@{agent}" for agent in ask.uninvited if agent in heard.access.closed]
        absent = [f"@{agent}" for agent in ask.uninvited if agent not in heard.access.closed]
        lines = (
            refusal,
            closed and self._say(Phrase.NOT_YOUR_AGENT, agents=listed(closed)),
            absent and self._say(Phrase.NOT_INVITED, agents=listed(absent)),
            not (ask.agents or ask.uninvited) and self._say(Phrase.NO_AGENTS),
        )
        return "\n\n".join(line for line in lines if isinstance(line, str))

    def set_aside(self, ask: AgentRequest, message: Message, heard: EventSource) -> None:
        """For one that may have run. Not stored as failed, so that `!retry` takes the thread's last, not its first."""
        self._add(ask, message, heard, "cancelled")

    def _add(self, ask: AgentRequest, message: Message, heard: EventSource, state: TurnState) -> None:
        thread, sender = heard.thread, message.sender
        entry = self._store.transcript.add_message(thread, message, allowed=True)
        for agent in ask.agents:
            row = TurnRow(thread, agent, sender, message.sender_name, entry, ask.prompt, heard.direct, at=heard.at)
            row.state = state
            if state == "queued":
                self._services.audit(sender, "asked", thread, agent)
                self._turns.add(row, may_steer=not message.files)
            else:
                self._store.turns.add(row)
                metrics.TURNS.labels(thread.platform, agent, state).inc()
        if ask.agents:
            self._store.threads.set_partner(thread, ask.agents[0], sender)

    def refusal_of(self, command: ChatCommand, heard: EventSource) -> str | None:
        """Why a command is not carried out: empty in a flood. Answering and stopping pass every limit."""
        if command.verb in (Verb.APPROVE, Verb.DENY, Verb.ANSWER, Verb.STOP):
            return None
        if (recent := self._count(heard)) is None:
            return ""
        return self._refusal(heard.thread, heard.at, recent) if command.verb is Verb.RETRY else None

    def _count(self, heard: EventSource) -> int | None:
        """The sender's messages in the last minute, with this one. None in a flood."""
        recent = self._pace.count(heard.sender, heard.at)
        return None if recent > _FLOOD * self._services.config.bridge.mentions_per_minute else recent

    def _refusal(self, thread: Thread, sent_at: float, recent: int) -> str | None:
        if time.time() - sent_at > self._services.config.bridge.catch_up:
            return self._say(Phrase.TOO_OLD, time=duration(self._services.config.bridge.catch_up))
        if recent > self._services.config.bridge.mentions_per_minute:
            return self._say(Phrase.TOO_FAST, limit=self._services.config.bridge.mentions_per_minute)
        if sum(turn.row.state == "queued" for turn in self._turns.open_in(thread)) >= WAITING_IN_THREAD:
            return self._say(Phrase.THREAD_FULL, limit=WAITING_IN_THREAD)
        if self._store.turns.queued() >= WAITING_IN_ALL:
            return self._say(Phrase.BRIDGE_FULL, limit=WAITING_IN_ALL)
        return None
