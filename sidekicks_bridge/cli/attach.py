"""`sidekicks-bridge attach`."""

import os
import sys
from typing import Annotated

from cyclopts import Parameter

from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit


def attach(
    id: str,
    /,
    *,
    agent: str | None = None,
    shell: Annotated[bool, Parameter(negative=())] = False,
    config: ConfigOption = None,
) -> None:
    """Open a thread's session in the agent's own terminal program, in its checkout and confined as usual.

    The thread's turns wait until you leave. An agent without such a program gets you a shell there instead.

    Parameters
    ----------
    id
        The thread's id, which `!session` shows.
    agent
        Whose session to open. Default: the one last addressed in the thread.
    shell
        Open a shell, with the agent's rights.
    """
    # Here, so that --help need not wait for them.
    import anyio

    from sidekicks_bridge.boundary.attaching import attach_terminal
    from sidekicks_bridge.boundary.terminal_requests import TakeoverRefused
    from sidekicks_bridge.cli.terminal import show

    loaded = load_or_exit(config)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        fail("attach needs a terminal. Through ssh, docker or kubectl, pass -t.", 2)
    if not loaded.state_dir.is_dir():
        fail(f"No bridge has run with the state folder {loaded.state_dir}. Run this as the bridge's account.", 2)
    if loaded.state_dir.stat().st_uid != os.geteuid():
        fail(f"Run this as the bridge's account, which owns {loaded.state_dir}.", 2)
    try:
        status = anyio.run(attach_terminal, loaded, id, agent, shell, show)
    except TakeoverRefused as error:
        fail(error, 2)
    except OSError as error:
        fail(error)
    except KeyboardInterrupt:
        fail("\nStopped.", 130)
    raise SystemExit(status)
