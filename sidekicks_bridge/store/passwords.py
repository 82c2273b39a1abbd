"""The password in a PostgreSQL URL, as libpq reads it."""

import re
from urllib.parse import unquote

_PASSWORD = re.compile(r"^[^/]*//[^:@/]*:([^@/]+)@|[?&](?:ssl)?password=([^&]+)")


def passwords_in(url: str) -> list[str]:
    """Return the URL's passwords, both as written and percent-decoded, the longest first."""
    written = [match[1] or match[2] for match in _PASSWORD.finditer(url)]
    return sorted({*written, *map(unquote, written)}, key=len, reverse=True)
