"""`sidekicks-bridge run`."""

import os

import anyio

from sidekicks_bridge.app import serve
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.errors import first_error
from sidekicks_bridge.logs import configure_logs
from sidekicks_bridge.masking import Masker, secrets_in
from sidekicks_bridge.store.database import StateError


def run(*, config: ConfigOption = None) -> None:
    """Serve, until SIGTERM or Ctrl-C."""
    loaded = load_or_exit(config)
    mask = Masker([*loaded.secrets, *secrets_in(loaded.env_file_values, by_shape=True), *secrets_in(os.environ)])
    configure_logs(mask)
    try:
        anyio.run(serve, loaded, mask)
    except* (ChatError, StateError, OSError) as group:
        fail(mask(str(first_error(group))))
