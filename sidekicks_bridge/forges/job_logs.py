"""Cuts a CI job's log down to the lines that tell why it failed. Pure."""

import re

_MAX_LINES, _MAX_LENGTH, _MAX_LINE = 80, 6000, 2000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TIMESTAMP = re.compile(r"\A\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z (?:\d\d[OE][ +])?")
_CLEANUP = re.compile(r"Post job cleanup\.|section_start:\d+:(?:after_script|upload_artifacts_on_failure|cleanup_file)")


def end_of_log(log: str) -> str:
    """Return the last lines before the runner's own clean-up, without colours, timestamps and progress bars.

    Lines are kept whole or not at all, since part of a secret could not be masked.
    """
    if cleanup := _CLEANUP.search(log):
        log = log[: cleanup.start()]
    kept: list[str] = []
    length = 0
    for raw in reversed(log.split("\n")[-10 * _MAX_LINES :]):
        line = _TIMESTAMP.sub("", _COLOUR.sub("", raw)).rstrip("\r").rpartition("\r")[2].rstrip()
        if not line or line.startswith(("section_start:", "section_end:")):
            continue
        kept.append(line if len(line) <= _MAX_LINE else f"(a line of {len(line)} characters)")
        length += len(kept[-1])
        if len(kept) == _MAX_LINES or length > _MAX_LENGTH:
            break
    return "\n".join(reversed(kept))
