"""What the commands share."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import Parameter

from sidekicks_bridge.config.faults import ConfigError
from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.resolved import Config

ConfigOption = Annotated[
    Path | None,
    Parameter(name=["--config", "-c"], help="bridge.yaml. Default: the current folder, then your config folder."),
]


def fail(reason: object, status: int = 1) -> NoReturn:
    print(reason, file=sys.stderr)
    raise SystemExit(status)


def load_or_exit(path: Path | None) -> Config:
    try:
        return load(path)
    except ConfigError as error:
        fail(error, 2)
