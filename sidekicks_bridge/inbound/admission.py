"""Makes turns of a message to agents, within the limits, and follows later edits of that message."""

import time
from collections.abc import Sequence

from sidekicks_bridge import metrics
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import Deletion, Edit, Message
from sidekicks_bridge.chat.markdown import listed, plain
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Phrase, Translator, duration
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.commands import URGENT_VERBS, ChatCommand, Verb
from sidekicks_bridge.routing.limits import WAITING_IN_ALL, WAITING_IN_THREAD, MessageRateCounter
from sidekicks_bridge.routing.mentions import parse_mentions
from sidekicks_bridge.routing.route import AgentRequest
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry
from sidekicks_bridge.store.turns import TurnRow, TurnState
from sidekicks_bridge.timing import steady_time
from sidekicks_bridge.turns.events import TurnOutcome
from sidekicks_bridge.turns.queue import TurnQueue

_FLOOD_FACTOR = 3
"""Past this many times the limit, a person is no longer even told: refusals would use up everyone's rate budget."""


class TurnAdmission:
    """Accepts or refuses requests and commands, and tells the thread why it refuses."""

    def __init__(
        self, config: LiveConfig, store: Store, turns: TurnQueue, relay: Relay, audit: AuditRecorder, say: Translator
    ) -> None:
        self._config = config
        self._store = store
        self._turns = turns
        self._relay = relay
        self._audit = audit
        self._say = say
        self._rate = MessageRateCounter()

    def admit_request(
        self, request: AgentRequest, message: Message, source: SenderContext, edited: TranscriptEntry | None = None
    ) -> bool:
        """Queue a turn for each agent, and return whether it did. A refused turn is stored as failed, for `!retry`.

        `edited` is the message's entry, if an edit has made it a request.
        """
        recent = self._count_message(source)
        if recent is None:
            return False
        # An `Edit` does not say when it was made, but it cannot be older than its message.
        age = time.time() - edited.at if edited else steady_time() - source.sent
        refusal = self._refusal(source, recent, age) if request.agents else None
        self._add_turns(request, message, source, "failed" if refusal else "queued", edited)
        lines = [refusal] if refusal else []
        if closed := [f"@{agent}" for agent in request.uninvited if agent in source.access.closed]:
            lines.append(self._say(Phrase.NOT_YOUR_AGENT, agents=listed(closed)))
        if absent := [f"@{agent}" for agent in request.uninvited if agent not in source.access.closed]:
            lines.append(self._say(Phrase.NOT_INVITED, agents=listed(absent)))
        if not (request.agents or request.uninvited):
            lines.append(self._say(Phrase.NO_AGENTS))
        if lines:
            self._relay.say(source.thread, "\n\n".join(lines))
        return bool(request.agents) and not refusal

    def suggest(self, agents: Sequence[str], source: SenderContext) -> None:
        """Ask whether the sender meant the first of these agents that they can reach."""
        meant = next((agent for agent in agents if agent in source.access.agents), None)
        if meant is None or steady_time() - source.sent > self._config.current.bridge.catch_up:
            return
        if self._count_message(source) is not None:
            self._relay.say(source.thread, self._say(Phrase.DID_YOU_MEAN, agent=plain(f"@{meant}")))

    def admit_command(self, command: ChatCommand, source: SenderContext) -> bool:
        """Return whether the command may be carried out. Answering and stopping pass every limit."""
        if command.verb in URGENT_VERBS:
            return True
        recent = self._count_message(source)
        if recent is None:
            return False
        if command.verb is Verb.RETRY and (refusal := self._refusal(source, recent, steady_time() - source.sent)):
            self._relay.say(source.thread, refusal)
            return False
        return True

    def set_aside(
        self, request: AgentRequest, message: Message, source: SenderContext, edited: TranscriptEntry | None
    ) -> None:
        """Store a request that may have run already. Not as failed, so that `!retry` takes the thread's last one."""
        self._add_turns(request, message, source, "cancelled", edited)

    def revise(self, event: Edit | Deletion) -> None:
        """Follow a change to a message. A waiting turn runs as edited, and not at all if its message is deleted."""
        before = self._store.transcript.find(event.room, event.id)
        entry = self._store.transcript.change(event)
        if before is None or entry is None:
            return
        is_new_text = isinstance(event, Edit) and event.text != before.text
        if is_new_text and before.thread and self._store.threads.state(before.thread).agent:
            self._store.transcript.mark_edit(before.thread, entry)
        mentions = parse_mentions(event.text, self._config.current.agents) if isinstance(event, Edit) else None
        self._store.turns.set_prompt(entry, mentions.prompt if mentions else None)
        for turn in self._turns:
            if turn.row.entry != entry or not turn.is_before_agent:
                continue
            if mentions is None:
                self._turns.stop(turn, TurnOutcome("cancelled", self._say(Phrase.WITHDRAWN), quiet=True))
            elif mentions.agents and turn.row.agent not in mentions.agents:
                self._turns.stop(turn, TurnOutcome("cancelled", self._say(Phrase.READDRESSED), quiet=True))
            else:
                turn.row.prompt = mentions.prompt

    def _add_turns(
        self,
        request: AgentRequest,
        message: Message,
        source: SenderContext,
        state: TurnState,
        edited: TranscriptEntry | None,
    ) -> None:
        thread, sender = source.thread, source.sender
        if edited:
            entry = edited.id
            self._store.transcript.make_request(entry, message, unaddressed=not request.agents)
        else:
            entry = self._store.transcript.add_message(thread, message, allowed=True, unaddressed=not request.agents)
        for agent in request.agents:
            row = TurnRow(thread, agent, sender, source.sender_name, entry, request.prompt, source.direct, at=source.at)
            row.state = state
            if state == "queued":
                self._audit.record(sender, "asked", thread, agent)
                self._turns.add(row, may_steer=not message.files)
            else:
                self._store.turns.add(row)
                metrics.TURNS.labels(thread.platform, agent, state).inc()
        if request.agents:
            self._store.threads.set_partner(thread, request.agents[0], sender)

    def _count_message(self, source: SenderContext) -> int | None:
        """Return how many messages the sender has sent in the last minute, or None if that is a flood."""
        recent = self._rate.count(source.sender, source.sent)
        return None if recent > _FLOOD_FACTOR * self._config.current.bridge.mentions_per_minute else recent

    def _refusal(self, source: SenderContext, recent: int, age: float) -> str | None:
        settings = self._config.current.bridge
        if age > settings.catch_up:
            return self._say(Phrase.TOO_OLD, time=duration(settings.catch_up))
        if recent > settings.mentions_per_minute:
            return self._say(Phrase.TOO_FAST, limit=settings.mentions_per_minute)
        if sum(turn.is_before_agent for turn in self._turns.open_in(source.thread)) >= WAITING_IN_THREAD:
            return self._say(Phrase.THREAD_FULL, limit=WAITING_IN_THREAD)
        if self._store.turns.queued() >= WAITING_IN_ALL:
            return self._say(Phrase.BRIDGE_FULL, limit=WAITING_IN_ALL)
        return None
