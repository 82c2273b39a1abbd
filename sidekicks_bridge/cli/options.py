"""What the commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from cyclopts import Parameter

if TYPE_CHECKING:
    from sidekicks_bridge.config.resolved import Config

ConfigOption = Annotated[
    Path | None,
    Parameter(name=["--config", "-c"], help="bridge.yaml. Default: the current folder, then your config folder."),
]


def fail(reason: object, status: int = 1) -> NoReturn:
    """Print the reason, and exit."""
    print(reason, file=sys.stderr)
    raise SystemExit(status)


def load_or_exit(path: Path | None) -> "Config":
    """Load the configuration, or print its problems and exit with 2."""
    # Imported here, so that --help need not wait for them.
    from sidekicks_bridge.config.load import load
    from sidekicks_bridge.config.problems import ConfigError

    try:
        return load(path)
    except ConfigError as error:
        fail(error, 2)
