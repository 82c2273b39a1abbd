"""Tells a person who posts through an app from a bot. Slack gives both a `bot_id` and a `user`."""

import time
from dataclasses import dataclass
from functools import partial

import anyio
import structlog
from cachetools import TTLCache

from sidekicks_bridge.chat.retry import with_retries
from sidekicks_slack.api import Json
from sidekicks_slack.directory import WorkspaceDirectory
from sidekicks_slack.inbound import THROUGH_APP, SlackEventParser

MAX_EXCHANGES = 25
"""A program can answer the bridge under a person's name too. After this many answers in a row it counts as a bot."""
_PAUSE = 600.0
"""A run of exchanges ends after this many seconds without one, or when the person writes in Slack itself."""
_LOOKUP_TIMEOUT = 30.0

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _ExchangeRun:
    count: int = 0
    last_ts: float = 0
    own_posts: int = -1
    """How many posts the bridge had made by then."""


class AppPostClassifier:
    """Marks the messages that people post through apps as theirs, and ends a loop of such messages."""

    def __init__(self, directory: WorkspaceDirectory, parser: SlackEventParser) -> None:
        self._directory = directory
        self._parser = parser
        self._own_posts = 0
        self._runs: TTLCache[str, _ExchangeRun] = TTLCache(5000, _PAUSE, time.monotonic)

    def note_own_post(self) -> None:
        self._own_posts += 1

    async def classify(self, message: Json, *, is_new: bool = True) -> Json:
        """Return the message or its event, marked with `THROUGH_APP` if a person sent it that way."""
        if message.get("subtype") == "message_changed":
            return message | {"message": await self.classify(message.get("message", {}), is_new=False)}
        user = message.get("user")
        if not user or "ts" not in message or self._parser.is_ours(message):
            return message
        if "bot_id" not in message:
            if is_new:
                self._runs.pop(user, None)
            return message
        if message.get("subtype") == "bot_message" or not await self._is_person(user):
            return message
        if is_new and self._count_exchange(user, float(message["ts"])) > MAX_EXCHANGES:
            log.warning("an app keeps answering under a person's name, and is taken for a bot", user=user)
            return message
        return message | {THROUGH_APP: True}

    async def _is_person(self, user: str) -> bool:
        with anyio.move_on_after(_LOOKUP_TIMEOUT):
            return await with_retries(partial(self._directory.is_person, user))
        log.warning("Slack did not say in time whether a sender is a person, so it is taken for a bot", user=user)
        return False

    def _count_exchange(self, user: str, ts: float) -> int:
        """Return the length of the user's run. A message counts once, and only if the bridge has posted before it."""
        run = self._runs.get(user, _ExchangeRun())
        if ts > run.last_ts and self._own_posts > run.own_posts and run.count <= MAX_EXCHANGES:
            run = self._runs[user] = _ExchangeRun(run.count + 1, ts, self._own_posts)
        return run.count
