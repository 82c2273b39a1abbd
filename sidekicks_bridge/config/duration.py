"""Lengths of time: written as Go writes them, held as seconds."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h)"
_WHOLE = rf"^(?:0|(?:{_PART})+)$"


def _seconds(value: object) -> float:
    """Parse a duration. Its parts add up, as in `1h30m`. Only zero needs no unit, and may be a number."""
    if value == 0 and value is not False:
        return 0.0
    if not isinstance(value, str) or not re.fullmatch(_WHOLE, value):
        raise ValueError("is not a duration. Write a number and a unit (ms, s, m or h), such as 30s or 1h30m")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, value))


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("cannot be 0. Write a length of time, such as 10m")
    return seconds


Duration = Annotated[
    float, BeforeValidator(_seconds), WithJsonSchema({"anyOf": [{"type": "string", "pattern": _WHOLE}, {"const": 0}]})
]
PositiveDuration = Annotated[Duration, AfterValidator(_above_zero)]
