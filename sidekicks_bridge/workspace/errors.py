"""The errors that this package raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sidekicks_bridge.chat.markdown import code, listed
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.workspace.phrases import GitPhrase

_MAX_PATHS = 10


class WorkspaceError(Exception):
    """A problem with a workspace, a worktree or its files. The text is short English that a thread can be shown."""


class MergeConflict(UserFacingError):
    """Someone else's commit cannot be merged. The checkout is as it was, and its repository has that commit."""

    def __init__(self, commit: str, paths: Sequence[str]) -> None:
        super().__init__(GitPhrase.CONFLICT, command=code(f"git merge {commit[:12]}"), paths=some_paths(paths))
        self.commit = commit
        self.paths = paths


class BranchRewritten(Exception):
    """The remote's branch no longer has the commit that it had. `commit` is its new one, or None if it is gone."""

    def __init__(self, commit: str | None) -> None:
        super().__init__(commit)
        self.commit = commit


class FetchFailed(UserFacingError):
    """A thread starts from an old copy of the default branch."""

    def __init__(self, reason: UserFacingError) -> None:
        super().__init__(GitPhrase.NOT_FETCHED, reason=reason)
        self._reason = reason

    def translated(self, say: Translator) -> str:
        return say(self.phrase, reason=self._reason.translated(say).removeprefix("⚠️ "))


def some_paths(paths: Sequence[str]) -> str:
    """List the first few paths for a chat message."""
    return listed(paths[:_MAX_PATHS]) + (", …" if len(paths) > _MAX_PATHS else "")


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn an `OSError` into a `WorkspaceError` that starts with `failure` and names no path."""
    try:
        yield
    except OSError as error:
        raise WorkspaceError(f"{failure}: {error.strerror or error}") from error
