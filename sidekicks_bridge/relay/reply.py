"""Turns an agent's updates into the posts of one reply."""

from collections.abc import Callable

from sidekicks_bridge.agents.updates import MediaChunk, PlanProgress, TextChunk, ToolCall, Update
from sidekicks_bridge.chat.markdown import code, plain, shorten, well_formed
from sidekicks_bridge.chat.outgoing import Button, Features
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.plan import plan_title
from sidekicks_bridge.relay.post import Post

MAX_REPLY = 1_048_576
"""Characters."""


class ReplyBuilder:
    """Builds a reply's text and its progress line, over as many posts as interruptions need."""

    def __init__(
        self,
        post: Post | None,
        open_post: Callable[[], Post],
        summary: Callable[[], str],
        say: Translator,
        mask: Masker,
        features: Features,
    ) -> None:
        """`summary` says in a line what the turn has run so far."""
        self._features = features
        self._needs_working_line = not (features.typing or features.status)
        self.may_be_empty = False
        """It has files, or nobody asked for it, so a lack of text needs no explanation."""
        self._post = post
        self._open_post = open_post
        self._summary = summary
        self._say = say
        self._mask = mask
        self._chunks: list[str] = []
        self._length = 0
        self._held = ""
        self._post_has_text = False
        self._new_paragraph = False
        self._message: object = None
        self._last_paragraph = 0
        self._has_asked = False
        self._running: dict[str, ToolCall] = {}
        self._plan: PlanProgress | None = None
        self._last_lines: tuple[str, ...] = ()
        self._last_buttons: tuple[Button, ...] = ()

    @property
    def _over(self) -> bool:
        return bool(self._last_lines)

    @property
    def text(self) -> str:
        return self._mask(well_formed("".join(self._chunks)))

    @property
    def conclusion(self) -> str:
        """What the agent said after its last tool call, or else last."""
        return self._mask(well_formed("".join(self._chunks[self._last_paragraph :]))).strip()

    @property
    def unsent_post(self) -> Post | None:
        """Its last post, if no message has been made for that yet."""
        return self._post if self._post and not self._post.started else None

    def update(self, update: Update | None) -> None:
        match update:
            case TextChunk(text, message):
                self._new_paragraph |= None not in (message, self._message) and message != self._message
                self._message = message
                self._write(text)
            case MediaChunk(kind):
                self._write(self._say(Phrase.UNSHOWN, kind=plain(shorten(self._mask(kind), 20))))
            case ToolCall() if not self._over:
                self._track(update)
                self.show_progress()
            case PlanProgress() if not self._over:
                self._plan = update
                self.show_progress()

    def status(self, line: str) -> None:
        """Set the line under the text. A message that has no text cannot be left with nothing."""
        if self._over:
            return
        post = self._current()
        blank = (post.started or self._needs_working_line) and not self._post_has_text
        post.set_footer(line or (self._say(Phrase.WORKING) if blank else ""))

    def show_working(self) -> None:
        """From now on, say that the turn is under way while there is nothing else to show."""
        self._needs_working_line = True
        if self._post and not self._post.draft.footer:
            self.status("")

    def show_progress(self) -> None:
        self.status(self._progress())

    def move_down(self, will_be_last: Callable[[Post], bool]) -> None:
        """Go on in a new message if something was posted below this one while the turn waited."""
        if self._post and self._post.started and not will_be_last(self._post):
            self.pause()

    def make_way(self, can_defer: Callable[[Post], bool]) -> None:
        """Let a request go first. Text that is not shown yet stays for the next message, so it costs no call."""
        self._has_asked = self._new_paragraph = True
        if post := self._post:
            if post.started:
                post.draft.is_deferred = can_defer(post)
                self.pause()
            else:
                post.hold()

    def resume(self) -> None:
        """Go on after the last open request."""
        if self._post:
            self._post.release()

    def end_paragraph(self) -> None:
        self._new_paragraph = True

    def pause(self) -> None:
        """Close the message, so that the reply goes on below whatever is posted next."""
        if post := self._post:
            self._held = post.hand_on()
            post.close(self._placeholder())
        self._post, self._post_has_text, self._new_paragraph = None, False, True

    def finish(self, outcome: str, *notes: str, buttons: tuple[Button, ...] = ()) -> None:
        """Replace the progress line by a summary. Text that comes late still joins the last message."""
        self._last_lines, self._last_buttons = (outcome, *notes), buttons
        self._close()

    def _close(self) -> None:
        outcome, *notes = self._last_lines
        outcome = outcome or ("" if self._length or self.may_be_empty else self._say(Phrase.EMPTY))
        footer = "\n\n".join(filter(None, (self._summary(), outcome, *notes)))
        if self._post or footer:
            self._current().close(footer or self._placeholder(), self._last_buttons)

    def _placeholder(self) -> str:
        """A message that only ever showed progress is removed or, where that would leave a trace, points onwards."""
        blank = self._post and self._post.started and not self._post_has_text
        return self._say(Phrase.CONTINUED) if blank and not self._features.deletes else ""

    def forget(self) -> None:
        """Free the memory of a finished reply. Text that comes later still begins a new message."""
        self._post, self._post_has_text, self._has_asked = None, False, False
        self._chunks, self._running, self._last_lines = [], {}, ("",)
        self._summary, self._last_buttons = str, ()

    def _current(self) -> Post:
        if self._post is None:
            self._post = self._open_post()
            self._post.follows = self._held
            self._post.is_between_requests = self._has_asked
        return self._post

    def _write(self, text: str) -> None:
        if not self._post_has_text:
            text = text.lstrip("\r\n") if text.strip() else ""
        text = text[: MAX_REPLY - self._length]
        if not text:
            return
        self._length += len(text)
        gap = "\n\n" if self._new_paragraph else ""
        if gap:
            self._last_paragraph = len(self._chunks)
        self._chunks.append(gap + text if self._chunks else text)
        self._current().append(gap + text if self._post_has_text else text)
        self._new_paragraph = False
        if not self._post_has_text:
            self._post_has_text = True
            if self._over:
                self._close()
            else:
                self.show_progress()

    def _track(self, update: ToolCall) -> None:
        earlier = self._running.pop(update.id, None)
        self._new_paragraph |= earlier is None
        if update.status not in ("completed", "failed"):
            self._running[update.id] = earlier.merged(update) if earlier else update

    def _progress(self) -> str:
        parts = []
        if self._plan and self._plan.steps:
            parts.append(plain(plan_title(self._plan, self._mask)))
        if self._running:
            call = next(reversed(self._running.values()))
            parts.append(f"🔧 {code(self._short(call.title or call.kind or '…'))}")
        elif summary := self._summary():
            parts.append(summary)
        return " · ".join(parts)

    def _short(self, text: str) -> str:
        return shorten(self._mask(text), 80)
