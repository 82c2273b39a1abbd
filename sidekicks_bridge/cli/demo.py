"""`sidekicks-bridge demo`."""

import anyio

from sidekicks_bridge.chat.demo import DemoError
from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.demo.run import run_demo
from sidekicks_bridge.errors import ungrouped


def demo(*, config: ConfigOption = None, login: str | None = None) -> None:
    """Try the bridge on a private chat server. With -c it uses your agents, else the known ones that are installed.

    Parameters
    ----------
    login
        An agent to sign in first, with a subscription. The login is kept, and the bridge uses it too.
    """
    user_config = load_or_exit(config) if config else None
    try:
        with ungrouped(DemoError):
            anyio.run(run_demo, user_config, login)
    except DemoError as error:
        fail(error)
