"""Slack's rate limits, at the least that it promises."""

import math
import time
from collections import defaultdict, deque

from tests.support.slack.calls import Refusal

PER_MINUTE = {
    # Documented: tier 2 is 20 a minute, tier 3 is 50 and tier 4 is 100, for each method in each workspace.
    "conversations.list": 20,
    "usergroups.list": 20,
    "bots.info": 50,
    "chat.delete": 50,
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.replies": 50,
    "users.conversations": 50,
    "chat.postEphemeral": 100,
    "conversations.members": 100,
    "files.completeUploadExternal": 100,
    "files.getUploadURLExternal": 100,
    "files.info": 100,
    "users.info": 100,
    "views.open": 100,
    # Assumed: Slack calls their limits special.
    "assistant.threads.setStatus": 600,
    "blocks.validate": 20,
    # Assumed: the burst that tier 1 allows, and what Slack means by "hundreds" for the other two.
    "apps.connections.open": 5,
    "auth.test": 200,
    "chat.postMessage": 300,
}
BURST = 3
"""Documented: one post a second in each channel, with short bursts. Assumed: how short."""


class Limits:
    def __init__(self):
        self._windows = defaultdict(deque)
        self._paid_until = defaultdict(float)

    def spend(self, call):
        """Assumed: a refused call costs nothing."""
        now, window = time.monotonic(), self._windows[call.method]
        while window and window[0] <= now - 60:
            window.popleft()
        if len(window) >= PER_MINUTE[call.method]:
            _refuse(window[0] + 60 - now)
        if call.method == "chat.postMessage":
            self._post(call.params.get("channel"), now)
        window.append(now)

    def _post(self, channel, now):
        until = max(self._paid_until[channel], now) + 1
        if until - now > BURST:
            _refuse(until - now - BURST)
        self._paid_until[channel] = until


def _refuse(seconds):
    raise Refusal("ratelimited", retry_after=math.ceil(seconds))
