"""Finds the triggers that a message in a room matches."""

import time

from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.store.triggers import TriggerEvent
from sidekicks_bridge.triggers.inbox import TriggerInbox


class MessageTriggers:
    """Hands matching messages to the `TriggerInbox`. It never calls the platform."""

    def __init__(
        self, platform: str, config: LiveConfig, adapter: ChatAdapter, bindings: RoomBindings, inbox: TriggerInbox
    ) -> None:
        self._platform = platform
        self._config = config
        self._adapter = adapter
        self._bindings = bindings
        self._inbox = inbox

    def note(self, raw: Message, thread: Thread, sent: float) -> None:
        """Only a message that begins a thread counts, so that a bot's answer to an agent never starts another turn."""
        config = self._config.current
        if thread.root != raw.id or time.time() - sent > config.bridge.catch_up:
            return
        for trigger in config.triggers:
            is_its_sender = trigger.platform == self._platform and trigger.settings.sender == raw.sender
            if not is_its_sender or self._bindings.named(trigger.room) != raw.room:
                continue
            message = self._adapter.preview(raw)
            assert isinstance(message, Message)
            if trigger.settings.matches(message.text):
                self._inbox.receive(trigger, TriggerEvent(self._platform, trigger.key, raw.id, sent, thread))
