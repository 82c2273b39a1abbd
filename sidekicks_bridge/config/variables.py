"""Fills in the `${NAME}` references of `bridge.yaml`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from sidekicks_bridge.config.document import UNREADABLE, ConfigDocument
from sidekicks_bridge.config.problems import CURLY_QUOTES, ConfigProblem, Key, in_curly_quotes

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\{{({VARIABLE_NAME})\}}")
_UNBRACED = re.compile(rf"\$({VARIABLE_NAME})(?:/\S*)?")
_LIKE_A_VARIABLE = re.compile(r"[A-Z]+(?:_[A-Z]+)+")


def expand(document: ConfigDocument, environment: Mapping[str, str]) -> tuple[ConfigDocument, list[ConfigProblem]]:
    """Fill in every text value, once: what a variable holds is never read as YAML or expanded again."""
    problems: list[ConfigProblem] = []

    def fill(value: object, key: Key) -> object:
        if isinstance(value, dict):
            return {name: fill(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [fill(item, (*key, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        problem = _unusable_reference(value, environment) or _mistyped_reference(value, key, environment)
        if problem:
            problems.append(document.problem(key, problem))
            return UNREADABLE
        return REFERENCE.sub(lambda reference: environment[reference[1]], value)

    return replace(document, data={name: fill(value, (name,)) for name, value in document.data.items()}), problems


def _mistyped_reference(text: str, key: Key, environment: Mapping[str, str]) -> str | None:
    """Return the problem if a value is one reference, but lacks its braces or is in curly quotes.

    Items of lists are not checked, since one may be a script for a shell.
    """
    if not isinstance(key[-1], str):
        return None
    bare = _UNBRACED.fullmatch(text)
    if bare and (bare[1] in environment or _LIKE_A_VARIABLE.fullmatch(bare[1])):
        return "starts like a variable, but has no braces. Write ${NAME}; if it is text, put it in a variable"
    return CURLY_QUOTES if in_curly_quotes(text) and REFERENCE.fullmatch(text[1:-1]) else None


def _unusable_reference(text: str, environment: Mapping[str, str]) -> str | None:
    if "${" in REFERENCE.sub("", text):
        return "has a ${ that is not a plain ${NAME}. Correct it, or put the whole value in a variable"
    if lacking := [name for name in REFERENCE.findall(text) if not environment.get(name)]:
        states = " and ".join(f"{name} is {'empty' if name in environment else 'not set'}" for name in lacking)
        return f"the variable {states}. Give it a value in the environment or in envFile"
    return None
