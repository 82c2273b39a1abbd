"""The one error of this package."""

from collections.abc import Iterator
from contextlib import contextmanager


class WorkspaceError(Exception):
    """A short English cause, fit to quote in a thread."""


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn the system's error into ours, without the paths that it names."""
    try:
        yield
    except OSError as error:
        raise WorkspaceError(f"{failure}: {error.strerror or error}") from error
