"""`sidekicks-bridge doctor`."""

import signal
from typing import Annotated

from cyclopts import Parameter, validators

from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit


def doctor(
    *,
    config: ConfigOption = None,
    live: str | None = None,
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 60,
) -> None:
    """Try tokens, rooms and agents, and say how to fix what fails. It spends no prompt, and is safe beside a bridge.

    Parameters
    ----------
    live
        A room as written in bridge.yaml, or its channel, in which to post, edit and delete a test message.
    timeout
        Seconds that each step may take.
    """
    # Imported here, so that --help need not wait for them.
    import anyio

    from sidekicks_bridge.cli.terminal import exit_on_error, show
    from sidekicks_bridge.onboarding.doctor.checks import run_checks

    loaded = load_or_exit(config)
    for number in (signal.SIGTERM, signal.SIGHUP):  # As Ctrl-C does, these let it remove its markers and rooms.
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    with exit_on_error("Stopped."):
        failures = anyio.run(run_checks, loaded, live, timeout, show)
    if failures:
        fail(f"{failures} failed.")
    show("Nothing failed.")
