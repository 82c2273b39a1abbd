"""Takes a checkout's work to a branch on the remote, and others' commits on that branch back into the checkout."""

import re

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.workspace.branches import commit_of, is_ancestor
from sidekicks_bridge.workspace.committing import (
    commit_leftovers,
    merge_commit,
    not_merged,
    refuse_if_unfinished,
    supersede_commit,
)
from sidekicks_bridge.workspace.diff import scope_of
from sidekicks_bridge.workspace.errors import BranchRewritten, WorkspaceError
from sidekicks_bridge.workspace.git import OBJECT_ID, Git, GitIdentity
from sidekicks_bridge.workspace.origin import Origin
from sidekicks_bridge.workspace.outgoing import OutgoingChange, read_outgoing
from sidekicks_bridge.workspace.packs import make_pack, store_pack
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.remote import GitRemote
from sidekicks_bridge.workspace.staging import StagingRepository
from sidekicks_bridge.workspace.thread_checkout import ThreadCheckout

_ATTEMPTS = 3
_BRANCH = re.compile(r"\w[\w-]*([./]\w[\w-]*)*(?<!\.lock)")


class Publisher:
    """Pushes from one checkout, and never with force. No turn may run there meanwhile.

    `pushed` is the commit that the branch had after the last call, or None before the first push. If the branch has
    lost it, `BranchRewritten` is raised, and nothing is pushed. An empty `pushed` accepts the branch as it is.
    """

    def __init__(self, checkout: ThreadCheckout, git: Git, origin: Origin, remote: GitRemote) -> None:
        """`git` runs in the checkout."""
        self._checkout = checkout
        self._git = git
        self._origin = origin
        self._remote = remote

    async def prepare(self, message: str, author: GitIdentity, mask: Masker) -> OutgoingChange | None:
        """Commit what is left, and describe what a push would publish. Return None if the thread has made nothing."""
        if not await self._checkout.exists():
            return None
        is_operators = self._checkout.is_operators
        if not is_operators:
            await commit_leftovers(self._git, message, author)
        others = filter(None, (self._remote.tip, None if is_operators else self._remote.local_tip))
        own = (await self._git.text("rev-list", "--topo-order", "--ignore-missing", "HEAD", "--not", *others)).split()
        if is_operators:
            await self._refuse_uncommitted_work(new_files=not own)
        if not own:
            return None
        async with self._origin.staging(self._remote) as (staging, base):
            await self._send(staging, own[0], base)
            return await read_outgoing(staging.git, own[0], base, set(own), mask)

    async def push(self, head: str, branch: str, pushed: str | None) -> str:
        """Push `head`, merged with any commits that others have pushed. Return the branch's commit."""
        self._check_branch(branch)
        async with self._origin.staging(self._remote) as (staging, base):
            await self._send(staging, head, base)
            for _ in range(_ATTEMPTS):
                # Without the default branch's latest commit, git would push the whole history.
                _, theirs = await staging.fetch(self._remote.default_branch, branch)
                if theirs == head:
                    return head
                if pushed and not await _is_on_branch(staging, pushed, theirs):
                    raise BranchRewritten(theirs)
                if theirs and not await is_ancestor(staging.git, theirs, head):
                    if pushed is None:
                        raise UserFacingError(GitPhrase.BRANCH_TAKEN, branch=code(branch))
                    checked_out = await commit_of(self._git, "HEAD")
                    if checked_out == theirs and await is_ancestor(staging.git, head, theirs):
                        return theirs
                    if checked_out != head:
                        raise UserFacingError(GitPhrase.OUTDATED)
                    head = await self._merge(staging, theirs, pushed, base)
                    await self._send(staging, head, base)
                if await staging.push(head, branch):
                    return head
        raise UserFacingError(GitPhrase.OUTDATED)

    async def take_in(self, branch: str, pushed: str) -> str | None:
        """Merge the commits that others have pushed. Return the branch's commit, or None if it is gone."""
        self._check_branch(branch)
        async with self._origin.staging(self._remote) as (staging, base):
            (theirs,) = await staging.fetch(branch)
            if theirs is None or theirs == pushed:
                return theirs
            if not await self._checkout.exists():
                return pushed
            await self._merge(staging, theirs, pushed, base)
            if pushed and not await _is_on_branch(staging, pushed, theirs):
                raise BranchRewritten(theirs)
            return theirs

    async def _send(self, staging: StagingRepository, commit: str, base: str | None) -> None:
        if not OBJECT_ID.fullmatch(commit):
            raise WorkspaceError("git named no valid commit")
        await store_pack(staging.git, await make_pack(self._git, commit, filter(None, [base])))

    async def _merge(self, staging: StagingRepository, theirs: str, pushed: str, base: str | None) -> str:
        """Make the branch's commit an ancestor of the checkout's, and return the checkout's."""
        git = self._git
        known = filter(None, (base, await commit_of(git, pushed)))
        await store_pack(git, await make_pack(staging.git, theirs, known))
        if self._checkout.is_operators:
            if not await is_ancestor(git, theirs, "HEAD"):
                raise not_merged(theirs)
        else:
            await refuse_if_unfinished(git)
            if await self._has_rewritten(staging, pushed, theirs):
                await supersede_commit(git, pushed)
            await merge_commit(git, theirs)
        return await git.text("rev-parse", "HEAD")

    async def _has_rewritten(self, staging: StagingRepository, pushed: str, theirs: str) -> bool:
        """Return whether the agent has amended or rebased commits that are still on the branch."""
        return await _is_on_branch(staging, pushed, theirs) and not await is_ancestor(self._git, pushed, "HEAD")

    async def _refuse_uncommitted_work(self, *, new_files: bool) -> None:
        """Beside commits, new files do not count, since a person's checkout often has stray ones."""
        await refuse_if_unfinished(self._git)
        git = await self._git.for_files()
        options = ("--porcelain", f"--untracked-files={'normal' if new_files else 'no'}", "--ignore-submodules=dirty")
        scope = scope_of(git, self._checkout.operator.info.below)
        if (await git.run("status", *options, "--", scope, limit=1)).data:
            raise UserFacingError(GitPhrase.NOT_COMMITTED)

    def _check_branch(self, branch: str) -> None:
        if branch in (self._remote.default_branch, "HEAD") or not _BRANCH.fullmatch(branch):
            raise UserFacingError(GitPhrase.BAD_BRANCH, branch=code(branch))


async def _is_on_branch(staging: StagingRepository, commit: str, tip: str | None) -> bool:
    if tip is None:
        return False
    return commit == tip or bool(await commit_of(staging.git, commit) and await is_ancestor(staging.git, commit, tip))
