"""A thread's work once it is committed and described: all that an approval is given for."""

import re
from dataclasses import dataclass
from secrets import token_hex

from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.config.forge_remotes import RepositoryAddress, match_remote
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.pull_requests.description import MAX_COMMITS, as_text, write_description
from sidekicks_bridge.pull_requests.history import WorkHistory, WorkTurn
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.room_messages import RoomMessages
from sidekicks_bridge.pull_requests.thread_locks import PullRequestLocks
from sidekicks_bridge.pull_requests.titles import as_title, branch_name
from sidekicks_bridge.store.evidence import CheckResult
from sidekicks_bridge.store.pull_requests import PullRequestRow
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.thread_git import ThreadGit
from sidekicks_bridge.workspace.git import BRIDGE_IDENTITY, GitIdentity
from sidekicks_bridge.workspace.outgoing import CommitMessage, OutgoingChange


class TurnCameBetween(Exception):
    """The thread had a turn while its work was prepared, so it is not known whose work the commit holds."""


@dataclass(frozen=True, slots=True)
class Submission:
    """One commit to push, where it goes, and what is said about it there."""

    row: PullRequestRow
    """Not stored yet, before the first push."""
    turns: list[WorkTurn]
    """One for each agent and requester whose work is in it."""
    last_turn: int
    work: ThreadGit
    change: OutgoingChange
    address: RepositoryAddress | None
    """None if no forge is configured for the remote."""
    title: str
    renames: bool
    """A person gave the title, so it also replaces that of an open pull request."""
    description: str
    check_line: str
    is_check_outdated: bool
    failed_check: str | None
    """The command line, as Markdown, if the check failed."""
    restores_commits: bool = False
    """The branch no longer has what the bridge last pushed."""

    @property
    def is_published(self) -> bool:
        return self.change.head == self.row.pushed and (self.row.number is not None or self.address is None)


class SubmissionPreparer:
    """Commits what is left in a thread's checkout, and writes the title and the description."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        threads: PullRequestLocks,
        adapter: ChatAdapter,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._config = config
        self._store = store
        self._threads = threads
        self._adapter = adapter
        self._say = say
        self._mask = mask

    async def prepare(self, author: TurnRow, channel: str, title: str = "", subject: str = "") -> Submission | None:
        """Return None if the thread has made nothing. `subject` is for the commit, in place of a title.

        Raises `TurnCameBetween` unless the thread is idle from start to end.
        """
        history = WorkHistory(self._store, author.thread)
        if self._threads.is_idle(author.thread):
            submission = await self._prepare(history, author, channel, title, subject)
            if WorkHistory(self._store, author.thread).last_turn == history.last_turn:
                return submission
        raise TurnCameBetween

    async def _prepare(
        self, history: WorkHistory, author: TurnRow, channel: str, title: str, subject: str
    ) -> Submission | None:
        work = await self._threads.work_of(author, channel)
        thread, remote, messages = author.thread, work.remote, RoomMessages(self._store, author.thread)
        row = self._store.pull_requests.get(thread, remote.url)
        after = row.pushed_turn if row else 0
        title = as_title(self._mask(title))
        suggested = title or subject or await self._title_from(history, messages, author, after)
        unnamed = self._say(PullRequestPhrase.SOME_CHANGES, agent=author.agent)
        change = await work.prepare(suggested or unnamed, _identity_of(author))
        if change is None:
            return None

        commits = await _publishable(change.commits, messages, author)
        chosen = as_title(suggested or self._title_of(change, commits, unnamed))
        if row is None:
            branch = branch_name(chosen, token_hex(2))
            row = PullRequestRow(thread, remote.url, branch, remote.default_branch, channel, author.id)
        row.channel, row.turn = channel, author.id
        check = self._store.evidence.last_check(thread)
        check_line = self._check_line(check, change)
        written = change.commits[0].body if change.commits else ""
        summary = await messages.summary(self._mask(written or history.main_reply()))
        description = write_description(summary, commits, change.stat, [check_line, self._credit(author)])
        return Submission(
            row=row,
            turns=history.work_turns(author, after),
            last_turn=(history.last_turn or author).id,
            work=work,
            change=change,
            address=match_remote(remote.url, self._config.current.bridge.forges),
            title=chosen,
            renames=bool(title),
            description=self._mask(description),
            check_line=check_line,
            is_check_outdated=check is not None and check.tree != change.tree,
            failed_check=self._command_of(check) if check and check.outcome == "failed" else None,
        )

    async def _title_from(self, history: WorkHistory, messages: RoomMessages, author: TurnRow, after: int) -> str:
        proposed = history.last_proposed_title(after, self._mask)
        if proposed and not await messages.repeating([proposed], author.requester):
            return proposed
        return history.requested_title(author, after, self._mask)

    def _title_of(self, change: OutgoingChange, commits: list[CommitMessage], unnamed: str) -> str:
        """Use the agent's first commit, else name the files."""
        subjects = [commit.subject for commit in commits if commit.subject not in ("", unnamed)]
        if subjects or not change.count.files:
            return next(iter(subjects), unnamed)
        path = change.stat.partition("|")[0].strip().rpartition("/")[2]
        others = change.count.files - 1
        return self._say(
            PullRequestPhrase.CHANGE_FILES if others else PullRequestPhrase.CHANGE_FILE, path=path, count=others
        )

    def _check_line(self, check: CheckResult | None, change: OutgoingChange) -> str:
        if check is None or check.outcome == "not run":
            return self._say(PullRequestPhrase.NOT_CHECKED)
        passed = PullRequestPhrase.CHECK_PASSED if check.tree == change.tree else PullRequestPhrase.CHECK_OUTDATED
        phrase = PullRequestPhrase.CHECK_FAILED if check.outcome == "failed" else passed
        return self._say(phrase, command=self._command_of(check))

    def _credit(self, author: TurnRow) -> str:
        credit = self._say(PullRequestPhrase.CREDIT, who=as_text(_name_of(author)), agent=code(author.agent))
        url = self._adapter.link(author.thread)
        return f"{credit} {self._say(PullRequestPhrase.THREAD_LINK, url=url)}" if url else credit

    def _command_of(self, check: CheckResult) -> str:
        return code(shorten(self._mask(check.command), 200))


async def _publishable(commits: list[CommitMessage], messages: RoomMessages, author: TurnRow) -> list[CommitMessage]:
    """Return the first commit and the latest ones, without those whose subjects repeat someone else's message."""
    shown = [*commits[:1], *commits[1:][-MAX_COMMITS:]]
    subjects = [as_title(commit.subject) for commit in shown]
    copied = await messages.repeating(subjects, author.requester)
    return [commit for commit, subject in zip(shown, subjects, strict=True) if subject not in copied]


def _name_of(turn: TurnRow) -> str:
    return shorten(as_title(turn.requester_name), 80)


def _identity_of(turn: TurnRow) -> GitIdentity:
    """The address is the bridge's, since a chat account's is unverified, and a forge would credit its owner."""
    return GitIdentity(f"{turn.agent} for {re.sub('[<>]', '', _name_of(turn))}", BRIDGE_IDENTITY.email)
