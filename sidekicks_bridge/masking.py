"""Keeps known secret values out of all that is posted or logged."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

import regex

MASK = "•••"

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|(?<![A-Z])(PASS|PAT|AUTH)(?![A-Z])", re.IGNORECASE)
# A password may hold an @, and a token may stand alone in the place of the user.
_URL_PASSWORD = regex.compile(r"://(?:[^/@\s:]*+:([^/\s]{4,})|((?=[^/@\s:]*\d)[^/@\s:]{16,}+):?)@")
_COLOUR_CODE = regex.compile(r"\x1b\[[0-?]*+[ -/]*+[@-~]")
_MAX_OVERLAPS = 100
_TOKEN_SHAPE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?!.*://)\S{16,}")


class Masker:
    """Replaces the secrets that it has been given, in any text that it is called with."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        # A value that was read from a file often ends with a newline, which is not printed with it.
        secret = secret.strip()
        # Tool input is shown as JSON or as a shell command, where a secret's quotes and backslashes are escaped.
        forms = {secret, json.dumps(secret, ensure_ascii=False)[1:-1], secret.replace("'", "'\"'\"'")} - {""}
        # A diff or a quotation puts a mark before each line of a key.
        forms |= {line for line in secret.splitlines() if len(line) >= 16 and not line.startswith("-----")}
        self._secrets = sorted({*self._secrets, *forms}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def in_output(self, text: str) -> str:
        """Mask what a program printed. Its colour codes go first, since one may lie inside a secret."""
        return self(_COLOUR_CODE.sub("", text))

    def in_file(self, data: bytes) -> bytes:
        """Replace each secret by as many stars as it has bytes, so that a binary file keeps its layout."""
        for secret in map(os.fsencode, self._secrets):
            data = data.replace(secret, b"*" * len(secret))
        return data

    def settle(self, text: str) -> tuple[str, str]:
        """Split text that may go on: a masked part that no ending can change, and an end that may begin a secret."""
        cut = min((_start_of_partial_secret(text, secret) for secret in self._secrets), default=len(text))
        for _ in range(_MAX_OVERLAPS):  # Else a secret such as `xxxxxxxx` would hold back any run of x, however long.
            start = self._start_of_secret_across(text, cut)
            if start is None:
                break
            cut = start
        return self(text[:cut]), text[cut:]

    def _start_of_secret_across(self, text: str, cut: int) -> int | None:
        for secret in self._secrets:
            start = text.find(secret, max(0, cut - len(secret) + 1), cut + len(secret) - 1)
            if start >= 0:
                return start
        return None


def _start_of_partial_secret(text: str, secret: str) -> int:
    """Return where the text's longest end that is a beginning of the secret starts, or the text's length."""
    start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return len(text) if start < 0 else start


def _is_path(name: str, value: str) -> bool:
    """Return whether a variable holds a path. A leading slash does not prove it: a key in base64 may have one."""
    named = name.upper().endswith(("FILE", "PATH", "DIR", "SOCK"))
    return value.startswith(("~/", "./")) or (value.startswith("/") and (named or os.path.exists(value)))  # noqa: PTH110


def secrets_in(variables: Mapping[str, str], *, by_shape: bool = False) -> Iterator[str]:
    """Yield the values whose names mark them as secret, and passwords in URLs. `by_shape` adds token-like values.

    Paths, numbers and short values are settings, and masking them would garble replies.
    """
    for name, value in variables.items():
        for password in map("".join, _URL_PASSWORD.findall(value)):
            yield from {password, unquote(password)}
        if len(value) < 8 or _is_path(name, value) or (value.isdigit() and "TOKENS" in name):
            continue
        if _SECRET_NAME.search(name) or (by_shape and _TOKEN_SHAPE.fullmatch(value)):
            yield value
