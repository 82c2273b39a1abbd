"""The status line under a thread, such as "Coder is working…"."""

import time
import warnings
from dataclasses import dataclass, field

import anyio
import structlog

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Author
from sidekicks_bridge.chat.port import RateLimited, Refused
from sidekicks_slack import outbound
from sidekicks_slack.api import SlackApi

_RENEW_AFTER = 90.0
"""Slack removes a status after two minutes."""

log = structlog.get_logger()

# The SDK points to `agents.sessions.setStatus`, which is only for apps declared as agents. Guests cannot use those.
warnings.filterwarnings("ignore", message=r"assistant\.threads\.setStatus is deprecated")


async def set_status(api: SlackApi, thread: Thread, author: Author | None, text: str) -> None:
    """Set the thread's status, or with no text remove it."""
    body = {"channel_id": thread.room, "thread_ts": thread.root, "status": text, **outbound.persona(author)}
    await api.write("assistant.threads.setStatus", body)


@dataclass(slots=True)
class _ThreadStatus:
    wanted: dict[Author, str] = field(default_factory=dict)
    """The agents at work, the earliest first. A thread has one line, which goes to that one."""
    sent: tuple[Author, str] | None = None
    """What Slack may be showing. It is set before the call, whose outcome may never be known."""
    renew_at: float = 0
    posts: int = 0
    is_refused: bool = False
    calling: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))


class StatusLines:
    """Keeps each thread's status as the turns in it want it, with a call only when that changes or lapses."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._threads: dict[Thread, _ThreadStatus] = {}
        self._limited_until = 0.0
        self._logged_refusals: set[str] = set()

    def note_post(self, thread: Thread) -> None:
        """Slack removes the status when the app posts, so one that is still wanted has to be set again."""
        if status := self._threads.get(thread):
            status.renew_at = 0
            status.posts += 1

    async def show(self, thread: Thread, author: Author, text: str) -> bool:
        """Return whether Slack has taken it. Only a thread has a status, and a refusal lasts while its turns do."""
        if thread.root is None:
            return False
        status = self._threads.setdefault(thread, _ThreadStatus())
        if text:
            status.wanted[author] = text
        else:
            status.wanted.pop(author, None)
        try:
            async with status.calling:
                return await self._update(thread, status)
        finally:
            if not status.wanted and self._threads.get(thread) is status:
                del self._threads[thread]

    async def _update(self, thread: Thread, status: _ThreadStatus) -> bool:
        now, wanted = time.monotonic(), next(iter(status.wanted.items()), None)
        if wanted == status.sent and (wanted is None or now < status.renew_at):
            return True
        if status.is_refused or now < self._limited_until:
            return False
        posts_before = status.posts
        status.sent, status.renew_at = wanted or status.sent, 0
        try:
            await set_status(self._api, thread, *(wanted or (None, "")))
        except RateLimited as error:
            self._limited_until = now + error.wait
            return False
        except Refused as error:
            status.is_refused = True
            self._log_once(str(error))
            return False
        status.sent = wanted
        if status.posts == posts_before:
            status.renew_at = now + _RENEW_AFTER
        return True

    def _log_once(self, reason: str) -> None:
        if reason not in self._logged_refusals:
            self._logged_refusals.add(reason)
            log.info("Slack refuses the status line, so a message shows that a turn is under way", reason=reason)
