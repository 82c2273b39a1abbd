"""One masked log on stderr: readable on a terminal, JSON otherwise."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sidekicks_bridge.masking import Masker


def configure_logs(mask: Masker) -> None:
    def masked(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        return {key: value if isinstance(value, int | float) else mask(str(value)) for key, value in event.items()}

    render: Processor = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.contextvars.merge_contextvars,
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.format_exc_info,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                masked,
                render,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)  # Libraries' warnings quote messages.
    own = logging.getLogger("sidekicks")
    own.setLevel(logging.INFO)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: own,
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
