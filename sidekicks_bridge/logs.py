"""One masked log on stderr: readable on a terminal, JSON otherwise.

What people and agents wrote stays out of it, unless the operator asks. It could come in by four ways: a field named
`detail`, a quotation in a code block, an exception's message, and a library's own words.
"""

import logging
import os
import sys
import traceback
from collections.abc import Iterator

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sidekicks_bridge.masking import Masker

LOG_TEXT_VARIABLE = "SIDEKICKS_LOG_TEXT"
_WITHHELD = f"(withheld; {LOG_TEXT_VARIABLE}=1 shows it)"

log = structlog.get_logger()


def configure_logs(mask: Masker) -> None:
    """Send all logging, warnings and uncaught errors through the mask to stderr."""

    def masked(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        return {key: value if isinstance(value, int | float) else mask(str(value)) for key, value in event.items()}

    terminal = sys.stderr.isatty()
    with_text = os.environ.get(LOG_TEXT_VARIABLE) == "1"
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("%b %d %H:%M:%S" if terminal else "iso", utc=not terminal),
        structlog.processors.format_exc_info if with_text else _without_text,
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        masked,
        structlog.dev.ConsoleRenderer() if terminal else structlog.processors.JSONRenderer(),
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=processors))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    own = logging.getLogger("sidekicks")
    own.setLevel(logging.INFO)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: own,
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    # By itself Python writes these to stderr, past the mask.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _frames: log.critical("the bridge has failed", exc_info=error)
    sys.unraisablehook = lambda ignored: log.error("an error was ignored", exc_info=ignored.exc_value)


def _without_text(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Remove from a log entry whatever may quote a person or an agent."""
    if not event["_from_structlog"]:
        record: logging.LogRecord = event["_record"]
        place = f"{record.name} {record.filename}:{record.lineno}"
        event.update(event="a library reports an error", library=place, detail="")
    for key, value in event.items():
        if key == "detail":
            event[key] = _WITHHELD
        elif isinstance(value, str) and "```" in value:
            event[key] = f"{value.partition('```')[0].strip()} {_WITHHELD}"
    if error := _error_of(event.pop("exc_info", None)):
        event["exception"] = "".join(_frames_and_types(error, set())).rstrip()
    return event


def _error_of(exc_info: object) -> BaseException | None:
    if exc_info is True:
        return sys.exception()
    error = exc_info[1] if isinstance(exc_info, tuple) else exc_info
    return error if isinstance(error, BaseException) else None


def _frames_and_types(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Yield a traceback without messages. Causes, and the errors of a group, come first."""
    seen.add(id(error))
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    for inner in (cause, *(error.exceptions if isinstance(error, BaseExceptionGroup) else ())):
        if inner and id(inner) not in seen:
            yield from _frames_and_types(inner, seen)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{type(error).__qualname__}: {_WITHHELD}\n\n"
