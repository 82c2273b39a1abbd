"""Cuts a long message down to the part that a search has found. Pure."""

import re
from dataclasses import replace

from sidekicks_bridge.store.transcript import TranscriptEntry

_LENGTH = 800
_STEM = 5
"""A word is recognised by this many letters, since the index ignores endings."""


def excerpt(entry: TranscriptEntry, words: list[str]) -> TranscriptEntry:
    text = entry.text
    if len(text) <= _LENGTH:
        return entry
    found = re.search(re.escape(max(words, key=len)[:_STEM]), text, re.IGNORECASE)
    start = max(0, min(found.start() - _LENGTH // 4, len(text) - _LENGTH)) if found else 0
    before = "…" if start else ""
    after = "…" if start + _LENGTH < len(text) else ""
    return replace(entry, text=f"{before}{text[start : start + _LENGTH]}{after}")
