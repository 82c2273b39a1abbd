"""`sidekicks-bridge run`."""

from sidekicks_bridge.app.serve import serve
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.logs import configure_logs
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.passwords import passwords_in
from sidekicks_bridge.store.pause import run_pausable
from sidekicks_bridge.store.state_dir import hold_state

_EXPECTED = (ChatError, StateError, OSError)


def run(*, config: ConfigOption = None) -> None:
    """Serve, until SIGTERM or Ctrl-C. SIGHUP reloads the configuration."""
    loaded = load_or_exit(config)
    # A shorter one would garble replies, and the store masks its own errors whatever the length.
    mask = Masker(word for word in passwords_in(str(loaded.database)) if len(word) >= 4)
    configure_logs(mask)
    try:
        with ungrouped(*_EXPECTED), hold_state(loaded.state_dir, loaded.database):
            run_pausable(serve, loaded, mask)
    except _EXPECTED as error:
        fail(mask(str(error)))
