"""The one line in a room that counts the events which were over a trigger's limit."""

import time
from datetime import UTC, datetime

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.config.triggers import ResolvedTrigger
from sidekicks_bridge.language import Translator
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.triggers.inbox import TriggerInbox, overflow_key
from sidekicks_bridge.triggers.phrases import TriggerPhrase


def names_in(trigger: ResolvedTrigger) -> dict[str, str]:
    """Return the trigger's `source` and `agent` as Markdown, for a phrase."""
    settings = trigger.settings
    return {"source": code(settings.webhook or settings.sender or ""), "agent": code(f"@{settings.agent}")}


class OverflowLines:
    """Keeps a post open, and its count up to date, for as long as a trigger is at its limit."""

    def __init__(
        self, store: Store, inbox: TriggerInbox, bindings: RoomBindings, relay: Relay, say: Translator
    ) -> None:
        self._store = store
        self._inbox = inbox
        self._bindings = bindings
        self._relay = relay
        self._say = say
        self._posts: dict[str, Post] = {}

    @property
    def are_open(self) -> bool:
        return bool(self._posts)

    def recover(self, triggers: list[ResolvedTrigger]) -> None:
        for trigger in triggers:
            for post in self._relay.claim(overflow_key(trigger)):
                if post.draft.open:
                    self._posts[trigger.key] = post

    def update(self, triggers: list[ResolvedTrigger]) -> None:
        for trigger in triggers:
            self._update(trigger)
        for key in self._posts.keys() - {trigger.key for trigger in triggers}:  # A reload has removed its trigger.
            post = self._posts.pop(key)
            post.close(post.draft.footer)

    def _update(self, trigger: ResolvedTrigger) -> None:
        overflow, room = self._inbox.overflow_of(trigger), self._bindings.named(trigger.room)
        if overflow is None or room is None:
            return
        count = self._store.triggers.count_over_limit(trigger.key, overflow.first)
        until = f"{datetime.fromtimestamp(overflow.until, UTC):%H:%M}"
        line = self._say(TriggerPhrase.OVER_LIMIT, count=count, time=until, **names_in(trigger))
        if trigger.key not in self._posts:
            draft = PostDraft(Thread(trigger.platform, room, None), owner=overflow_key(trigger))
            self._posts[trigger.key] = self._relay.open(draft)
        if time.time() < overflow.until:
            self._posts[trigger.key].set_footer(line)
            return
        with self._store.transaction():
            self._posts.pop(trigger.key).close(line)
            self._inbox.forget_overflow(trigger)
