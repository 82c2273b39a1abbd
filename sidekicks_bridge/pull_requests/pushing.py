"""Pushes an approved submission, and opens or updates its pull request."""

from dataclasses import replace

import anyio

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.forges.port import ForgeError, ForgeRepository, PullRequest, PullRequestText
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.pull_requests.approval import SubmissionApproval
from sidekicks_bridge.pull_requests.description import with_description
from sidekicks_bridge.pull_requests.links import link_to
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.submission import Submission
from sidekicks_bridge.store.pull_requests import PullRequestStore
from sidekicks_bridge.workspace.errors import BranchRewritten


class SubmissionPusher:
    """Each step is stored as it is done, and is harmless to repeat, so a second `!pr` completes a broken one."""

    def __init__(
        self,
        store: PullRequestStore,
        clients: ForgeClients,
        approval: SubmissionApproval,
        audit: AuditRecorder,
        say: Translator,
    ) -> None:
        self._store = store
        self._clients = clients
        self._approval = approval
        self._audit = audit
        self._say = say

    async def push(self, submission: Submission, superseded: anyio.Event) -> str:
        """Return what to tell the thread, whether or not it worked, or nothing if a card was not approved."""
        try:
            return await self._push(submission)
        except BranchRewritten:
            submission = replace(submission, restores_commits=True)
        return await self._push(submission) if await self._approval.is_given(submission, None, superseded) else ""

    async def _push(self, submission: Submission) -> str:
        row, say = submission.row, self._say
        repository = self._clients.repository(submission.address) if submission.address else None
        try:
            pull = await repository.get(row.number) if repository and row.number else None
            if pull and pull.state != "open":
                return say(PullRequestPhrase.ALREADY_ENDED, link=link_to(row))
            await self._push_branch(submission)
        except UserFacingError as error:
            return f"{error.translated(say)}\n\n{say(PullRequestPhrase.WORK_IS_KEPT)}"
        if repository is None:
            return say(PullRequestPhrase.PUSHED, branch=code(row.branch), remote=code(row.remote))
        try:
            return await self._open_or_update(submission, repository, pull)
        except ForgeError as error:
            return f"{error.translated(say)}\n\n{say(PullRequestPhrase.PUSHED_ONLY, branch=code(row.branch))}"

    async def _push_branch(self, submission: Submission) -> None:
        row, turn = submission.row, submission.turns[0]
        self._store.save(row)  # So that a repeat uses the same branch.
        expected = "" if submission.restores_commits else row.pushed
        row.pushed = await submission.work.push(submission.change.head, row.branch, expected)
        row.pushed_turn = submission.last_turn
        self._store.save(row)
        self._store.clear_fix_needs_approval(row)
        self._audit.record("", "pushed", row.thread, turn.agent, f"{row.pushed} to {row.branch} of {row.remote}")

    async def _open_or_update(
        self, submission: Submission, repository: ForgeRepository, pull: PullRequest | None
    ) -> str:
        row, is_new = submission.row, submission.row.number is None
        must_be_draft = submission.failed_check is not None
        # An earlier attempt may have opened it without hearing the answer.
        pull = pull or await repository.find(row.branch, row.base)
        if pull is None:
            text = PullRequestText(submission.title, submission.description, must_be_draft)
            pull = await repository.create(row.branch, row.base, text)
            row.made_draft = must_be_draft
        else:
            stays_draft = pull.text.draft and not (row.made_draft or is_new)
            body = with_description(pull.text.body, submission.description)
            text = replace(pull.text, body=body, draft=must_be_draft or stays_draft)
            text = replace(text, title=submission.title) if submission.renames else text
            if text != pull.text:
                await repository.update(pull.number, text)
            row.made_draft = must_be_draft and not stays_draft
        row.number, row.url = pull.number, pull.url
        self._store.save(row)

        phrase = PullRequestPhrase.OPENED if is_new else PullRequestPhrase.UPDATED
        told = self._say(phrase, link=link_to(row), title=plain(text.title), commit=code((row.pushed or "")[:10]))
        if must_be_draft:
            return f"{told}\n\n{self._say(PullRequestPhrase.AS_DRAFT, command=submission.failed_check)}"
        return told
