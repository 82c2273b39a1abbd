"""Turns an agent's updates into the posts of one reply."""

from collections.abc import Callable

from sidekicks_bridge.agents.updates import MediaChunk, PlanProgress, TextChunk, ToolCall, Update
from sidekicks_bridge.chat.markdown import code, plain, shorten, well_formed
from sidekicks_bridge.chat.outgoing import Features
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.post import Post

MAX_REPLY = 1_048_576
"""Characters."""


class ReplyBuilder:
    """Builds a reply's text and its progress line, over as many posts as interruptions need."""

    def __init__(
        self, post: Post | None, open_post: Callable[[], Post], say: Translator, mask: Masker, features: Features
    ) -> None:
        self._features = features
        self.has_files = False
        self._post = post
        self._open_post = open_post
        self._say = say
        self._mask = mask
        self._chunks: list[str] = []
        self._length = 0
        self._held = ""
        self._post_has_text = False
        self._new_paragraph = False
        self._message: object = None
        self._running: dict[str, ToolCall] = {}
        self._outcomes: dict[str, str | None] = {}
        self._failed = 0
        self._plan: PlanProgress | None = None
        self._last_lines: tuple[str, ...] = ()

    @property
    def _over(self) -> bool:
        return bool(self._last_lines)

    @property
    def text(self) -> str:
        return self._mask(well_formed("".join(self._chunks)))

    def update(self, update: Update | None) -> None:
        match update:
            case TextChunk(text, message):
                self._new_paragraph |= None not in (message, self._message) and message != self._message
                self._message = message
                self._write(text)
            case MediaChunk(kind):
                self._write(self._say(Phrase.UNSHOWN, kind=plain(shorten(kind, 20))))
            case ToolCall() if not self._over:
                self._new_paragraph |= update.id not in self._outcomes
                self._track(update)
                self.status(self._progress())
            case PlanProgress() if not self._over:
                self._plan = update
                self.status(self._progress())

    def status(self, line: str) -> None:
        """Set the line under the text. A message that has no text cannot be left with nothing."""
        if self._over:
            return
        post = self._current()
        blank = (post.started or not self._features.typing) and not self._post_has_text
        post.set_footer(line or (self._say(Phrase.WORKING) if blank else ""))

    def move_down(self, is_last: Callable[[Post], bool]) -> None:
        """Go on in a new message if something was posted below this one while the turn waited."""
        if self._post and self._post.started and not is_last(self._post):
            self.pause()

    def pause(self) -> None:
        """Close the message, so that the reply goes on below whatever is posted next."""
        if post := self._post:
            self._held = post.hand_on()
            post.close(self._placeholder())
        self._post, self._post_has_text, self._new_paragraph = None, False, True

    def finish(self, outcome: str, *notes: str) -> None:
        """Replace the progress line by a summary. Text that comes late still joins the last message."""
        self._last_lines = (outcome, *notes)
        self._close()

    def _close(self) -> None:
        outcome, *notes = self._last_lines
        outcome = outcome or ("" if self._length or self.has_files else self._say(Phrase.EMPTY))
        footer = "\n\n".join(filter(None, (self._summary(), outcome, *notes)))
        if self._post or footer:
            self._current().close(footer or self._placeholder())

    def _placeholder(self) -> str:
        """A message that only ever showed progress is removed or, where that would leave a trace, points onwards."""
        blank = self._post and self._post.started and not self._post_has_text
        return self._say(Phrase.CONTINUED) if blank and not self._features.deletes else ""

    def forget(self) -> None:
        """Free the memory of a finished reply. Text that comes later still begins a new message."""
        self._post, self._post_has_text, self._failed = None, False, 0
        self._chunks, self._running, self._outcomes, self._last_lines = [], {}, {}, ("",)

    def _current(self) -> Post:
        if self._post is None:
            self._post = self._open_post()
            self._post.follows = self._held
        return self._post

    def _write(self, text: str) -> None:
        if not self._post_has_text:
            text = text.lstrip("\r\n") if text.strip() else ""
        text = text[: MAX_REPLY - self._length]
        if not text:
            return
        self._length += len(text)
        gap = "\n\n" if self._new_paragraph else ""
        self._chunks.append(gap + text if self._chunks else text)
        self._current().append(gap + text if self._post_has_text else text)
        self._new_paragraph = False
        if not self._post_has_text:
            self._post_has_text = True
            if self._over:
                self._close()
            else:
                self.status(self._progress())

    def _track(self, update: ToolCall) -> None:
        before = self._outcomes.get(update.id)
        status = self._outcomes[update.id] = update.status or before
        self._failed += (status == "failed") - (before == "failed")
        if status in ("completed", "failed"):
            self._running.pop(update.id, None)
        else:
            earlier = self._running.get(update.id)
            self._running[update.id] = earlier.merged(update) if earlier else update

    def _progress(self) -> str:
        parts = []
        if (plan := self._plan) and plan.total:
            parts.append(f"📋 {plan.done}/{plan.total} {plain(self._short(plan.current))}".rstrip())
        if self._running:
            call = next(reversed(self._running.values()))
            parts.append(f"🔧 {code(self._short(call.title or call.kind or '…'))}")
        elif self._outcomes:
            parts.append(self._summary())
        return " · ".join(parts)

    def _summary(self) -> str:
        count = len(self._outcomes)
        calls = self._say(Phrase.ONE_TOOL) if count == 1 else self._say(Phrase.TOOLS, count=count) if count else ""
        return self._say(Phrase.TOOLS_FAILED, calls=calls, count=self._failed) if self._failed else calls

    def _short(self, text: str) -> str:
        return shorten(self._mask(text), 80)
