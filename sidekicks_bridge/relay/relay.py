"""Sends and edits messages until one platform's chat shows what the posts say."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from math import inf
from pathlib import Path

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import RoomId, Thread, UserId
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.chat.outgoing import Button, Content
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.draft_store import DraftStore
from sidekicks_bridge.relay.forbidden_rooms import ForbiddenRooms
from sidekicks_bridge.relay.lane import PostLane
from sidekicks_bridge.relay.pacer import Priority
from sidekicks_bridge.relay.pacers import CallPacers, PacerRegistry
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.sender import CallResult, CallStatus, PostSender
from sidekicks_bridge.relay.uploads import UploadFolder
from sidekicks_bridge.store.store import Store

MAX_FILE = 25 * 1024 * 1024
"""The largest file that is posted or downloaded."""
_CHECKPOINT = 1.0
# Calls under way at once. Optional calls wait for a place, so their pace falls by itself when the server slows down.
_OPTIONAL_IN_ROOM, _IN_ROOM, _IN_ALL = 4, 8, 32
_SET_ASIDE_AFTER = 15.0
_LONGEST_PAUSE, _LONGEST_PAUSE_ASIDE = 10.0, 300.0
_MESSAGES_AFTER_STOP = 2
"""A stopped reply that needs more messages than this to finish is attached as a file instead."""
_LONGEST_DEFERRED = 16_000
_FATAL_STARTS = 2
"""A post whose first call has outlasted the bridge this often is taken to be what kills it."""

log = structlog.get_logger()


class Relay:
    """Delivers posts to one platform, in order within each thread, and within the platform's rate limits.

    A post whose call keeps failing while others pass is set aside, in a lane of its own, and its thread goes on.
    """

    def __init__(
        self,
        platform: str,
        adapter: ChatAdapter,
        store: Store,
        retention: Callable[[], float],
        mask: Masker,
        say: Translator,
        folder: Path,
    ) -> None:
        self.features = adapter.features
        self._adapter = adapter
        self._store = store
        self._retention = retention
        self._mask = mask
        self._say = say
        self._uploads = UploadFolder(folder / "uploads", mask)
        self._drafts = DraftStore(platform, store)
        self._sender = PostSender(adapter, self.save, say)
        self._pacers = PacerRegistry(platform, store.values)
        self._forbidden = ForbiddenRooms()
        self._lanes: dict[tuple[Thread, str], PostLane] = {}
        self._in_flight: Counter[RoomId] = Counter()
        self._unsaved: set[Post] = set()
        self._unclaimed: dict[str, list[Post]] = {}
        self._untried: set[Post] = set()
        """Those from an earlier run for which this one has made no call yet."""
        self._trial_notice: Post | None = None
        """Tells a thread of its failing call, and thereby shows whether other calls pass."""
        self._last_passed_at = -inf
        self._save_at = inf
        self._wake = anyio.Event()
        self._call_ended = anyio.Event()
        self._held_back = False
        """The budget has delayed an optional call since the last probe."""

    def open(self, draft: PostDraft, on_text_shown: Callable[[], None] | None = None) -> Post:
        """Begin a post. `on_text_shown` is called whenever the chat has taken some of its text."""
        if not self.features.buttons:
            draft.buttons = ()
        post = Post(draft, self._mask, self._changed, on_text_shown)
        self._enlist(post)
        return post

    def say(
        self,
        thread: Thread,
        text: str,
        only_for: UserId | None = None,
        turn: int | None = None,
        buttons: tuple[Button, ...] = (),
    ) -> None:
        """Post a message of the bridge's own. It is stored at once, in the caller's transaction if there is one."""
        self._post_text(PostDraft(thread, only_for=only_for, turn=turn, buttons=buttons), text)

    def notify(self, thread: Thread, line: str, user: UserId, turn: int) -> None:
        self.open(PostDraft(thread, notify=(user,), turn=turn)).close(line)

    def upload(self, draft: PostDraft, name: str, data: bytes) -> Post | None:
        """Post a file. If there is no room to keep it until then, tell the thread, and return None."""
        shown = code(shorten(name, 100))
        try:
            draft.file = self._uploads.add(draft.id, name, data)
        except OSError as error:
            log.error("a file cannot be kept until it is posted", reason=error.strerror)
            self.say(draft.thread, self._say(Phrase.NO_ROOM_FOR_FILE, name=shown), turn=draft.turn)
            return None
        draft.buttons = ()
        draft.if_refused = self._say(Phrase.UPLOAD_REFUSED, name=shown)
        post = self.open(draft)
        post.close()
        return post

    def cut_short(self, thread: Thread, is_meant: Callable[[PostDraft], bool]) -> bool:
        """End the posting of these replies, if it would take long. Return whether it does.

        Their text that is not shown yet is attached as one file, once they are all closed.
        """
        lane = self._lanes.get((thread, ""))
        posts = [post for post in lane.posts if post.draft.is_reply_text and is_meant(post.draft)] if lane else []
        if sum(map(self._messages_needed, posts)) <= _MESSAGES_AFTER_STOP:
            return False
        for post in posts:
            post.draft.is_cut_short = True
            self.save(post)
        self._wake.set()
        return True

    def fits_one_message(self, post: Post) -> bool:
        post.absorb()
        text = post.draft.text
        return len(text) < _LONGEST_DEFERRED and self._adapter.fullness(post.draft.thread.room, Content(text)) < 0.9

    def quote_held_text(self, thread: Thread, turn: int) -> str:
        """Return what the turn has said since its last request, if the thread has not been shown it."""
        lane = self._lanes.get((thread, ""))
        held = (post for post in lane.posts if post.is_held and post.draft.turn == turn) if lane else ()
        return "".join(post.quote() for post in held)

    def will_be_last(self, post: Post) -> bool:
        """Return whether nothing has been posted below it, and no finished post is still to come there."""
        lane = self._lanes.get(_lane_key(post))
        finished = (other for other in lane.posts if not other.draft.open) if lane else ()
        is_coming = any(other.draft.message is None or other.has_unshown_text for other in finished)
        return not (post.draft.has_post_below or is_coming)

    def undelivered(self) -> list[PostDraft]:
        """Return the posts that are set aside, or that wait in a room where the bot may not post."""
        posts = chain.from_iterable(lane.posts for lane in self._lanes.values())
        return [post.draft for post in posts if self._is_held_up(post) and post is not self._trial_notice]

    def may_post_in(self, room: RoomId) -> bool:
        """Return False if the last call there was forbidden. The next one is then made at once, to find out."""
        if room in self._forbidden:
            self._forbidden.retry_now(room)
            self._wake.set()
        return room not in self._forbidden

    async def until_allowed_in(self, room: RoomId) -> None:
        await self.until(lambda: room not in self._forbidden)

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Take up what an earlier run did not deliver. Within the block owners `claim` posts; the rest are closed."""
        posts = [self.open(draft) for draft in self._drafts.load()]
        self._untried = set(posts)
        self._uploads.keep_only({post.draft.id for post in posts})
        for post in posts:
            self._unclaimed.setdefault(post.draft.owner, []).append(post)
            if post.draft.is_forbidden:
                self._forbidden.add(post.draft.thread.room, -inf, "That was so when the bridge last ran.")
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
        """Wait until every closed post that can be delivered is."""

        def is_flushed() -> bool:
            posts = chain.from_iterable(lane.posts for lane in self._lanes.values())
            return all(post.draft.open or self._is_held_up(post) for post in posts)

        await self.until(is_flushed)

    def checkpoint(self) -> None:
        """Store text that is waiting for its turn to be sent."""
        with self._store.transaction(durable=False):
            for post in list(self._unsaved):
                self.save(post)
        self._save_at = inf

    def save(self, post: Post, durable: bool = True) -> None:
        """Store the post now, in the caller's transaction if there is one."""
        self._unsaved.discard(post)
        with self._store.transaction(durable=durable):
            if post.finished:
                self._drafts.remove(post.draft)
            else:
                self._drafts.save(post.stored())

    def _post_text(self, draft: PostDraft, text: str) -> Post:
        post = self.open(draft)
        post.append(text)
        post.close(buttons=draft.buttons)
        return post

    def _is_held_up(self, post: Post) -> bool:
        return post.draft.is_set_aside or post.draft.thread.room in self._forbidden

    def _messages_needed(self, post: Post) -> float:
        """Estimate, from its start, how many more messages the post's text fills."""
        post.absorb()
        sample = post.draft.text[:2048]
        share = self._adapter.fullness(post.draft.thread.room, Content(sample)) if sample else 0
        return share * len(post.draft.text) / max(1, len(sample))

    def _enlist(self, post: Post) -> None:
        lane = self._lanes.setdefault(_lane_key(post), PostLane())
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

    def _start_calls(self, calls: TaskGroup) -> float:
        """Start the calls that may start now, best first, and return the time at which to look again."""
        now = anyio.current_time()
        candidates = sorted(self._candidates(now), key=lambda candidate: candidate[:2])
        active = (
            lane for (thread, aside), lane in self._lanes.items() if not (aside or thread.room in self._forbidden)
        )
        unfinished = sum(not post.draft.is_deferred for lane in active for post in lane.posts)
        again_at = inf
        for priority, due, post, lane in candidates:
            room = post.draft.thread.room
            room_limit = _OPTIONAL_IN_ROOM if priority >= Priority.PROGRESS else _IN_ROOM
            if room in self._forbidden:
                room_limit = 1
            if lane.busy or self._in_flight[room] >= room_limit or self._in_flight.total() >= _IN_ALL:
                continue
            pacers = self._pacers.of(self._adapter.budgets(room, post.operation))
            allowed_at = pacers.ready_at(priority, unfinished, now)
            self._held_back |= allowed_at > now >= due
            start_at = max(due, allowed_at, lane.not_before, self._forbidden.not_before(room))
            if start_at > now:
                again_at = min(again_at, start_at)
                continue
            lane.busy = True
            self._in_flight[room] += 1
            pacers.started()
            calls.start_soon(self._deliver, lane, post, pacers)
        return again_at

    def _candidates(self, now: float) -> Iterator[tuple[Priority, float, Post, PostLane]]:
        for lane in list(self._lanes.values()):
            if lane.busy:
                continue
            cut_short = [post for post in lane.posts if post.draft.is_cut_short]
            if cut_short and not any(post.draft.open or post.draft.call for post in cut_short):
                self._attach_rest(cut_short)
            for need in lane.needs(now):
                yield *need, lane

    def _attach_rest(self, posts: list[Post]) -> None:
        """Move the text that these closed posts have not shown into one file."""
        last = posts[-1].draft
        with self._store.transaction():
            rest = "\n\n".join(filter(None, (post.take_rest() for post in posts)))
            if rest:
                last.footer = "\n\n".join(filter(None, (last.footer, self._say(Phrase.REST_IN_FILE))))
                draft = PostDraft(last.thread, agent=last.agent, author=last.author, turn=last.turn)
                self.upload(draft, "reply.md", rest.encode(errors="replace"))
            for post in posts:
                self.save(post)

    async def _deliver(self, lane: PostLane, post: Post, pacers: CallPacers) -> None:
        draft, key, began = post.draft, _lane_key(post), anyio.current_time()
        if draft.turn:
            structlog.contextvars.bind_contextvars(turn=draft.turn)
        result = await self._attempt(post, pacers)
        if post.finished and self._worth_a_probe(lane, post):
            post.repeat()
        with self._store.transaction(durable=False):
            self._follow_up(lane, post, result, began)
            if result.new_message:
                self._store.posts.add_sent(draft.thread, result.new_message, draft.agent)
                self._note_latest(lane, post)
            if result.status is not CallStatus.PASSED or result.new_message or post.finished:
                self.save(post)
        if post.finished and post in lane.posts:
            lane.posts.remove(post)
            if draft.file:
                self._uploads.remove(draft.id)
        if not lane.posts:
            del self._lanes[key]
        if draft.thread.room in self._forbidden and not any(t.room == draft.thread.room for t, _ in self._lanes):
            self._forbidden.remove(draft.thread.room)  # No post is left that could find out.
        lane.busy = False
        self._in_flight -= Counter([draft.thread.room])
        self._wake.set()
        self._call_ended.set()
        self._call_ended = anyio.Event()

    async def _attempt(self, post: Post, pacers: CallPacers) -> CallResult:
        """Make the post's next call. For a stored post, count the starts that this call did not outlive."""
        if post not in self._untried:
            return await self._sender.attempt(post, pacers)
        self._untried.remove(post)
        if post.draft.fatal_starts >= _FATAL_STARTS:
            pacers.unused()
            result = CallResult(CallStatus.BROKEN)
        else:
            post.draft.fatal_starts += 1
            self.save(post, durable=False)
            result = await self._sender.attempt(post, pacers)
        post.draft.fatal_starts = 0
        self.save(post, durable=False)
        return result

    def _note_latest(self, lane: PostLane, latest: Post) -> None:
        """This is stored, so that after a restart no reply is written into a message above earlier replies."""
        latest.draft.has_post_below = False
        for post in lane.posts:
            if post is not latest and post.draft.open and post.draft.message and not post.draft.has_post_below:
                post.draft.has_post_below = True
                self.save(post)

    def _follow_up(self, lane: PostLane, post: Post, result: CallResult, began: float) -> None:
        draft, now = post.draft, anyio.current_time()
        match result.status:
            case CallStatus.PASSED:
                self._passed(lane, post)
            case CallStatus.FORBIDDEN:
                draft.is_forbidden = True
                self._forbidden.add(draft.thread.room, now, result.reason)
                self._expire(post)
            case CallStatus.FAILED if draft.is_set_aside:
                lane.back_off(began, now, _LONGEST_PAUSE if post is self._trial_notice else _LONGEST_PAUSE_ASIDE)
                if draft.is_reply_text and not draft.open and post.has_unshown_text:
                    self._replace_by_file(lane, post)
                self._expire(post)
            case CallStatus.FAILED:
                if not lane.failures:
                    log.warning("a message is delayed", room=draft.thread.room, reason=result.reason)
                lane.back_off(began, now, _LONGEST_PAUSE)
                if now - lane.failing_since >= _SET_ASIDE_AFTER:
                    self._set_aside_if_others_pass(lane, post, began)
            case CallStatus.BROKEN if post.has_unshown_text:
                self._replace_by_file(lane, post)
            case CallStatus.BROKEN | CallStatus.GIVEN_UP:
                log.error("a message is given up", room=draft.thread.room, reason=result.reason)
                post.give_up()
                if draft.if_refused:
                    self.say(draft.thread, draft.if_refused, turn=draft.turn)

    def _passed(self, lane: PostLane, post: Post) -> None:
        self._last_passed_at = anyio.current_time()
        self._forbidden.remove(post.draft.thread.room)
        post.draft.is_forbidden = False
        lane.reset_failures()
        if post is self._trial_notice:
            self._trial_notice = None
            if failing := self._lanes.get((post.draft.thread, "")):
                failing.not_before = -inf

    def _set_aside_if_others_pass(self, lane: PostLane, post: Post, call_began: float) -> None:
        """In an outage all calls fail, and order matters more. If no other call shows which it is, the notice does."""
        draft = post.draft
        others_pass = lane.failing_since < self._last_passed_at < call_began
        can_try_notice = self._adapter.connected and (self._trial_notice is None or self._trial_notice.finished)
        if not lane.is_explained and (others_pass or can_try_notice):
            lane.is_explained = True
            notice = self._say(Phrase.MESSAGE_SET_ASIDE)
            if draft.file:
                notice = self._say(Phrase.FILE_SET_ASIDE, name=code(shorten(draft.file.name, 100)))
            told = self._post_text(PostDraft(draft.thread, turn=draft.turn, is_set_aside=not others_pass), notice)
            if not others_pass:
                self._trial_notice = told
        if others_pass:
            log.error("a message keeps failing while others pass, and is set aside", room=draft.thread.room)
            lane.posts.remove(post)
            lane.reset_failures()
            draft.is_set_aside = True
            self._enlist(post)

    def _replace_by_file(self, lane: PostLane, post: Post) -> None:
        """Attach text that cannot be posted as a message. An open post waits with that until it is closed."""
        post.withdrawn()
        post.draft.is_cut_short = True
        lane.reset_failures()

    def _expire(self, post: Post) -> None:
        if not post.draft.open and time.time() - post.draft.at > self._retention():
            log.error("a message was not delivered within retention, and is given up", room=post.draft.thread.room)
            post.give_up()
            self._forbidden.retry_now(post.draft.thread.room)

    def _worth_a_probe(self, lane: PostLane, post: Post) -> bool:
        """Probe the rate limit after a reply that it slowed down, and only when no other post could need the calls."""
        if not self._held_back or len(self._lanes) > 1 or len(lane.posts) > 1:
            return False
        self._held_back = self._pacers.of(self._adapter.budgets(post.draft.thread.room, "edit")).wants_probe()
        return self._held_back


def _lane_key(post: Post) -> tuple[Thread, str]:
    return post.draft.thread, post.draft.id if post.draft.is_set_aside else ""
