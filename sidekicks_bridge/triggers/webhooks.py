"""Checks a webhook's delivery, and makes an event of it."""

import hmac
import time
from collections.abc import Mapping
from hashlib import sha256
from math import inf
from typing import Literal

from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.triggers import TriggerEvent
from sidekicks_bridge.triggers.inbox import Intake, TriggerInbox

MAX_BODY = 1024 * 1024
_MAX_QUOTED = 32_000
_SAME_BODY_REPEATS_WITHIN = 3600.0
"""A sender that names no delivery may well send the same words again tomorrow, and mean a new event."""
_MAX_KIND = 100


class WebhookReceiver:
    """Takes the deliveries of `POST /hooks/NAME`."""

    def __init__(self, config: LiveConfig, inbox: TriggerInbox, mask: Masker) -> None:
        self._config = config
        self._inbox = inbox
        self._mask = mask

    def receive(
        self, name: str, token: bytes, headers: Mapping[str, str], body: bytes
    ) -> Intake | Literal["refused", "ignored"]:
        """Commit the delivery if its Bearer token or its signature is right. An unknown name is refused alike."""
        trigger = next((each for each in self._config.current.triggers if each.settings.webhook == name), None)
        if trigger is None or trigger.settings.secret is None:
            return "refused"
        secret = trigger.settings.secret.get_secret_value().encode()
        signature = f"sha256={hmac.new(secret, body, sha256).hexdigest()}"
        is_signed = hmac.compare_digest(_bytes(headers.get("X-Hub-Signature-256", "")), signature.encode())
        if not (is_signed or hmac.compare_digest(token, secret)):
            return "refused"
        kind, text = self._mask(headers.get("X-GitHub-Event", ""))[:_MAX_KIND], body.decode(errors="replace")
        if kind == "ping" or not trigger.settings.matches(text):
            return "ignored"

        # A signature covers no header, so of a signed delivery only the body can tell a replay.
        named = "" if is_signed else headers.get("Idempotency-Key", "")
        delivery = sha256(_bytes(named) or body).hexdigest()
        event = TriggerEvent(trigger.platform, trigger.key, delivery, time.time(), text=self._quotable(kind, text))
        return self._inbox.receive(trigger, event, inf if is_signed or named else _SAME_BODY_REPEATS_WITHIN)

    def _quotable(self, kind: str, body: str) -> str:
        """Masking comes before the last cut, which could otherwise leave half of a secret."""
        text = self._mask(f"X-GitHub-Event: {kind}\n{body[: 2 * _MAX_QUOTED]}" if kind else body[: 2 * _MAX_QUOTED])
        return f"{text[:_MAX_QUOTED]}\n(The rest is left out.)" if len(text) > _MAX_QUOTED else text


def _bytes(header: str) -> bytes:
    return header.encode(errors="surrogateescape")
