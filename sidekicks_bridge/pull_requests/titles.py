"""Finds a pull request's title in what was said, and names its branch. Pure."""

import re
import unicodedata

from sidekicks_bridge.chat.markdown import shorten, well_formed

MAX_TITLE = 200
_MAX_SLUG = 40
_PROPOSAL = re.compile(r"!pr(?:[ \t]+(.*))?")
_PLAIN_REQUEST = re.compile(r"(?:please,? )?([^\W\d_][\w ,.'’`()/-]{10,71})", re.IGNORECASE)


def proposed_title(reply: str) -> str | None:
    """Return the title, perhaps empty, if the reply's last line proposes a pull request. Else return None."""
    last_line = reply.rstrip().rpartition("\n")[2].strip()
    for mark in ("**", "`"):
        if last_line.startswith(mark) and last_line.endswith(mark):
            last_line = last_line.removeprefix(mark).removesuffix(mark)
    found = _PROPOSAL.fullmatch(last_line)
    return as_title(found[1] or "") if found else None


def title_from_request(prompt: str) -> str:
    """Return a request as a title if it reads like one: a short line of plain words. Else return nothing."""
    found = _PLAIN_REQUEST.fullmatch(prompt.strip())
    if not found or len(found[1].split()) < 3:
        return ""
    return as_title(found[1][0].upper() + found[1][1:].rstrip("."))


def as_title(text: str) -> str:
    printable = (char if char.isprintable() else " " for char in well_formed(text[: 10 * MAX_TITLE]))
    return shorten(" ".join("".join(printable).split()), MAX_TITLE)


def branch_name(title: str, suffix: str) -> str:
    """Return `sidekicks/WORDS-OF-THE-TITLE-SUFFIX`, in ASCII."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))
    if len(slug) > _MAX_SLUG:
        slug = slug[: _MAX_SLUG + 1].rpartition("-")[0] or slug[:_MAX_SLUG]
    return f"sidekicks/{slug or 'change'}-{suffix}"
