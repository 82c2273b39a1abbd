"""`${NAME}` in `bridge.yaml`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from sidekicks_bridge.config.document import UNREADABLE, Document
from sidekicks_bridge.config.faults import Fault, Key
from sidekicks_bridge.config.text import read_text

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\{{({VARIABLE_NAME})\}}")


def read_env_file(path: Path) -> dict[str, str]:
    """Values are literal: a `$` in a password stays a `$`."""
    values = dotenv_values(stream=StringIO(read_text(path), newline=None), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def expand(document: Document, environment: Mapping[str, str]) -> tuple[Document, list[Fault]]:
    """Fills in every text value, once: what a variable holds is never read as YAML or expanded again."""
    faults: list[Fault] = []

    def fill(value: object, key: Key) -> object:
        if isinstance(value, dict):
            return {name: fill(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [fill(item, (*key, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        if problem := _problem(value, environment):
            faults.append(document.fault(key, problem))
            return UNREADABLE
        return REFERENCE.sub(lambda reference: environment[reference[1]], value)

    return replace(document, data={name: fill(value, (name,)) for name, value in document.data.items()}), faults


def _problem(text: str, environment: Mapping[str, str]) -> str | None:
    if "${" in REFERENCE.sub("", text):
        return "has a ${ that is not a plain ${NAME}. Correct it, or put the whole value in a variable"
    if lacking := [name for name in REFERENCE.findall(text) if not environment.get(name)]:
        states = " and ".join(f"{name} is {'empty' if name in environment else 'not set'}" for name in lacking)
        return f"the variable {states}. Give it a value in the environment or in envFile"
    return None
