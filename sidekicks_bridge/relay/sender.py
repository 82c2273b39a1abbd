"""Makes one call for a post, and tells the post and the pacers how it went."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import anyio
import structlog

from sidekicks_bridge.chat.events import MessageId
from sidekicks_bridge.chat.port import ChatAdapter, ChatError, Forbidden, RateLimited, Refused
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.relay.pacers import CallPacers
from sidekicks_bridge.relay.post import PendingCall, Post, PostDraft
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.timing import steady_time

log = structlog.get_logger()


class CallStatus(Enum):
    """How an attempt ended."""

    PASSED = auto()
    POSTPONED = auto()
    """No call was needed, or the post will try again in its own time, perhaps in another form."""
    FAILED = auto()
    """The server failed or did not answer. The same call is to be repeated."""
    FORBIDDEN = auto()
    GIVEN_UP = auto()
    BROKEN = auto()
    """The bridge itself could not turn the post into a message."""


@dataclass(frozen=True, slots=True)
class CallResult:
    """The status of an attempt, with the new message that it made or the reason why it failed."""

    status: CallStatus
    new_message: MessageId | None = None
    reason: str = ""


class PostSender:
    """Sends and edits, exactly once: a call is stored before it is made, and repeated until its outcome is known."""

    def __init__(self, adapter: ChatAdapter, save: Callable[[Post, bool], None], say: Translator) -> None:
        """`save` stores a post, and is told whether that must survive a power cut."""
        self._adapter = adapter
        self._save = save
        self._say = say
        self._has_logged_limit = False

    async def attempt(self, post: Post, pacers: CallPacers) -> CallResult:
        try:
            return await self._attempt(post, pacers)
        except StateError:
            raise
        except Exception as error:
            log.error("a message could not be rendered", room=post.draft.thread.room, reason=repr(error)[:300])
            pacers.unsure()
            return CallResult(CallStatus.BROKEN)
        finally:
            post.calling_since = None

    async def _attempt(self, post: Post, pacers: CallPacers) -> CallResult:
        draft = post.draft
        is_repeat = draft.call is not None
        is_send = draft.message is None
        call = draft.call or post.next_call(partial(self._adapter.fullness, draft.thread.room), anyio.current_time())
        if call is None:
            pacers.unused()
            return CallResult(CallStatus.POSTPONED)
        if not is_repeat:
            self._save(post, is_send)
        post.calling_since = steady_time()
        try:
            message = await self._call(draft, call, is_repeat=is_repeat)
        except RateLimited as error:
            pacers.refused(error.wait)
            self._log_limit_once(error)
            if not is_repeat:
                post.withdrawn()
            return CallResult(CallStatus.POSTPONED)
        except ChatError as error:
            pacers.unsure()
            return CallResult(self._after_failure(post, error, is_repeat=is_repeat), reason=str(error))
        if is_repeat:  # It may have been answered from the server's memory, at no cost, so it proves nothing.
            pacers.unsure()
        else:
            pacers.passed()
        post.settled(message, call.content)
        return CallResult(CallStatus.PASSED, message if is_send else None)

    def _after_failure(self, post: Post, error: ChatError, *, is_repeat: bool) -> CallStatus:
        draft = post.draft
        if isinstance(error, Forbidden) and not draft.only_for:
            if not is_repeat:
                post.withdrawn()
            return CallStatus.FORBIDDEN
        if not isinstance(error, Refused):
            return CallStatus.FAILED
        log.warning("the chat refused a message", room=draft.thread.room, reason=str(error), edit=bool(draft.message))
        return CallStatus.POSTPONED if post.refused(self._say(Phrase.PART_REFUSED)) else CallStatus.GIVEN_UP

    async def _call(self, draft: PostDraft, call: PendingCall, *, is_repeat: bool) -> MessageId:
        if draft.message:
            await self._adapter.edit(draft.thread, draft.message, call.content, call.key)
            return draft.message
        found = await self._adapter.find(draft.thread, call.key) if is_repeat else None
        return found or await self._adapter.send(draft.thread, call.content, call.key)

    def _log_limit_once(self, error: RateLimited) -> None:
        if not self._has_logged_limit:
            self._has_logged_limit = True
            log.warning("the chat server limits the bridge, so replies grow in fewer steps", fix=str(error))
