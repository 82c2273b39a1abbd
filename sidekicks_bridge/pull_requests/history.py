"""Reads from a thread's turns whose work it is, and what was said about it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from sidekicks_bridge.chat.events import Thread, UserId
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.pull_requests.titles import proposed_title, title_from_request
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry
from sidekicks_bridge.store.turns import TurnRow

_MAX_ENTRIES = 200


@dataclass(slots=True)
class WorkTurn(TurnRow):
    """Stands for one person's work with one agent. `fourEyes` shuts out all who asked for any of what is pushed."""

    contributors: tuple[UserId, ...] = ()

    @property
    def askers(self) -> tuple[UserId, ...]:
        return self.requester, *self.contributors


class WorkHistory:
    """One thread's turns, as they were when it was made."""

    def __init__(self, store: Store, thread: Thread) -> None:
        found = store.pull_requests.turns_of(thread)
        self._turns = [turn for turn, _ in found]
        self._changing = [turn for turn, changed in found if changed]
        self._store = store
        self._thread = thread

    @cached_property
    def _entries(self) -> list[TranscriptEntry]:
        return self._store.transcript.since(self._thread, 0, _MAX_ENTRIES)

    @property
    def last_turn(self) -> TurnRow | None:
        return next((turn for turn in reversed(self._turns) if turn.state != "steered"), None)

    def author(self, agents: Collection[str]) -> TurnRow | None:
        """Return the last turn of these agents that changed files, else their last turn."""
        return next((turn for turn in reversed([*self._turns, *self._changing]) if turn.agent in agents), None)

    def turns_after(self, turn: int) -> list[TurnRow]:
        return [later for later in self._turns if later.id > turn]

    def changes_after(self, turn: int) -> list[TurnRow]:
        """Return the later turns that changed files or may have: only a whole turn's changes are counted."""
        counted = {each.id for each in self._changing}
        return [
            later for later in self.turns_after(turn) if later.id in counted or later.state != "done" or not counted
        ]

    def work_turns(self, author: TurnRow, after: int) -> list[WorkTurn]:
        """Return one turn for each agent and requester with changes since a turn, beginning with the author."""
        changes = [author, *reversed(self.changes_after(after))]
        contributors = tuple(dict.fromkeys(user for turn in changes for user in turn.askers))
        latest: dict[tuple[str, UserId], WorkTurn] = {}
        for turn in changes:
            fields = {name: getattr(turn, name) for name in TurnRow.__slots__}
            latest.setdefault((turn.agent, turn.requester), WorkTurn(**fields, contributors=contributors))
        return list(latest.values())

    def last_proposed_title(self, after: int, mask: Masker) -> str:
        """Return the last title that an agent has proposed since a turn, if any."""
        titles = (proposed_title(mask(self._reply_to(turn))) for turn in reversed(self.turns_after(after)))
        return next(filter(None, titles), "")

    def requested_title(self, author: TurnRow, after: int, mask: Masker) -> str:
        """Return a title from the requester's own words, if they make one."""
        own = [turn for turn in self._requested_changes(after) if set(turn.askers) == {author.requester}]
        return title_from_request(mask(own[0].prompt or "")) if own else ""

    def main_reply(self) -> str:
        """Return the reply that sums up the work: the first to propose a pull request, else the first with a change."""
        proposals = [
            reply for reply in map(self._reply_to, self._turns[-_MAX_ENTRIES:]) if proposed_title(reply) is not None
        ]
        replies = [*proposals, *map(self._reply_to, self._requested_changes(0)[-_MAX_ENTRIES:])]
        return next(filter(None, replies), "")

    def _requested_changes(self, after: int) -> list[TurnRow]:
        return [turn for turn in self.changes_after(after) if not (turn.origin or turn.handed_by)]

    def _reply_to(self, turn: TurnRow) -> str:
        """A reply is stored just after its turn's end."""
        replies = (entry for entry in self._entries if entry.agent == turn.agent and 0 <= entry.at - turn.changed < 1)
        return next((entry.text for entry in replies), "")
