"""The file that `envFile` names."""

from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from sidekicks_bridge.config.problems import CURLY_QUOTES, ConfigError, ConfigProblem, in_curly_quotes
from sidekicks_bridge.config.text import read_text


def read_env_file(path: Path) -> dict[str, str]:
    """Values are literal: a `$` in a password stays a `$`. A line that cannot be read is a `ConfigError`."""
    entries = list(parse_stream(StringIO(read_text(path), newline=None)))
    if problems := [
        ConfigProblem(path, _line(entry), (), problem) for entry in entries if (problem := _problem(entry))
    ]:
        raise ConfigError(problems)
    return {entry.key: entry.value for entry in entries if entry.key and entry.value is not None}


def _problem(entry: Binding) -> str | None:
    """It names nothing on the line, which may be a secret that was pasted alone."""
    if entry.error or (entry.key and entry.value is None):
        return "is not NAME=value. Write it so, close any quote that it opens, or start it with #"
    return CURLY_QUOTES if in_curly_quotes(entry.original.string.partition("=")[2].strip()) else None


def _line(entry: Binding) -> int:
    """An entry begins with the blank lines above it."""
    text = entry.original.string
    return entry.original.line + text.count("\n", 0, len(text) - len(text.lstrip()))
