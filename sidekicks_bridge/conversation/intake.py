"""Makes turns of a message to agents, or says why not."""

import time

from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.conversation.commands import Heard
from sidekicks_bridge.conversation.queue import TurnQueue
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Say, duration
from sidekicks_bridge.routing.limits import WAITING_IN_ALL, WAITING_IN_THREAD, Pace
from sidekicks_bridge.routing.route import Ask
from sidekicks_bridge.store.turns import TurnRow

_FLOOD = 3
"""Past this many times the limit, a person is no longer even told: refusals would use up everyone's rate budget."""


class Intake:
    def __init__(self, services: Services, turns: TurnQueue) -> None:
        self._settings = services.config.bridge
        self._store = services.store
        self._say = services.say
        self._turns = turns
        self._pace = Pace()

    def take(self, ask: Ask, message: Message, heard: Heard) -> str | None:
        """Gives what to answer. A turn that is refused is stored as cancelled, so that `!retry` can run it."""
        thread, sent_at = heard.thread, heard.at - message.age
        recent = self._pace.count(message.sender, sent_at)
        if recent > _FLOOD * self._settings.mentions_per_minute:
            return None
        entry = self._store.transcript.add_message(thread, message, allowed=True)
        refusal = self._refusal(thread, sent_at, recent) if ask.agents else None
        for agent in ask.agents:
            row = TurnRow(thread, agent, message.sender, message.sender_name, entry, ask.prompt)
            if refusal:
                row.state = "cancelled"
                self._store.turns.add(row)
            else:
                self._turns.add(row)
        if ask.agents:
            self._store.threads.set_partner(thread, ask.agents[0], message.sender)
        if ask.uninvited:
            uninvited = self._say(Say.NOT_INVITED, agents=", ".join(code(f"@{agent}") for agent in ask.uninvited))
            return f"{refusal}\n\n{uninvited}" if refusal else uninvited
        return refusal if ask.agents else self._say(Say.NO_AGENTS)

    def _refusal(self, thread: Thread, sent_at: float, recent: int) -> str | None:
        if time.time() - sent_at > self._settings.catch_up:
            return self._say(Say.TOO_OLD, time=duration(self._settings.catch_up))
        if recent > self._settings.mentions_per_minute:
            return self._say(Say.TOO_FAST, limit=self._settings.mentions_per_minute)
        if sum(turn.row.state == "queued" for turn in self._turns.open_in(thread)) >= WAITING_IN_THREAD:
            return self._say(Say.THREAD_FULL, limit=WAITING_IN_THREAD)
        if self._store.turns.queued() >= WAITING_IN_ALL:
            return self._say(Say.BRIDGE_FULL, limit=WAITING_IN_ALL)
        return None
