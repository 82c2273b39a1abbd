"""Kinds of value that several settings share.

A validator raises `ValueError("problem. Fix")`. That text is shown as it is, so it must never include the value.
"""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, WithJsonSchema

_NAME = r"^[a-z][a-z0-9_-]{0,31}$"


def matching(pattern: str, problem: str) -> AfterValidator:
    """Return a validator that the whole text must match. `problem` says in words what the pattern wants."""

    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(problem)
        return text

    return AfterValidator(validate)


def _whole_number(value: object) -> int:
    """Accept what JSON Schema calls a whole number: 1.0 is one, while `true` and "1" are not."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    raise ValueError("is not a whole number. Write digits only, without quotes")


def _token(token: SecretStr) -> SecretStr:
    """Strip a token, since one read from a file often ends in a newline, and check that it fits in a header."""
    value = token.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("holds a space, or a character that cannot go in a header. Give the token alone")
    return SecretStr(value)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


one_or_many = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
Text = Annotated[str, Field(min_length=1)]
ShortText = Annotated[Text, matching(r"(?s)\s*\S.*", "is blank. Give it some words")]
Secret = Annotated[SecretStr, Field(min_length=1)]
Token = Annotated[Secret, AfterValidator(_token)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole_number)]
CountOrZero = Annotated[int, Field(ge=0), BeforeValidator(_whole_number)]
Version = Annotated[Literal[1], BeforeValidator(_whole_number)]
Name = Annotated[
    str,
    matching(_NAME, "is not an agent name. Use up to 32 of a-z, 0-9, - and _, with a letter first"),
    WithJsonSchema({"type": "string", "pattern": _NAME}),
]
