"""`sidekicks-bridge run`."""

import anyio

from sidekicks_bridge.app import serve
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.errors import first_error
from sidekicks_bridge.logs import configure_logs
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.database import StateError


def run(*, config: ConfigOption = None) -> None:
    """Serve, until SIGTERM or Ctrl-C. SIGHUP reloads the configuration."""
    loaded = load_or_exit(config)
    mask = Masker()
    configure_logs(mask)
    try:
        anyio.run(serve, loaded, mask)
    except* (ChatError, StateError, OSError) as group:
        fail(mask(str(first_error(group))))
