"""Turns a turn's events into its reply: text, a status line and files."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace

from sidekicks_bridge.agents.updates import AgentNotice, MediaChunk, PlanProgress, Update
from sidekicks_bridge.chat.markdown import code, plain, shorten
from sidekicks_bridge.chat.outgoing import Author, Button
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.phrases import ControlPhrase
from sidekicks_bridge.relay.plan import shown_plan
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.relay.reply import ReplyBuilder
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.store.turns import BACKGROUND, TurnRow
from sidekicks_bridge.supervisor.slots import WaitReason
from sidekicks_bridge.turns.events import (
    AgentUpdated,
    CallEnded,
    CheckStarted,
    FileProduced,
    PhaseChanged,
    ProblemNoted,
    QueuedForAgent,
    QueuedInThread,
    ReplyInterrupted,
    RequestOpened,
    SetupStarted,
    TurnEnded,
    TurnEvent,
    TurnOutcome,
    TurnPhase,
    WaitingForTerminal,
)
from sidekicks_bridge.turns.files import decode_media
from sidekicks_bridge.turns.phrases import WorkPhrase
from sidekicks_bridge.turns.summary import TurnSummary
from sidekicks_bridge.workspace.phrases import GitPhrase

_MAX_MEDIA = 20
_MAX_NOTICES = 3
_LONGEST_GIST = 160
_LINE_MARKUP = re.compile(r"^[#>+*\s-]+|\*\*|`")
LATE_TEXT = 10.0
"""For this many seconds after the turn's end, text still joins the reply's last message."""
_WAIT_PHRASES = {
    WaitReason.SLOT: Phrase.WAIT_SLOT,
    WaitReason.BUSY: Phrase.WAIT_BUSY,
    WaitReason.CHECKOUT: Phrase.WAIT_CHECKOUT,
    WaitReason.BACKOFF: Phrase.WAIT_BACKOFF,
}


class ReplyWriter:
    """Writes one turn's reply to its thread. It goes on in the post that an earlier run left open for the turn."""

    def __init__(
        self, row: TurnRow, author: Author, relay: Relay, say: Translator, mask: Masker, on_text: Callable[[], None]
    ) -> None:
        """`on_text` is called whenever the chat has taken some of the reply's text."""
        self._row = row
        self.author = author
        self._relay = relay
        self._say = say
        self._on_text = on_text
        self._owner = f"turn {row.id}"
        self._problems: list[UserFacingError] = []
        self._notices: dict[str, None] = {}
        self._mask = mask
        self._media_count = 0
        self._outcome_note = ""
        self._has_ended = False
        self._has_log = False
        self._has_remote = False
        self._plan_post: Post | None = None
        left_open = [post for post in relay.claim(self._owner) if post.draft.open]
        self.summary = TurnSummary(say)
        post = left_open[-1] if left_open else None
        self._reply = ReplyBuilder(post, self._open_post, self.summary.line, say, mask, relay.features)

    @property
    def text(self) -> str:
        """All that the agent has said, masked."""
        return self._reply.text

    @property
    def offers_diff(self) -> bool:
        """Whether the finished reply will have a button for the turn's changes."""
        return self._relay.features.buttons and self.summary.changes.files > 0

    def offer_pull_request(self) -> None:
        """Note that there is a remote to push the changes to."""
        self._has_remote = True

    def show_working(self) -> None:
        """Stop relying on the platform's status line to show that the turn is under way."""
        self._reply.show_working()

    def handle(self, event: TurnEvent) -> None:
        self.summary.handle(event)
        match event:
            case AgentUpdated(AgentNotice(text, is_warning)):
                if len(self._notices) < _MAX_NOTICES:
                    self._notices[f"{'⚠️' if is_warning else 'ℹ️'} {plain(shorten(self._mask(text), 300))}"] = None
            case AgentUpdated(PlanProgress() as plan) if self._relay.features.plans:
                self._show_plan(plan)
            case CallEnded():
                self._has_log = True
            case AgentUpdated(update):
                self._show(update)
            case PhaseChanged(sends_prompt=True):
                self._reply.move_down(self._relay.will_be_last)
                self._reply.status("")
            case PhaseChanged(before=TurnPhase.ASKING):
                self._reply.resume()
            case PhaseChanged(before=TurnPhase.CHECKING, phase=TurnPhase.RUNNING):
                self._reply.end_paragraph()
                self._reply.status(self.summary.line())
            case CheckStarted(command):
                self._reply.status(self._say(WorkPhrase.CHECKING, command=code(shorten(command, 80))))
            case RequestOpened():
                self._reply.make_way(self._relay.fits_one_message)
            case PhaseChanged(phase=TurnPhase.PREPARING):
                self._reply.status("")  # From now on the pacer keeps a call in reserve for this reply.
            case PhaseChanged(phase=TurnPhase.SUSPENDED):
                self._reply.status(self._say(Phrase.WAIT_RESTART))
            case QueuedInThread(place) if self._row.origin != BACKGROUND:
                self._reply.status(self._say(Phrase.WAIT_THREAD, place=place))
            case QueuedForAgent(position):
                self._reply.status(self._say(_WAIT_PHRASES[position.reason], place=position.place))
            case SetupStarted():
                self._reply.status(self._say(Phrase.PREPARING))
            case WaitingForTerminal():
                self._reply.status(self._say(GitPhrase.IN_TERMINAL))
            case ReplyInterrupted():
                self._reply.pause()
            case FileProduced(name, data):
                self._upload(name, data)
            case ProblemNoted(problem):
                self._problems.append(problem)
            case TurnEnded(outcome):
                self._finish(outcome)

    def notify_requester(self) -> None:
        """Ping the requester with the finished reply if it is still unsent, else with a line that gives its gist."""
        row = self._row
        if post := self._reply.unsent_post:
            post.draft.notify = (row.requester,)
            self._relay.save(post)
            return
        said = (self._outcome_note.partition("\n")[0] or _first_line(self._reply.conclusion), self.summary.line())
        gist = " · ".join(filter(None, said)) or self._say(WorkPhrase.SEE_ABOVE)
        finished = self._say(WorkPhrase.FINISHED, agent=plain(self.author.title), gist=gist)
        self._relay.notify(row.thread, finished, row.requester, row.id)

    def _show(self, update: Update) -> None:
        file = decode_media(update) if isinstance(update, MediaChunk) and self._media_count < _MAX_MEDIA else None
        if file:
            self._media_count += 1
            self._reply.pause()
            self._upload(*file)
        else:
            self._reply.update(update)

    def _show_plan(self, progress: PlanProgress) -> None:
        """Keep the plan in a message of its own, since each edit folds it shut. The reply goes on below it."""
        if self._has_ended or not progress.steps:
            return
        plan = shown_plan(progress, self._mask)
        if self._plan_post:
            self._plan_post.set_plan(plan)
            return
        self._reply.pause()
        self._plan_post = self._relay.open(replace(self._draft(), owner="", buttons=()))
        self._plan_post.set_plan(plan)
        self._reply.show_progress()

    def _finish(self, outcome: TurnOutcome) -> None:
        self._outcome_note, self._has_ended = outcome.note, True
        if self._plan_post:
            self._plan_post.close()
        self._reply.may_be_empty |= self._row.origin == BACKGROUND
        problems = (problem.translated(self._say) for problem in self._problems)
        self._reply.finish(outcome.note, *problems, *self._notices, buttons=self._last_buttons(outcome))
        asyncio.get_running_loop().call_later(LATE_TEXT, self._reply.forget)

    def _last_buttons(self, outcome: TurnOutcome) -> tuple[Button, ...]:
        """Return a button for each command that has something to do with what the turn has left."""
        offers = (
            (Verb.LOG, ControlPhrase.LOG, self._relay.features.buttons and self._has_log),
            (Verb.DIFF, ControlPhrase.DIFF, self.offers_diff),
            (Verb.PR, ControlPhrase.PULL_REQUEST, self._has_remote and outcome.state == "done"),
        )
        return tuple(
            Button(self._say(label), ChatCommand(verb, agents=(self._row.agent,), token=str(self._row.id)).as_value())
            for verb, label, is_offered in offers
            if is_offered
        )

    def _upload(self, name: str, data: bytes) -> None:
        self._relay.upload(self._draft(), name, data)
        self._reply.may_be_empty = True

    def _open_post(self) -> Post:
        return self._relay.open(self._draft(), self._on_text)

    def _draft(self) -> PostDraft:
        row = self._row
        stop = Button(self._say(Phrase.STOP), ChatCommand(Verb.STOP, token=str(row.id)).as_value())
        return PostDraft(row.thread, self._owner, row.agent, self.author, buttons=(stop,), turn=row.id)


def _first_line(text: str) -> str:
    """Return the first line that has words and is no heading or fence, as plain text."""
    lines = (line for line in text[:4000].splitlines() if not line.lstrip().startswith(("#", "```", "|")))
    first = next((line for line in lines if any(map(str.isalnum, line))), "")
    return plain(shorten(_LINE_MARKUP.sub("", first), _LONGEST_GIST))
