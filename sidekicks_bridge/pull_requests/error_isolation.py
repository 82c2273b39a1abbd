"""Keeps a failure in one thread's pull request from ending the platform's other work."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.store.errors import StateError

log = structlog.get_logger()


@contextmanager
def explaining_failures(thread: Thread, relay: Relay, say: Translator) -> Iterator[None]:
    """Tell the thread of any error, and go on after the block."""
    try:
        yield
    except UserFacingError as error:
        relay.say(thread, error.translated(say))
    except Unauthorized:  # The platform is stopping.
        pass
    except StateError:
        raise
    except Exception:
        log.exception("work on a pull request failed inside the bridge")
        relay.say(thread, say(Phrase.INTERNAL))
