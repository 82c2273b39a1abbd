"""What the bridge says, and each platform's limits on saying it."""

from dataclasses import dataclass, replace
from typing import Literal

from sidekicks_bridge.chat.events import UserId


@dataclass(frozen=True, slots=True)
class Author:
    """The name and icon under which an agent posts."""

    title: str
    icon: str = ""
    name: str = ""
    """The agent's, for a platform on which it has an account of its own."""


FieldKind = Literal["text", "integer", "number", "one option", "several options"]


@dataclass(frozen=True, slots=True)
class FormField:
    """One input of a form. Its texts are plain, not Markdown."""

    label: str
    kind: FieldKind = "text"
    hint: str = ""
    options: tuple[str, ...] = ()
    is_required: bool = False
    initial: tuple[str, ...] = ()
    """What it holds at first, written as an entry of `Form`."""


@dataclass(frozen=True, slots=True)
class Form:
    """A dialog that a button opens.

    Submitting it is a `Click` whose value is the button's, followed by a JSON list with an entry for each field. An
    entry is a list of strings: the typed text, or the positions of the chosen options, or nothing.
    """

    title: str
    text: str
    fields: tuple[FormField, ...]
    submit: str
    cancel: str


@dataclass(frozen=True, slots=True)
class Button:
    """A button under a message."""

    label: str
    value: str
    """Comes back in the `Click`."""
    style: Literal["plain", "go", "stop"] = "plain"
    form: Form | None = None
    """Where it cannot be opened, the press is an ordinary `Click`."""


StepState = Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True, slots=True)
class PlanStep:
    """One step of an agent's plan, as plain text."""

    text: str
    state: StepState


@dataclass(frozen=True, slots=True)
class Plan:
    """An agent's list of steps, under a title in plain text."""

    title: str
    steps: tuple[PlanStep, ...]

    def halted(self) -> "Plan":
        """Return the plan with no step in progress."""
        steps = (replace(step, state="pending") if step.state == "in_progress" else step for step in self.steps)
        return replace(self, steps=tuple(steps))


@dataclass(frozen=True, slots=True)
class Upload:
    """A file to post."""

    name: str
    mime: str
    path: str
    """The bridge's own copy, which stays until the send is settled."""


@dataclass(frozen=True, slots=True)
class Content:
    """One chat message. An adapter shows its Markdown as inert text: it pings, embeds and fetches nothing."""

    text: str = ""
    footer: str = ""
    """The bridge's own line under the text."""
    author: Author | None = None
    """The agent that speaks; None for the bridge itself."""
    notify: tuple[UserId, ...] = ()
    """The only people whom the message pings. The adapter names them before the footer."""
    buttons: tuple[Button, ...] = ()
    only_for: UserId | None = None
    """Shown to this person alone where the platform can, and never edited. It answers a click or a reaction."""
    file: Upload | None = None
    """A message with a file has no text, and is never edited."""
    plan: Plan | None = None
    """A message with a plan has no text. Only where `Features.plans` is set."""

    @property
    def is_blank(self) -> bool:
        return not (self.text.strip() or self.footer or self.file or self.plan)


@dataclass(frozen=True, slots=True)
class Features:
    """What a platform can do beyond posting and editing."""

    buttons: bool
    typing: bool
    """Without a typing notice, a turn that has said nothing yet shows a line instead."""
    deletes: bool = False
    """A message can be removed without a trace, which an edit to no text and no footer then does."""
    status: bool = False
    """A thread has a status line for an agent at work. The platform may refuse it, or take it and not show it."""
    plans: bool = False
    """A plan is shown as a list, in a message of its own. Else the progress line names its current step."""


Operation = Literal["send", "edit", "whisper", "upload"]


@dataclass(frozen=True, slots=True)
class Budget:
    """A platform's default rate limit, as a token bucket. Calls whose budgets are equal share it."""

    name: str
    per_second: float
    burst: int
    firm: bool = False
    """Documented and the same for everyone, so never tried beyond. Else the real limit is learned."""
