"""Pending additions to a configuration file."""

import codecs
import re
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from sidekicks_bridge.config.problems import Key
from sidekicks_bridge.onboarding.importing.yaml_insert import Addition, YamlAnchorError, add
from sidekicks_bridge.onboarding.prompter import OnboardingError
from sidekicks_bridge.onboarding.yaml_writer import block


class ConfigFileEdit:
    """A configuration file with additions that are not saved yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = path.read_bytes()
        written = self.original.decode("utf-8-sig")
        self._newline = next(iter(re.findall(r"\r\n|\r|\n", written)), "\n")
        self._before = self._text = re.sub(r"\r\n?", "\n", written)

    @property
    def has_changes(self) -> bool:
        return self._text != self._before

    @property
    def content(self) -> bytes:
        """The bytes to save, with the file's own line ends and byte order mark."""
        encoding = "utf-8-sig" if self.original.startswith(codecs.BOM_UTF8) else "utf-8"
        return self._text.replace("\n", self._newline).encode(encoding)

    def add(self, key: Key, addition: Addition) -> None:
        if not addition:
            return
        try:
            self._text = add(self._text, key, addition)
        except YamlAnchorError as place:
            problem = f"{self.path}: {place} is shared through a YAML anchor, so an addition would show elsewhere too"
            raise OnboardingError(
                "\n".join([f"{problem}. Write it out, and import again. To add:", *block(addition)])
            ) from None

    def preview(self) -> Iterator[str]:
        """Yield only the new lines: the lines around them may hold a secret."""
        yield f"{self.path}:"
        lines = list(unified_diff(self._before.split("\n"), self._text.split("\n"), n=0, lineterm=""))[2:]
        yield from (f"  + {line[1:].expandtabs(2)}" for line in lines if line.startswith("+"))
