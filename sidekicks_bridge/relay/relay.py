"""Sends and edits messages until one platform's chat shows what the posts say."""

import mimetypes
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread, UserId
from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.chat.outgoing import Upload
from sidekicks_bridge.chat.port import ChatAdapter, ChatError, RateLimited, Refused
from sidekicks_bridge.chat.retry import backoff
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.draft_store import DraftStore
from sidekicks_bridge.relay.pacer import Priority
from sidekicks_bridge.relay.pacers import CallPacers, PacerRegistry
from sidekicks_bridge.relay.post import PendingCall, Post, PostDraft
from sidekicks_bridge.store.store import Store

MAX_FILE = 25 * 1024 * 1024
"""The largest file that is posted or downloaded."""
_CHECKPOINT = 1.0
# Calls under way at once. Optional calls wait for a place, so their pace falls by itself when the server slows down.
_OPTIONAL_IN_ROOM, _IN_ROOM, _IN_ALL = 4, 8, 32

log = structlog.get_logger()


@dataclass(slots=True)
class _ThreadPosts:
    """A thread's unfinished posts, oldest first. One call at a time keeps its messages in order."""

    posts: list[Post] = field(default_factory=list)
    last: Post | None = None
    busy: bool = False
    failures: int = 0
    not_before: float = -inf

    def next(self, now: float) -> tuple[Priority, float, Post] | None:
        """A call of unknown outcome is settled first; essential ones go in order, at the pace of the most urgent."""
        needs = [(*need, post) for post in self.posts if (need := post.need(now))]
        essential = [need for need in needs if need[0].essential]
        if not essential:
            return min(needs, key=lambda need: need[1], default=None)
        _, due, post = min(essential, key=lambda need: need[2].draft.call is None)
        return min(need[0] for need in essential), due, post

    def back_off(self, now: float) -> None:
        self.not_before = now + backoff(self.failures)
        self.failures += 1


class Relay:
    """Delivers posts to one platform, in order within each thread, within its rate limits, exactly once."""

    def __init__(
        self, platform: str, adapter: ChatAdapter, store: Store, mask: Masker, say: Translator, folder: Path
    ) -> None:
        self.features = adapter.features
        self._say = say
        self._uploads = folder / "uploads"
        self._drafts = DraftStore(platform, store)
        self._adapter = adapter
        self._store = store
        self._mask = mask
        self._lanes: dict[Thread, _ThreadPosts] = {}
        self._pacers = PacerRegistry(platform, store.values)
        self._in_flight: Counter[RoomId] = Counter()
        self._unsaved: set[Post] = set()
        self._save_at = inf
        self._wake = anyio.Event()
        self._call_ended = anyio.Event()
        self._unclaimed: dict[str, list[Post]] = {}
        self._limit_logged = False
        self._held_back = False
        """The budget has delayed an optional call since the last probe."""

    def open(self, draft: PostDraft, on_text_shown: Callable[[], None] | None = None) -> Post:
        """Begin a post. `on_text_shown` is called whenever the chat has taken some of its text."""
        if not self._adapter.features.buttons:
            draft.buttons = ()
        post = Post(draft, self._mask, self._changed, on_text_shown)
        self._enlist(post)
        return post

    def say(self, thread: Thread, text: str, only_for: UserId | None = None, turn: int | None = None) -> None:
        """Post a message of the bridge's own. It is stored at once, in the caller's transaction if there is one."""
        post = self.open(PostDraft(thread, only_for=only_for, turn=turn))
        post.append(text)
        post.close()

    def notify(self, thread: Thread, line: str, user: UserId, turn: int) -> None:
        self.open(PostDraft(thread, notify=(user,), turn=turn)).close(line)

    def upload(self, draft: PostDraft, name: str, data: bytes) -> None:
        """Post a file. A masked copy is kept until it is delivered."""
        self._uploads.mkdir(mode=0o700, exist_ok=True)
        path = self._uploads / draft.id
        with open(path, "wb", opener=partial(os.open, mode=0o600)) as copy:
            copy.write(self._mask.in_file(data))
        mime = mimetypes.guess_type(name)[0] or "application/octet-stream"
        draft.file, draft.buttons = Upload(self._mask(well_formed(name)), mime, str(path)), ()
        self.open(draft).close()

    def is_last(self, post: Post) -> bool:
        """Whether nothing has been posted below it."""
        lane = self._lanes.get(post.draft.thread)
        return lane is None or lane.last in (None, post)

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Take up what an earlier run did not deliver. Within the block owners `claim` posts; the rest are closed."""
        posts = [self.open(draft) for draft in self._drafts.load()]
        for copy in set(self._uploads.glob("*")) - {self._uploads / post.draft.id for post in posts}:
            copy.unlink()
        for post in posts:
            self._unclaimed.setdefault(post.draft.owner, []).append(post)
        yield
        for post in chain.from_iterable(self._unclaimed.values()):
            if post.draft.open:
                post.close()
        self._unclaimed = {}

    def claim(self, owner: str) -> list[Post]:
        """Return this owner's posts from an earlier run, oldest first. The owner must close the open ones."""
        return self._unclaimed.pop(owner, [])

    async def run(self) -> None:
        async with anyio.create_task_group() as calls:
            while True:
                self._wake = anyio.Event()
                if anyio.current_time() >= self._save_at:
                    self.checkpoint()
                with anyio.CancelScope(deadline=min(self._start_calls(calls), self._save_at)):
                    await self._wake.wait()

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait until the condition holds. It is tested now, and after each call to the chat."""
        while not condition():
            await self._call_ended.wait()

    async def flush(self) -> None:
        """Wait until every closed post is delivered."""
        await self.until(lambda: all(post.draft.open for lane in self._lanes.values() for post in lane.posts))

    def checkpoint(self) -> None:
        """Store text that is waiting for its turn to be sent."""
        with self._store.transaction(durable=False):
            for post in list(self._unsaved):
                self.save(post)
        self._save_at = inf

    def _enlist(self, post: Post) -> None:
        lane = self._lanes.setdefault(post.draft.thread, _ThreadPosts())
        if post not in lane.posts:
            lane.posts.append(post)
        self._wake.set()

    def _changed(self, post: Post, at_once: bool) -> None:
        self._enlist(post)
        if at_once:
            self.save(post)
        else:
            self._unsaved.add(post)
            self._save_at = min(self._save_at, anyio.current_time() + _CHECKPOINT)

    def save(self, post: Post) -> None:
        """Store the post now, in the caller's transaction if there is one."""
        self._unsaved.discard(post)
        with self._store.transaction():
            if post.finished:
                self._drafts.remove(post.draft)
            else:
                self._drafts.save(post.stored())

    def _start_calls(self, calls: TaskGroup) -> float:
        """Start the calls that may start now, best first, and give the time at which to look again."""
        now = anyio.current_time()
        unfinished = sum(len(lane.posts) for lane in self._lanes.values())
        again_at = inf
        for priority, due, post, lane in sorted(self._candidates(now), key=lambda candidate: candidate[:2]):
            room = post.draft.thread.room
            room_limit = _OPTIONAL_IN_ROOM if priority is Priority.PROGRESS else _IN_ROOM
            if self._in_flight[room] >= room_limit or self._in_flight.total() >= _IN_ALL:
                continue
            pacers = self._pacers.of(self._adapter.budgets(room, post.operation))
            allowed_at = pacers.ready_at(priority, unfinished, now)
            self._held_back |= allowed_at > now >= due
            if (at := max(due, allowed_at, lane.not_before)) > now:
                again_at = min(again_at, at)
                continue
            lane.busy = True
            self._in_flight[room] += 1
            pacers.started()
            calls.start_soon(self._deliver, lane, post, pacers)
        return again_at

    def _candidates(self, now: float) -> Iterator[tuple[Priority, float, Post, _ThreadPosts]]:
        for lane in self._lanes.values():
            if not lane.busy and (need := lane.next(now)):
                yield *need, lane

    async def _deliver(self, lane: _ThreadPosts, post: Post, pacers: CallPacers) -> None:
        thread = post.draft.thread
        if post.draft.turn:
            structlog.contextvars.bind_contextvars(turn=post.draft.turn)
        message = await self._attempt(lane, post, pacers)
        if post.finished and self._worth_a_probe(lane, post):
            post.repeat()
        with self._store.transaction(durable=False):
            if message:
                self._store.posts.add_sent(thread, message, post.draft.agent)
                lane.last = post
            if message or post.finished:
                self.save(post)
        if post.finished:
            lane.posts.remove(post)
            if post.draft.file:
                Path(post.draft.file.path).unlink(missing_ok=True)  # noqa: ASYNC240
        if not lane.posts:
            del self._lanes[thread]
        lane.busy = False
        self._in_flight -= Counter([thread.room])
        self._wake.set()
        self._call_ended.set()
        self._call_ended = anyio.Event()

    def _worth_a_probe(self, lane: _ThreadPosts, post: Post) -> bool:
        """After a reply that the assumed budget slowed down, and only when no other post could need the calls."""
        if not self._held_back or len(self._lanes) > 1 or len(lane.posts) > 1:
            return False
        self._held_back = self._pacers.of(self._adapter.budgets(post.draft.thread.room, "edit")).wants_probe()
        return self._held_back

    async def _attempt(self, lane: _ThreadPosts, post: Post, pacers: CallPacers) -> MessageId | None:
        """Make the post's next call, and give the message if that was a new one."""
        draft = post.draft
        repeated, sending = draft.call is not None, draft.message is None
        call = draft.call or post.next_call(partial(self._adapter.fullness, draft.thread.room), anyio.current_time())
        if call is None:
            pacers.unused()
            return None
        if not repeated:
            with self._store.transaction(durable=sending):
                self.save(post)
        post.calling_since = time.time()
        try:
            message = await self._call(draft, call, repeated=repeated)
        except RateLimited as error:
            pacers.refused(error.wait)
            self._log_limit_once(error)
            if not repeated:
                post.withdrawn()
        except Refused as error:
            pacers.unsure()
            log.warning("the chat refused a message", room=draft.thread.room, reason=str(error), edit=not sending)
            if not post.refused(self._say(Phrase.PART_REFUSED)):
                log.error("a message is given up", room=draft.thread.room, reason=str(error))
                if draft.if_refused:
                    self.say(draft.thread, draft.if_refused, turn=draft.turn)
        except ChatError as error:
            pacers.unsure()
            if not lane.failures:
                log.warning("a message is delayed", room=draft.thread.room, reason=str(error))
            lane.back_off(anyio.current_time())
        else:
            # A repeated call may have been answered from the server's memory, at no cost: it proves nothing.
            if repeated:
                pacers.unsure()
            else:
                pacers.passed()
            post.settled(message, call.content)
            lane.failures = 0
            return message if sending else None
        finally:
            post.calling_since = None
        return None

    async def _call(self, draft: PostDraft, call: PendingCall, *, repeated: bool) -> MessageId:
        if draft.message:
            await self._adapter.edit(draft.thread, draft.message, call.content, call.key)
            return draft.message
        found = await self._adapter.find(draft.thread, call.key) if repeated else None
        return found or await self._adapter.send(draft.thread, call.content, call.key)

    def _log_limit_once(self, error: RateLimited) -> None:
        if not self._limit_logged:
            self._limit_logged = True
            log.warning("the chat server limits the bridge, so replies grow in fewer steps", mend=str(error))
