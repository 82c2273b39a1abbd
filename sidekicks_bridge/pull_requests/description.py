"""Writes the bridge's part of a pull request's description. Pure.

An agent's words stay text there: they ping nobody, load no image, and are no quick action such as GitLab's `/merge`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from sidekicks_bridge.chat.markdown import code_block, plain, quoted, shorten
from sidekicks_bridge.pull_requests.titles import proposed_title
from sidekicks_bridge.workspace.outgoing import CommitMessage

_BEGIN, _END = "<!-- sidekicks-bridge -->", "<!-- /sidekicks-bridge -->"
MAX_COMMITS = 30
_MAX_SUMMARY, _MAX_STAT_LINES = 2000, 30
_COPIED_WORDS = 5
_HARMLESS_CODE = re.compile(r"(`[\w./:=()'\" -]+`)")
_FENCE = re.compile(r"\s*(?:[-+*] +|\d+[.)] +)?(`{3,}|~{3,})")
_WORD = re.compile(r"\w+")


def write_description(summary: str, commits: Sequence[CommitMessage], stat: str, footer: Iterable[str]) -> str:
    """`footer` is the bridge's own lines, as Markdown."""
    subjects = [f"- {as_text(shorten(commit.subject, 200))}" for commit in commits[-MAX_COMMITS:]]
    parts = [
        quoted("\n".join(map(as_text, summary.splitlines()))),
        "\n".join(subjects) if len(commits) > 1 else "",
        stat_block(stat),
        *footer,
    ]
    return "\n\n".join([_BEGIN, *filter(None, parts), _END])


def with_description(body: str, description: str) -> str:
    """Replace the bridge's part of a body. What people wrote around it stays, and so does a body that has none."""
    before, _, rest = body.partition(_BEGIN)
    _, end, after = rest.partition(_END)
    return before + description + after if end else body


def stat_block(stat: str) -> str:
    lines = stat.splitlines()[-_MAX_STAT_LINES:]
    return code_block("\n".join(lines)) if lines else ""


def summary_of(text: str, messages: Iterable[str]) -> str:
    """Return the end of what an agent wrote, without code blocks, quotations, or lines that repeat a message."""
    lines = list(_outside_code(text))
    said = [words_of(message) for message in messages]
    kept: list[str] = []
    room = _MAX_SUMMARY
    for line in reversed(lines[-200:]):
        room -= len(line)
        if room < 0:
            break
        if not (line.lstrip().startswith(">") or proposed_title(line) is not None or repeats(line, said)):
            kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(reversed(kept))).strip()


def as_text(line: str) -> str:
    """Escape all markup but simple inline code."""
    pieces = _HARMLESS_CODE.split(line)
    for index, piece in list(enumerate(pieces))[::2]:
        pieces[index] = plain(f".{piece}.")[1:-1]  # The dots keep its outer spaces.
    # After a word joiner, no forge takes a name for a mention, or a slash for a command.
    return re.sub(r"@|^/", "\\g<0>\u2060", "".join(pieces).strip())


def repeats(line: str, messages: Iterable[str]) -> bool:
    """Return whether the line has five words in a row from a message, or the whole of a shorter one.

    Each message is as `words_of` gives it.
    """
    words, runs = words_of(line), runs_in(line)
    return any((said.count(" ") > 2 and said in words) or any(run in said for run in runs) for said in messages)


def runs_in(line: str) -> list[str]:
    """Return every five words in a row, as `words_of` gives them."""
    each = words_of(line).split()
    return [f" {' '.join(each[at : at + _COPIED_WORDS])} " for at in range(len(each) - _COPIED_WORDS + 1)]


def words_of(text: str) -> str:
    """Return the words in lower case, with one space around each."""
    return f" {' '.join(_WORD.findall(text.lower()))} "


def _outside_code(text: str) -> Iterator[str]:
    """Yield the lines that are in no fenced block. Only a fence of the same kind, and as long, ends one."""
    fence = ""
    for line in text.splitlines():
        if fence:
            is_end = line.strip().startswith(fence) and not line.strip().strip(fence[0])
            fence = "" if is_end else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        else:
            yield line
