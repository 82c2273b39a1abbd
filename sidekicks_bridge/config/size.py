"""Amounts of memory, as people write them for Docker, systemd and Kubernetes."""

import re
from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

_SIZE = r"^([0-9]+(?:\.[0-9]+)?) ?([MmGg])i?[Bb]?$"


def _bytes(value: object) -> int:
    """Parse a size. A bare number is refused, since some people mean bytes by it and others megabytes."""
    found = re.fullmatch(_SIZE, value) if isinstance(value, str) else None
    if not found or not float(found[1]):
        raise ValueError("is not an amount of memory. Write it with its unit: 500MB, 2GB")
    unit = 2**20 if found[2] in "Mm" else 2**30
    return int(float(found[1]) * unit)


Size = Annotated[int, BeforeValidator(_bytes), WithJsonSchema({"type": "string", "pattern": _SIZE})]
