"""Finds the agents that a reply hands work over to."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.mentions import handovers
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow


class HandoffPlanner:
    """Makes turns for other agents, with the requester's rights, at most `maxHandoffs` times for one message."""

    def __init__(self, config: LiveConfig, store: Store, relay: Relay, audit: AuditRecorder, say: Translator) -> None:
        self._config = config
        self._store = store
        self._relay = relay
        self._audit = audit
        self._say = say

    def turns_after(self, row: TurnRow, reply: str, entry: int, reachable: Collection[str]) -> Iterator[TurnRow]:
        """Yield a turn for each agent that the reply addresses. Store each one before asking for the next.

        `entry` is the reply's id in the transcript.
        """
        limit = self._config.current.bridge.max_handoffs
        others = set(reachable) - {row.agent}
        if not (limit and others):
            return
        chain = row.chain or row.id
        threads = self._store.threads
        for agent, request in handovers(reply, others).items():
            if self._store.turns.handovers(chain) >= limit:
                notice = self._say(Phrase.HANDOFF_LIMIT, agent=code(f"@{agent}"), limit=limit)
                self._relay.say(row.thread, notice, turn=row.id)
                return
            self._audit.record(row.requester, "handed over", row.thread, agent, f"by {row.agent}")
            threads.set_partner(row.thread, agent, threads.state(row.thread).partner)
            yield replace(
                row,
                agent=agent,
                entry=entry,
                prompt=request,
                handed_by=row.agent,
                origin=None,
                chain=chain,
                at=time.time(),
                state="queued",
            )
