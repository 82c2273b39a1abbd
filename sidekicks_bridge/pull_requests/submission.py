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
from sidekicks_bridge.pull_requests.description import as_text, write_description
from sidekicks_bridge.pull_requests.history import WorkHistory, WorkTurn
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.titles import as_title, branch_name
from sidekicks_bridge.store.evidence import CheckResult
from sidekicks_bridge.store.pull_requests import PullRequestRow
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.thread_work import ThreadWork
from sidekicks_bridge.workspace.git import BRIDGE_IDENTITY, GitIdentity
from sidekicks_bridge.workspace.outgoing import OutgoingChange


@dataclass(frozen=True, slots=True)
class Submission:
    """One commit to push, where it goes, and what is said about it there."""

    row: PullRequestRow
    """Not stored yet, before the first push."""
    turns: list[WorkTurn]
    """One for each agent whose work is in it."""
    last_turn: int
    work: ThreadWork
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

    @property
    def is_published(self) -> bool:
        return self.change.head == self.row.pushed and (self.row.number is not None or self.address is None)


class SubmissionPreparer:
    """Commits what is left in a thread's checkout, and writes the title and the description."""

    def __init__(self, config: LiveConfig, store: Store, adapter: ChatAdapter, say: Translator, mask: Masker) -> None:
        self._config = config
        self._store = store
        self._adapter = adapter
        self._say = say
        self._mask = mask

    async def prepare(
        self, author: TurnRow, channel: str, work: ThreadWork, title: str = "", subject: str = ""
    ) -> Submission | None:
        """Return None if the thread has made nothing. `subject` is for the commit, in place of a title."""
        thread, remote, history = author.thread, work.remote, WorkHistory(self._store, author.thread)
        row = self._store.pull_requests.get(thread, remote.url)
        after = row.pushed_turn if row else 0
        suggested = self._mask(title or subject or history.title(author, after))
        unnamed = self._say(PullRequestPhrase.SOME_CHANGES, agent=author.agent)
        change = await work.prepare(suggested or unnamed, _identity_of(author))
        if change is None:
            return None

        history = WorkHistory(self._store, thread)  # A turn may have got the checkout first.
        chosen = as_title(suggested or self._title_of(change, unnamed))
        if row is None:
            branch = branch_name(chosen, token_hex(2))
            row = PullRequestRow(thread, remote.url, branch, remote.default_branch, channel, author.id)
        row.channel, row.turn = channel, author.id
        check = self._store.evidence.last_check(thread)
        check_line = self._check_line(check, change)
        summary = await history.summary("\n\n".join(commit.body for commit in change.commits[:1]))
        description = write_description(summary, change.commits, change.stat, [check_line, self._credit(author)])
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
            failed_check=_command_of(check) if check and check.outcome == "failed" else None,
        )

    def _title_of(self, change: OutgoingChange, unnamed: str) -> str:
        """Use the agent's first commit, else name the files."""
        subjects = [commit.subject for commit in change.commits if commit.subject not in ("", unnamed)]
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
        return self._say(phrase, command=_command_of(check))

    def _credit(self, author: TurnRow) -> str:
        credit = self._say(PullRequestPhrase.CREDIT, who=as_text(_name_of(author)), agent=code(author.agent))
        url = self._adapter.link(author.thread)
        return f"{credit} {self._say(PullRequestPhrase.THREAD_LINK, url=url)}" if url else credit


def _command_of(check: CheckResult) -> str:
    return code(shorten(check.command, 200))


def _name_of(turn: TurnRow) -> str:
    return shorten(as_title(turn.requester_name), 80)


def _identity_of(turn: TurnRow) -> GitIdentity:
    """The address is the bridge's, since a chat account's is unverified, and a forge would credit its owner."""
    return GitIdentity(f"{turn.agent} for {re.sub('[<>]', '', _name_of(turn))}", BRIDGE_IDENTITY.email)
