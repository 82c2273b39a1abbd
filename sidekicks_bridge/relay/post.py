"""What the chat should say in one place, and the next call that brings it closer. Pure: it makes no call itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from uuid import uuid4

from sidekicks_bridge.chat.events import MessageId, Thread, UserId
from sidekicks_bridge.chat.outgoing import Author, Button, Content, Operation
from sidekicks_bridge.masking import MASK, Masker
from sidekicks_bridge.relay.pacer import Priority
from sidekicks_bridge.relay.split import cut, with_fence_closed

_MARGIN = 1.01
"""Room for the held end of the text, which is not measured."""
_STATUS_DELAY = 0.5
"""A progress line alone waits this long before it becomes a message: text or a request often follows at once."""


@dataclass(frozen=True, slots=True)
class Call:
    """A send or an edit. It is stored before it is made, and repeated unchanged until its outcome is known."""

    key: str
    content: Content
    end: int = 0
    """If the message is full, how much of the text it takes."""
    reopen: str = ""


@dataclass(slots=True)
class Draft:
    """The stored part of a post. Full messages are behind it, so it holds only the text from the current one on."""

    thread: Thread
    owner: str = ""
    """Who writes it, so that what was left open can be taken up again after a restart."""
    agent: str | None = None
    author: Author | None = None
    notify: tuple[UserId, ...] = ()
    buttons: tuple[Button, ...] = ()
    only_for: UserId | None = None
    urgent: bool = False
    open: bool = True
    text: str = ""
    footer: str = ""
    message: MessageId | None = None
    call: Call | None = None
    id: str = field(default_factory=lambda: uuid4().hex)
    at: float = field(default_factory=time.time)


class Post:
    """Text that only grows, and a footer that changes. It takes as many messages as it needs."""

    def __init__(self, draft: Draft, mask: Masker, on_change: Callable[["Post"], None]) -> None:
        self.draft = draft
        self.first_call_at = inf
        """The wall-clock time before which nobody can have seen it."""
        self.stale = True
        """The chat may not say what it should."""
        self._mask = mask
        self._on_change = on_change
        self._chunks: list[str] = []
        self._held = ""
        self._shown: Content | None = None
        self._news = bool(draft.text)
        self._calls = 0
        self._last_call = -inf
        self._since: float | None = None
        self._repeat = False

    @property
    def started(self) -> bool:
        return self.draft.message is not None or self.draft.call is not None

    @property
    def operation(self) -> Operation:
        return "edit" if self.draft.message else "whisper" if self.draft.only_for else "send"

    @property
    def finished(self) -> bool:
        return not (self.draft.open or self.stale or self.draft.call)

    def append(self, text: str) -> None:
        self._chunks.append(text)
        self._news = True
        if len(self._chunks) == 1:
            self._changed()

    def set_footer(self, footer: str) -> None:
        if (footer := self._mask(_clean(footer))) != self.draft.footer:
            self.draft.footer = footer
            self._changed()

    def close(self, footer: str = "") -> None:
        if self.draft.urgent:  # It no longer asks anything of anyone.
            self.draft.notify = ()
        self.draft.open, self.draft.buttons = False, ()
        self.draft.footer = self._mask(_clean(footer))
        self._changed()

    def _changed(self) -> None:
        self.stale = True
        self._on_change(self)

    def absorb(self) -> None:
        """Move new chunks into the draft, masked. An end that may be half a secret or half a character is held back."""
        if self._chunks:
            text = self._held + "".join(self._chunks)
            self._chunks.clear()
            half = text[-1] if text and "\ud800" <= text[-1] <= "\udbff" else ""
            settled, held = self._mask.settle(_clean(text.removesuffix(half)))
            self.draft.text += settled
            self._held = held + half

    def stored(self) -> Draft:
        self.absorb()
        return replace(self.draft, text=self.draft.text + self._ending())

    def _ending(self) -> str:
        """What may be shown of the held end: a few letters give nothing away, and are most likely just a word's end."""
        held = _clean(self._held)
        if self.draft.open:
            return held if len(held) < 4 and held == self._held else ""
        return self._mask(held) if len(held) < 12 else MASK

    def need(self, now: float) -> tuple[Priority, float] | None:
        """How much its next call matters and when it is due, or None if the chat is up to date."""
        draft = self.draft
        if not (self.stale or draft.call):
            return None
        if self._since is None:
            self._since = now
        if draft.urgent and draft.open:
            return Priority.APPROVAL, self._since
        if draft.call or not draft.open:
            return Priority.FINAL, self._since
        if self._news and not (self._shown and self._shown.text):
            return Priority.FIRST_WORDS, self._since
        if draft.message is None:
            return Priority.FIRST_WORDS, self._since + _STATUS_DELAY
        # Each edit stores the whole message again. Slowing down with its size keeps the total in line with its length.
        pause = max(0.2 if self._news else 1.0, len(draft.text) / 12_000, self._calls / 200)
        return Priority.PROGRESS, self._last_call + min(pause, 5.0)

    def next_call(self, fullness: Callable[[Content], float], now: float) -> Call | None:
        """Decide the next call, and keep it in the draft. None if it turns out that there is nothing new to show."""
        draft = self.draft
        self.absorb()
        self.stale, self._news, self._since = False, False, None

        def content(text: str) -> Content:
            text = with_fence_closed(text) if draft.footer else text
            return Content(
                text if text.strip() else "", draft.footer, draft.author, draft.notify, draft.buttons, draft.only_for
            )

        # The footer goes with the last message, but is measured with each: the cut must not depend on being last.
        if part := cut(draft.text, lambda text: fullness(content(text)) * _MARGIN):
            self.stale = self._news = True
            call = Call(
                uuid4().hex, Content(part.head, author=draft.author, only_for=draft.only_for), part.end, part.reopen
            )
        else:
            call = Call(uuid4().hex, content(draft.text + self._ending()))
        draft.call = call
        repeat, self._repeat = self._repeat, False
        if (call.content == self._shown and not repeat) or not (call.content.text.strip() or call.content.footer):
            self.settled(draft.message, shown=self._shown)
            return None
        self.first_call_at = min(self.first_call_at, time.time())
        self._calls += 1
        self._last_call = now
        return call

    def settled(self, message: MessageId | None, shown: Content | None) -> None:
        """The call took effect."""
        draft, call = self.draft, self.draft.call
        assert call
        draft.call, draft.message, self._shown = None, message, shown
        if call.end:
            draft.text = call.reopen + draft.text[call.end :]
            draft.message = self._shown = None

    def withdrawn(self, *, message_lost: bool = False) -> None:
        """The call had no effect. If the message can no longer be edited, the text goes to a new one."""
        self.draft.call = None
        self.stale = self._news = True
        if message_lost:
            self.draft.message = self._shown = None

    def repeat(self) -> None:
        """Try once to make the last edit again, which readers do not notice."""
        self.stale = self._repeat = self.draft.message is not None


def _clean(text: str) -> str:
    """Join surrogate pairs that arrived in two chunks, and replace what no server would store."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")
