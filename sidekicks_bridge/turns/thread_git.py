"""A thread's work in git, as `!pr` and the care of a pull request need it."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from sidekicks_bridge.boundary.checkout_lock import CheckoutLock, LockHolder
from sidekicks_bridge.boundary.origins import OriginRegistry
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.git import GitIdentity
from sidekicks_bridge.workspace.origin import Origin
from sidekicks_bridge.workspace.outgoing import OutgoingChange
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.publishing import Publisher
from sidekicks_bridge.workspace.remote import GitRemote
from sidekicks_bridge.workspace.thread_checkout import ThreadCheckout


class ThreadGit:
    """Each call waits for the turns in the checkout, so none may be made from one. Failures are `UserFacingError`.

    `pushed` is the commit that `push` or `take_in` last returned for the branch.
    """

    def __init__(
        self,
        checkout: ThreadCheckout,
        origin: Origin,
        remote: GitRemote,
        origins: OriginRegistry,
        locks: Sequence[CheckoutLock],
        on_removed: Callable[[], None],
        mask: Masker,
    ) -> None:
        self.remote = remote
        self.is_own = checkout.worktree is not None
        """Whether the checkout is this thread's alone."""
        self._checkout = checkout
        self._origin = origin
        self._origins = origins
        self._locks = locks
        self._on_removed = on_removed
        self._mask = mask

    async def prepare(self, message: str, author: GitIdentity) -> OutgoingChange | None:
        """Commit what is left, and describe what a push would publish. Return None if the thread has made nothing."""
        if any(lock.is_in_terminal() for lock in self._locks):
            raise UserFacingError(GitPhrase.CLOSE_TERMINAL)
        await self._origins.refresh(self._origin)  # If it fails, so will the push, which then says why.
        async with self._publisher() as publisher:
            return await publisher.prepare(message, author, self._mask)

    async def push(self, head: str, branch: str, pushed: str | None) -> str:
        """Push `head`, merged with any commits that others have pushed. Return the branch's commit."""
        async with self._publisher() as publisher:
            return await publisher.push(head, branch, pushed)

    async def take_in(self, branch: str, pushed: str) -> str | None:
        """Merge the commits that others have pushed. Return the branch's commit, or None if it is gone."""
        async with self._publisher() as publisher:
            return await publisher.take_in(branch, pushed)

    async def remove(self, pushed: str) -> bool:
        """Clear the checkout after a merge or a close. Return False, and keep it, if it has work beyond `pushed`."""
        await self._origins.refresh(self._origin)
        async with self._alone():
            is_cleared = await self._checkout.clear(pushed)
            if is_cleared and self.is_own:
                self._on_removed()
        return is_cleared

    @asynccontextmanager
    async def _publisher(self) -> AsyncIterator[Publisher]:
        async with self._alone():
            remote = await self._origin.read()
            if remote is None or remote.url != self.remote.url:
                raise UserFacingError(GitPhrase.NO_REMOTE)
            async with self._checkout.git.in_one_shell() as git:
                yield Publisher(self._checkout, git, self._origin, remote)

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        try:
            with explained("the checkout cannot be used"):
                async with AsyncExitStack() as stack:
                    for lock in self._locks:
                        await stack.enter_async_context(lock.held_by(LockHolder.BRIDGE))
                    yield
        except WorkspaceError as error:
            raise UserFacingError(Phrase.WORKSPACE, detail=code_block(self._mask(str(error)))) from error
