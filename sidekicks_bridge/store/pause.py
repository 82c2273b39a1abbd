"""Pauses the whole bridge while its state cannot be used.

Queries are synchronous, and their callers change memory as they go. So the query that fails blocks the event loop until
it can be repeated, and no task ever sees the failure. The loop's clock stands still meanwhile. No timeout or age that
is measured with `anyio.current_time()` counts the pause, so an agent whose output was left unread is not silent.
"""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
import structlog

from sidekicks_bridge.store.errors import StateError, StateUnavailableError

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_SHORT_PAUSE = 2.0
"""A pause of up to this many seconds is logged only once it is over, and is waited out even by a bridge that stops."""
_FIRST_DELAY = 0.02
_MAX_DELAY = 0.5

log = structlog.get_logger()


class PausableLoop(asyncio.SelectorEventLoop):
    """An event loop that can be blocked without its timers running, and that notices a stop signal meanwhile."""

    _time_paused = 0.0
    _is_stopping = False

    def time(self) -> float:
        return super().time() - self._time_paused

    def add_signal_handler(self, sig: int, callback: Callable[..., Any], *args: Any) -> None:  # type: ignore[override]
        super().add_signal_handler(sig, callback, *args)
        if sig in _STOP_SIGNALS:
            # asyncio hears of signals through a socket, so its Python-level handler does nothing and can be replaced.
            signal.signal(sig, self._note_stop)
            signal.siginterrupt(sig, False)

    def _note_stop(self, *_: object) -> None:
        self._is_stopping = True

    def pause_for(self, retry: Callable[[], T], error: StateUnavailableError, began: float) -> T:
        """Block until `retry` no longer raises `StateUnavailableError`, and return its result.

        `began` is the `time.monotonic()` at which the failed attempt began. A stop signal ends the wait with
        `StateError`.
        """
        first_error = error
        delay = _FIRST_DELAY
        is_logged = False
        try:
            while True:
                time.sleep(delay)
                delay = min(delay * 1.5, _MAX_DELAY)
                try:
                    result = retry()
                    break
                except StateUnavailableError as latest:
                    error = latest
                if time.monotonic() - began < _SHORT_PAUSE:
                    continue
                if self._is_stopping:
                    raise StateError(f"{error} The bridge has stopped. Its next start goes on from what is stored.")
                if not is_logged:
                    log.error("the bridge is paused until its state can be used again", reason=str(error))
                    is_logged = True
        finally:
            seconds = time.monotonic() - began
            self._time_paused += seconds
        log.warning("the bridge goes on after a pause", seconds=round(seconds, 1), reason=str(first_error))
        return result


def run_pausable(main: Callable[..., Awaitable[T]], *args: object) -> T:
    """Run `main` on a `PausableLoop`. Until it handles them itself, a stop signal ends the program at once."""
    for stop in _STOP_SIGNALS:
        signal.signal(stop, lambda *_: sys.exit(0))
    return anyio.run(main, *args, backend_options={"loop_factory": PausableLoop})


def can_pause() -> bool:
    """Return whether this code runs on a `PausableLoop`, as the bridge does and its other commands do not."""
    try:
        return isinstance(asyncio.get_running_loop(), PausableLoop)
    except RuntimeError:
        return False


def pause_until_done(action: Callable[[], T], recover: Callable[[], None] = lambda: None) -> T:
    """Return the result of `action`. While it raises `StateUnavailableError`, pause, `recover`, and call it again.

    Where there is no pausing, the error is raised.
    """

    def retry() -> T:
        recover()
        return action()

    began = time.monotonic()
    try:
        return action()
    except StateUnavailableError as error:
        if not can_pause():
            raise
        loop = asyncio.get_running_loop()
        assert isinstance(loop, PausableLoop)
        return loop.pause_for(retry, error, began)
