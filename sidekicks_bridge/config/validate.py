"""Validates a document against its model, and puts pydantic's errors in the words of someone who edits the file."""

from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.model import ConfigModel
from sidekicks_bridge.config.problems import CURLY_QUOTES, ConfigProblem, Key, in_curly_quotes, nearest

M = TypeVar("M", bound=ConfigModel)

_EMPTY = "is empty. Give it a value"
_NOT_KEYS = "must hold keys. Write `key: value` lines, indented below it"
_NOT_A_NUMBER = "is not a number. Write one such as 2.5, without quotes or a unit"
_TEXTS = {
    "missing": "is missing. Add it",
    "string_type": "must be text. If it is meant as text, quote it",
    "string_too_short": _EMPTY,
    "too_short": _EMPTY,
    "string_too_long": "is too long. Use at most {max_length} characters",
    "bool_type": "is neither true nor false. Write one of these, without quotes",
    "list_type": "must be a list. Write it as [first, second]",
    "dict_type": _NOT_KEYS,
    "model_type": _NOT_KEYS,
    "literal_error": "is not a value that this key takes. Write {expected}",
    "greater_than_equal": "is too small. Write {ge} or more",
    "greater_than": "is too small. Write more than {gt:g}",
    "float_type": _NOT_A_NUMBER,
    "finite_number": _NOT_A_NUMBER,
    "value_error": "{error}",
}


def validate(model: type[M], document: ConfigDocument) -> tuple[M | None, list[ConfigProblem]]:
    """Return the model and no problems, or None and the problems."""
    try:
        return model.model_validate(document.data), []
    except ValidationError as failure:
        errors = failure.errors()
    # A misspelt key is one problem, though it also leaves the right key missing.
    meant = {
        (*error["loc"][:-1], _intended_key(model, error["loc"]))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    return None, [
        document.problem(_as_written(error["loc"], document), _explain(model, error))
        for error in errors
        if not (error["type"] == "missing" and error["loc"] in meant)
    ]


def _explain(model: type[ConfigModel], error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        if meant := _intended_key(model, error["loc"]):
            return f"is not a known key. Did you mean {meant}?"
        return f"is not a known key. Remove it, or use one of: {', '.join(_fields(model, error['loc'][:-1]))}"
    if in_curly_quotes(error["input"]):
        return CURLY_QUOTES
    if error["type"] in _TEXTS:
        return _TEXTS[error["type"]].format_map(error.get("ctx", {}))
    return f"is not valid. {error['msg']}"


def _as_written(key: Key, document: ConfigDocument) -> Key:
    """Return an error's key as the file has it: a single value that stands for a list has no index there."""
    has_added_index = bool(key) and isinstance(key[-1], int) and key not in document.lines
    return key[:-1] if has_added_index else key


def _intended_key(model: type[ConfigModel], key: Key) -> str | None:
    return nearest(str(key[-1]), _fields(model, key[:-1]))


def _fields(kind: Any, key: Key) -> dict[str, Any]:
    """Return the keys and types of the model that `key` leads to, through models, lists and mappings."""
    if type(None) in get_args(kind):
        return _fields(get_args(kind)[0], key)
    if get_args(kind):
        return _fields(get_args(kind)[-1], key[1:])
    fields = {field.alias: field.annotation for field in kind.model_fields.values()}
    return _fields(fields[key[0]], key[1:]) if key else fields
