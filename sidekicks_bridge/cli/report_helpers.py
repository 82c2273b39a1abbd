"""What the commands that report on the state share."""

import json
import signal
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.cells import cell_len

from sidekicks_bridge.cli.options import fail, load_or_exit
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.read_only import read_database

JsonOption = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON, for programs.")]

_MEASURED_ROWS = 1000


@contextmanager
def reporting(config: Path | None) -> Iterator[Database]:
    """Open the state for reading, for a command whose output may go to a pipe that closes early."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        with read_database(load_or_exit(config).database) as db:
            yield db
    except StateError as error:
        fail(error)


def as_text(stored: str) -> str:
    """Return text as one line that is safe for a terminal: control and direction characters are escaped."""
    if stored.isprintable():
        return stored
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in stored)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[str] = ()) -> None:
    """Print a table, cutting nothing. The first rows set the widths, so that one of any length starts at once."""
    lines = ([as_text(cell) for cell in row] for row in chain([headers], rows))
    first = list(islice(lines, _MEASURED_ROWS))
    # The last column is not padded: it may be very wide.
    widths = [max(cell_len(line[column]) for line in first) for column in range(len(headers) - 1)]
    for *cells, last in chain(first, lines):
        padded = (
            _padded(cell, width, header in right) for cell, width, header in zip(cells, widths, headers, strict=False)
        )
        print("  ".join([*padded, last]).rstrip(" "))


def _padded(cell: str, width: int, right: bool) -> str:
    space = " " * (width - (len(cell) if cell.isascii() else cell_len(cell)))
    return space + cell if right else cell + space


def print_json(items: Iterable[object]) -> None:
    """Print one JSON array, with an item on each line."""
    sys.stdout.write("[")
    for index, item in enumerate(items):
        sys.stdout.write(f"{',' if index else ''}\n{json.dumps(item)}")
    sys.stdout.write("\n]\n")
