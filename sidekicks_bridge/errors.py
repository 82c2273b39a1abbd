"""Reads the errors of concurrent tasks."""


def first_error(error: BaseException) -> BaseException:
    """What went wrong, out of the groups that tasks wrap it in."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
