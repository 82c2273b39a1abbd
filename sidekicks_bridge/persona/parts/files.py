"""Reads TOML, JSON, YAML and front matter into lenient models. A file that cannot be used raises `ConfigError`."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.model import ConfigModel
from sidekicks_bridge.config.paths import real
from sidekicks_bridge.config.problems import ConfigError, ConfigProblem, Key, spell
from sidekicks_bridge.config.syntax import syntax_problem
from sidekicks_bridge.config.text import read_text
from sidekicks_bridge.config.validate import validate

Table = dict[str, Any]
Count = Annotated[int, Field(ge=0, strict=True)]
Temperature = Annotated[float, Field(ge=0, le=2, strict=True)]
Scalar = Annotated[str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, bool) else value)]
"""Text that people also write as a number or a truth value."""

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# People write a colon in a description without quoting it, which YAML does not allow.
_BARE_DESCRIPTION = re.compile(r"^description: +(?=\w)(?=.*: )(.*)$(?!\n )", re.MULTILINE)


class LenientModel(ConfigModel):
    """A model of another project's file format.

    These formats grow, so an unknown key is kept, to be reported. A key that is null counts as absent.
    """

    model_config = ConfigDict(alias_generator=None, extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        return {str(key): item for key, item in data.items() if item is not None} if isinstance(data, dict) else data

    def unknown_keys(self) -> list[str]:
        return list(dict.fromkeys(map(spell, _unknown_keys(self, ()))))


S = TypeVar("S", bound=LenientModel)


def validate_as(shape: type[S], data: Table, path: Path) -> S:
    value, problems = validate(shape, ConfigDocument(path, data, {(): 0}))
    if value is None:
        raise ConfigError(problems)
    return value


def raise_problem(path: Path, key: Key, text: str) -> NoReturn:
    raise ConfigError([ConfigProblem(path, None, key, text)])


def read_lines(path: Path) -> str:
    return read_text(path).replace("\r\n", "\n").replace("\r", "\n")


def read_table(path: Path) -> Table:
    """Read a TOML, JSON or YAML file, as its suffix says."""
    text = read_lines(path)
    suffix = path.suffix.lower()
    try:
        if suffix == ".toml":
            return tomllib.loads(text)
        if suffix == ".json":
            return _require_table(json.loads(text, object_pairs_hook=_without_duplicate_keys), path)
        return _require_table(_parse_yaml(text, path), path)
    except (ValueError, RecursionError) as error:
        raise_problem(path, (), f"is not valid {suffix[1:].upper()}. {error}")


def read_markdown(path: Path, top: Path | None = None) -> tuple[Table, str]:
    """Return a Markdown file's front matter, which may be empty, and its body.

    Any text passes for Markdown and goes into a prompt, so a link must stay under `top`, or in the file's folder.
    """
    if not real(path).is_relative_to(real(top or path.parent)):
        raise_problem(path, (), "is a link that leads out of its folder. Put the file itself there")
    text = read_lines(path)
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text.strip()
    head = _BARE_DESCRIPTION.sub(
        lambda line: f"description: {json.dumps(line[1].strip(), ensure_ascii=False)}", text[: found.end(1)]
    )
    return _require_table(_parse_yaml(head, path), path), text[found.end() :].strip()


def script_in_folder(manifest: Path, key: Key, name: str) -> Path:
    """Return the path of a script that a manifest names. It must be in the manifest's folder."""
    script = manifest.parent / name
    if "\0" in name or not real(script).is_relative_to(real(manifest.parent)):
        raise_problem(manifest, key, "leads out of its folder. Name a file inside it")
    return script


def glob_visible(folder: Path, *patterns: str) -> list[Path]:
    """Return the matches of the patterns, without the hidden files that editors and archivers leave behind."""
    found = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def has_other_files(folder: Path, *patterns: str) -> bool:
    """Return whether a folder has visible entries that match none of the patterns."""
    return bool(set(glob_visible(folder, "*")) - set(glob_visible(folder, *patterns)))


def _parse_yaml(text: str, path: Path) -> object:
    try:
        data = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, OverflowError, AssertionError, RecursionError) as error:
        raise ConfigError([syntax_problem(path, text, error)]) from None
    return {} if data is None else data


def _require_table(data: object, path: Path) -> Table:
    if not isinstance(data, dict):
        raise_problem(path, (), "holds no keys. Check that this is the right file")
    return data


def _without_duplicate_keys(pairs: list[tuple[str, Any]]) -> Table:
    table: Table = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"The key {key} is set twice")
        table[key] = value
    return table


def _unknown_keys(value: object, key: Key) -> Iterator[Key]:
    if isinstance(value, LenientModel):
        yield from ((*key, name) for name in value.model_extra or ())
        value = {name: getattr(value, name) for name in type(value).model_fields}
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _unknown_keys(item, (*key, name))
    elif isinstance(value, list):
        for item in value:
            yield from _unknown_keys(item, key)
