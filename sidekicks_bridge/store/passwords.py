"""The password in a PostgreSQL URL, as libpq reads it."""

import re
from urllib.parse import unquote

_PASSWORD = re.compile(r"^[^/]*//[^:@/]*:([^@/]+)@|[?&](?:ssl)?password=([^&]+)")


def passwords_in(url: str) -> list[str]:
    """As written and as meant, the longest first."""
    written = [match[1] or match[2] for match in _PASSWORD.finditer(url)]
    return sorted({*written, *map(unquote, written)}, key=len, reverse=True)
