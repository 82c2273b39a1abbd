"""The error that this package raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class WorkspaceError(Exception):
    """A problem with a workspace, a worktree or its files. The text is short English that a thread can be shown."""


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn an `OSError` into a `WorkspaceError` that starts with `failure` and names no path."""
    try:
        yield
    except OSError as error:
        raise WorkspaceError(f"{failure}: {error.strerror or error}") from error
