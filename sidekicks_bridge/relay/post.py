"""A post is what the chat should show in one place. It works out its next send or edit, but makes no call itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from uuid import uuid4

from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.chat.markdown import shorten, well_formed
from sidekicks_bridge.chat.outgoing import Author, Button, Content, Operation, Plan, Upload
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.masked import MaskedStream
from sidekicks_bridge.relay.pacer import Priority
from sidekicks_bridge.relay.split import cut, cut_at, with_fence_closed

_MARGIN = 1.01
"""Room for the held end of the text, which is not measured."""
_SHORT_FOOTER = 100
_SMALLEST = 500
_TRIES = 3
_STATUS_DELAY = 0.5
"""A progress line alone waits this long before it becomes a message: text or a request often follows at once."""
_NARRATION_DELAY = 2.0
"""After a request, text waits this long for the next request, which then takes it along."""
_TIDY_DELAY = 0.5
_LONGEST_DEFERRAL = 120.0


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A send or an edit. It is stored before it is made, and repeated unchanged until its outcome is known."""

    key: str
    content: Content
    end: int = 0
    """If the message is full, how much of the text it takes."""
    reopen: str = ""


@dataclass(slots=True)
class PostDraft:
    """The stored part of a post. Full messages are behind it, so it holds only the text from the current one on."""

    thread: Thread
    owner: str = ""
    """Who writes it, so that what was left open can be taken up again after a restart."""
    agent: str | None = None
    author: Author | None = None
    notify: tuple[UserId, ...] = ()
    buttons: tuple[Button, ...] = ()
    only_for: UserId | None = None
    file: Upload | None = None
    plan: Plan | None = None
    if_refused: str = ""
    """What to say instead, if the chat will not take the file."""
    urgent: bool = False
    turn: int | None = None
    """The turn that it is part of, for the log."""
    open: bool = True
    text: str = ""
    footer: str = ""
    message: MessageId | None = None
    call: PendingCall | None = None
    has_post_below: bool = False
    """Another of the bridge's messages has come after its own."""
    is_deferred: bool = False
    """It is closed, and its last edit can wait until the rate limit has room."""
    is_set_aside: bool = False
    """Its call kept failing, so it no longer keeps its place among the thread's posts."""
    is_forbidden: bool = False
    """Its last call found that the bot may not post in the room."""
    is_cut_short: bool = False
    """It makes no new call until its text that is not shown has been moved into a file."""
    fatal_starts: int = 0
    """How many runs in a row ended during their first call for it."""
    id: str = field(default_factory=lambda: uuid4().hex)
    at: float = field(default_factory=time.time)

    @property
    def is_reply_text(self) -> bool:
        return self.agent is not None and self.file is None


class Post:
    """Text that only grows, and a footer that changes. It takes as many messages as it needs."""

    def __init__(
        self,
        draft: PostDraft,
        mask: Masker,
        on_change: Callable[["Post", bool], None],
        on_text_shown: Callable[[], None] | None = None,
    ) -> None:
        """`on_change` is also told whether to store the post at once."""
        self.draft = draft
        self.shown_at = inf
        """When, by `steady_time`, the call began that is known to have shown it whole."""
        self.calling_since: float | None = None
        self.stale = True
        """The chat may not say what it should."""
        self.follows = ""
        """The end of the post before it, which may be the start of a secret. Set before any text is added."""
        self.is_between_requests = False
        """Its turn has made a request, so another may follow. Its first message then waits for room in the budget."""
        self.is_held = False
        """A request quotes its text. It is not sent until it changes or is released."""
        self._quoted = 0
        self._on_text_shown = on_text_shown
        self._mask = mask
        self._on_change = on_change
        self._chunks: list[str] = []
        self._masked: MaskedStream | None = None
        self._shown: Content | None = None
        self._news = bool(draft.text)
        self._calls = 0
        self._last_call = -inf
        self._since: float | None = None
        self._repeat = False
        self._refusals = 0
        self._covered = self._calling_for = 0
        """How much of the text the message shows, and how much the call under way would make it show."""

    @property
    def started(self) -> bool:
        return self.draft.message is not None or self.draft.call is not None

    @property
    def operation(self) -> Operation:
        if self.draft.file:
            return "upload"
        return "edit" if self.draft.message else "whisper" if self.draft.only_for else "send"

    @property
    def finished(self) -> bool:
        return not (self.draft.open or self.stale or self.draft.call)

    @property
    def has_unshown_text(self) -> bool:
        return bool(self._chunks) or len(self.draft.text) > self._covered

    def append(self, text: str) -> None:
        self._chunks.append(text)
        self._news = True
        self.release()
        if len(self._chunks) == 1:
            self._changed()

    def hold(self) -> None:
        """Keep a post that has no message yet from getting one while a request is open."""
        self.is_between_requests = self.is_held = True

    def release(self) -> None:
        if self.is_held:
            self.is_held, self._since = False, None
            self._changed()

    def quote(self) -> str:
        """Return the text that has been added since the last quotation."""
        self.absorb()
        text, self._quoted = self.draft.text[self._quoted :], len(self.draft.text)
        return text.strip()

    def shrink_to(self, line: str) -> None:
        """Close the post, with one line in place of its text."""
        self.absorb()
        self._stream().drop_ending()
        self.draft.text, self._covered, self._calling_for = "", 0, 0
        self.draft.is_deferred, self._news, self._since = True, False, None
        self.close(line)

    def set_footer(self, footer: str) -> None:
        if (footer := self._mask(well_formed(footer))) != self.draft.footer:
            self.draft.footer = footer
            self._changed()

    def set_plan(self, plan: Plan) -> None:
        if plan != self.draft.plan:
            self.draft.plan = plan
            self._changed()

    def close(self, footer: str = "", buttons: tuple[Button, ...] = ()) -> None:
        """`buttons` take the place of those that it had while it was open."""
        if self.draft.urgent:  # It no longer asks anything of anyone.
            self.draft.notify = ()
        if self.draft.plan:
            self.draft.plan, self.draft.is_deferred = self.draft.plan.halted(), True
        self.draft.open, self.draft.buttons = False, buttons
        self.draft.footer = self._mask(well_formed(footer))
        self._changed(at_once=True)

    def _changed(self, *, at_once: bool = False) -> None:
        self.stale = True
        self._on_change(self, at_once)

    def absorb(self) -> None:
        """Move new chunks into the draft, masked."""
        if self._chunks:
            self.draft.text += self._stream().feed("".join(self._chunks))
            self._chunks.clear()

    def hand_on(self) -> str:
        """Return the end that is held back as a possible start of a secret, for the next post's `follows`."""
        self.absorb()
        shown, held = self._stream().hand_on()
        self.draft.text += shown
        return held

    def stored(self) -> PostDraft:
        """Return the draft as it is to be stored."""
        self.absorb()
        return replace(self.draft, text=self.draft.text + self._ending())

    def _stream(self) -> MaskedStream:
        self._masked = self._masked or MaskedStream(self._mask, self.follows)
        return self._masked

    def _ending(self) -> str:
        return self._masked.ending(last=not self.draft.open) if self._masked else ""

    def need(self, now: float) -> tuple[Priority, float] | None:
        """Return how much its next call matters and when it is due, or None if the chat is up to date."""
        draft = self.draft
        if not (draft.call or (self.stale and not draft.is_cut_short)):
            return None
        if self._since is None:
            self._since = now
        if draft.urgent and draft.open:
            return Priority.APPROVAL, self._since
        if draft.is_deferred and draft.message and not draft.call:
            is_overdue = self._news or now - self._since > _LONGEST_DEFERRAL
            return Priority.FIRST_WORDS if is_overdue else Priority.SPARE, self._since + _TIDY_DELAY
        if draft.call or not draft.open:
            return Priority.FINAL, self._since
        if self.is_between_requests and draft.message is None:
            return None if self.is_held else (Priority.SPARE, self._since + _NARRATION_DELAY)
        if self._news and not (self._shown and self._shown.text):
            return Priority.FIRST_WORDS, self._since
        if draft.message is None:
            return Priority.FIRST_WORDS, self._since + (0 if draft.plan else _STATUS_DELAY)
        # Each edit stores the whole message again. Slowing down with its size keeps the total in line with its length.
        pause = max(0.2 if self._news else 1.0, len(draft.text) / 4800, self._calls / 200)
        return Priority.PROGRESS, self._last_call + min(pause, 5.0)

    def next_call(self, fullness: Callable[[Content], float], now: float) -> PendingCall | None:
        """Decide the next call, and keep it in the draft. Return None if there is nothing new to show."""
        draft = self.draft
        self.absorb()
        self.stale, self._news, self._since = False, False, None

        size = max(_SMALLEST, min(len(draft.text), 8000) // 2**self._refusals) if self._refusals else inf

        def content(text: str) -> Content:
            text = with_fence_closed(text) if draft.footer else text
            text = text if text.strip() else ""
            return Content(
                text, draft.footer, draft.author, draft.notify, draft.buttons, draft.only_for, plan=draft.plan
            )

        if len(draft.footer) > _SHORT_FOOTER and fullness(content("")) > 0.5:
            self._make_room()
        # The footer goes with the last message, but is measured with each: the cut must not depend on being last.
        if draft.file:
            call = PendingCall(uuid4().hex, Content(author=draft.author, file=draft.file))
        elif part := cut(draft.text, lambda text: max(fullness(content(text)) * _MARGIN, len(text) / size)):
            self.stale = self._news = True
            call = PendingCall(
                uuid4().hex, Content(part.head, author=draft.author, only_for=draft.only_for), part.end, part.reopen
            )
        else:
            call = PendingCall(uuid4().hex, content(draft.text + self._ending()))
        draft.call, self._calling_for = call, len(draft.text)
        repeat, self._repeat = self._repeat, False
        blank = call.content.is_blank
        removes = blank and draft.message and not draft.open
        if (call.content == self._shown and not repeat) or (blank and not removes):
            self.settled(draft.message, shown=self._shown)
            return None
        self._calls += 1
        self._last_call = now
        return call

    def settled(self, message: MessageId | None, shown: Content | None) -> None:
        """Note that the call took effect."""
        draft, call = self.draft, self.draft.call
        assert call
        draft.call, draft.message, self._shown = None, message, shown
        self._refusals, self._covered = 0, self._calling_for if shown else 0
        if shown and shown.text and self._on_text_shown:
            self._on_text_shown()
        if draft.file:
            self.stale = False  # A post that a restart took up begins stale, and a file is never edited.
        elif call.end or (call.content.is_blank and not draft.open):
            self._begin_next_message(call.end, call.reopen)
        elif message and self.calling_since:
            self.shown_at = min(self.shown_at, self.calling_since)

    def _begin_next_message(self, end: int, reopen: str) -> None:
        self.draft.text = reopen + self.draft.text[end:]
        self.draft.message = self._shown = None
        self._covered = self._quoted = 0
        self.is_between_requests = False

    def _make_room(self) -> None:
        """Turn a footer that would crowd out the text into text, which can be split. Shorten one that may change."""
        draft = self.draft
        if draft.open:
            draft.footer = shorten(draft.footer, _SHORT_FOOTER)
        else:
            draft.text = f"{with_fence_closed(draft.text + self._ending())}\n\n{draft.footer}".lstrip("\n")
            draft.footer = ""
            self._stream().drop_ending()

    def take_rest(self) -> str:
        """Remove the text that the chat does not show yet, and return it."""
        draft = self.draft
        self.absorb()
        text = draft.text + self._ending()
        self._stream().drop_ending()
        part = cut_at(text, min(self._covered, len(draft.text)))
        draft.text, draft.is_cut_short = part.head, False
        self._covered, self.stale = len(part.head), True
        return part.reopen + text[part.end :] if part.end < len(text) else ""

    def give_up(self) -> None:
        """Finish the post without another call. Whatever its owner adds later is dropped."""
        draft = self.draft
        draft.text, draft.footer, draft.call, draft.open = "", "", None, False
        draft.plan = None
        self.stale = False
        self._on_change = lambda post, at_once: None

    def withdrawn(self) -> None:
        """Note that the call had no effect."""
        self.draft.call = None
        self.stale = self._news = True

    def refused(self, apology: str) -> bool:
        """Note that the chat refuses the call. Return False if it takes nothing at all, and the post is given up.

        What a message cannot be edited to say goes to a new one. A new one is tried in smaller parts, and then an
        apology takes that part's place.
        """
        draft, call = self.draft, self.draft.call
        assert call
        self.withdrawn()
        if draft.message:
            part = cut_at(draft.text, self._covered)
            self._begin_next_message(part.end, part.reopen)
            return True
        self._refusals += 1
        if self._refusals > _TRIES or draft.file or draft.only_for:
            self.give_up()
            return False
        if self._refusals == _TRIES:
            draft.call = PendingCall(
                uuid4().hex, Content(apology, author=draft.author), call.end or len(draft.text) or 1, call.reopen
            )
            draft.footer = draft.footer if call.end or draft.text else ""
            draft.plan = None
        return True

    def repeat(self) -> None:
        """Try once to make the last edit again, which readers do not notice."""
        self.stale = self._repeat = self.operation == "edit" and not self.draft.only_for
