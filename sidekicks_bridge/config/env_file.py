"""The file that `envFile` names."""

from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from sidekicks_bridge.config.problems import CURLY_QUOTES, ConfigError, ConfigProblem, in_curly_quotes
from sidekicks_bridge.config.text import read_text


def read_env_file(path: Path) -> dict[str, str]:
    """Return the file's variables, or raise `ConfigError` for the lines that cannot be read.

    Values are literal: a `$` in a password stays a `$`.
    """
    entries = list(parse_stream(StringIO(read_text(path), newline=None)))
    problems = []
    for entry in entries:
        if problem := _problem(entry):
            problems.append(ConfigProblem(path, _line(entry), (), problem))
    if problems:
        raise ConfigError(problems)
    return {entry.key: entry.value for entry in entries if entry.key and entry.value is not None}


def _problem(entry: Binding) -> str | None:
    """Return what is wrong with an entry, without quoting the line: it may be a secret that was pasted alone."""
    if entry.error or (entry.key and entry.value is None):
        return "is not NAME=value. Write it so, close any quote that it opens, or start it with #"
    written_value = entry.original.string.partition("=")[2].strip()
    return CURLY_QUOTES if in_curly_quotes(written_value) else None


def _line(entry: Binding) -> int:
    """Return an entry's line number. The parser counts the blank lines above an entry as part of it."""
    text = entry.original.string
    return entry.original.line + text.count("\n", 0, len(text) - len(text.lstrip()))
