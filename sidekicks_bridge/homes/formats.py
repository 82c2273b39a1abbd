"""Reads and writes the formats of agents' settings files. Pure."""

import configparser
import io
import json
import re
import tomllib
from typing import Any

from dotenv.parser import Binding, parse_stream
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sidekicks_bridge.agents.settings_files import parse_json_with_comments
from sidekicks_bridge.homes.layout import Format

Settings = dict[str, Any]

_NO_SECTION = "(top)"


def format_of(name: str) -> Format:
    """Return the format that a file's name suggests."""
    formats: dict[str, Format] = {"toml": "toml", "yaml": "yaml", "env": "env"}
    return formats.get(name.rpartition(".")[2], "json")


def parse(data: bytes, kind: Format) -> Settings:
    """Raise ValueError if it cannot be read. The error quotes nothing, since the file may hold keys."""
    try:
        settings = _PARSERS[kind](data.decode("utf-8-sig"))
    except (ValueError, YAMLError, configparser.Error, RecursionError) as error:
        line = re.search(r"\bline:? (\d+)", str(error))
        where = f" at line {line[1]}" if line else ""
        raise ValueError(f"is not valid {kind.upper()}{where}") from None
    if not isinstance(settings, dict | None):
        raise ValueError("does not hold keys and values")
    return settings or {}


def dump(settings: Settings, kind: Format, original: bytes = b"") -> bytes:
    """Write settings out. Programs differ on quotes in `.env` files, so their lines are taken from `original`."""
    if kind == "env":
        lines = parse_stream(io.StringIO(original.decode("utf-8-sig")))
        text = "".join(f"{_env_line(line, settings[line.key])}\n" for line in lines if line.key in settings)
    elif kind == "toml":
        text = "".join(f"{_toml_pair(key, value)}\n" for key, value in settings.items())
    elif kind == "ini":
        text = _ini(settings)
    else:  # JSON is also YAML.
        text = json.dumps(settings, indent=2, ensure_ascii=False, default=str) + "\n"
    return text.encode(errors="backslashreplace")


def _env_line(line: Binding, value: object) -> str:
    return line.original.string.strip() if value == line.value else f"{line.key}={json.dumps(value)}"


def _parse_ini(text: str) -> Settings:
    """npm's has no sections, and colons in its keys. pip's has sections, and may have a colon for `=`."""
    has_sections = bool(re.search(r"(?m)^\[", text))
    delimiters = ("=", ":") if has_sections else ("=",)
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, delimiters=delimiters)
    if not has_sections:
        text = re.sub(r"(?m)^[ \t]+", "", text)
    parser.read_string(f"[{_NO_SECTION}]\n{text}")
    sections: Settings = {name: dict(parser[name]) for name in parser.sections()}
    top: Settings = sections.pop(_NO_SECTION)
    return top | sections


def _ini(settings: Settings) -> str:
    lines = []
    for key, value in settings.items():
        if isinstance(value, dict):
            lines.append(f"[{key}]\n{_ini(value)}")
        else:
            lines.append(f"{key}={' '.join((value or 'true').splitlines())}\n")
    return "".join(lines)


def _toml_pair(key: str, value: Any) -> str:
    return f"{_toml_value(key)} = {_toml_value(value)}"


def _toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(_toml_pair(*item) for item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)


_PARSERS: dict[Format, Any] = {
    "json": parse_json_with_comments,
    "toml": tomllib.loads,
    "yaml": lambda text: YAML(typ="safe").load(text),
    "env": lambda text: {line.key: line.value for line in parse_stream(io.StringIO(text)) if line.key},
    "ini": _parse_ini,
}
