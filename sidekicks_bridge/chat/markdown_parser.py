"""Parses Markdown at a cost that follows the size of the text.

A table's short rows are padded to the width of its header, so markdown-it's own rule can make millions of cells from
a few kilobytes. Dense markup is slow too, though in proportion, and is limited for each message by `parse_load`.
"""

import re
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

_TABLE_INTERRUPTS = ["paragraph", "reference"]
_MAX_PADDING = 3
"""A table is shown as one while it has at most this many cells for each that was written."""

_BUDGET = 6000
"""Units of work for one message. A unit is about what one mark of emphasis takes."""
_WEIGHTS = {"[": 6, "![": 12, "|": 2, "\n": 2, "\r": 2} | dict.fromkeys("*_~`<&\\]!$", 1)
_CONTAINERS = re.compile(r"(?:^|\r)((?:[ \t]*(?:>|[-+*][ \t]|\d{1,9}[.)][ \t])){1,20})", re.MULTILINE)


def rendering_parser(**options: bool) -> MarkdownIt:
    """Return a parser with tables and without HTML. A table that is mostly padding is read as a code block."""
    parser = MarkdownIt("commonmark", {"html": False, **options}).enable("table")
    parser.block.ruler.at("table", _table_or_code, {"alt": _TABLE_INTERRUPTS})
    return parser


@lru_cache(maxsize=8)  # A text is measured, cut and then sent.
def outline(markdown: str) -> list[Token]:
    """Return the block tokens. A table is one token, `table`, with its `columns` and `rows` in `meta`."""
    return _OUTLINE.parse(markdown)


def source_lines(markdown: str) -> list[str]:
    """Return the lines that a token's `map` counts, each with its ending."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", markdown)


def parse_load(markdown: str) -> float:
    """Return the share of one message's parsing time that the text would take. Above 1, do not parse it."""
    containers = _CONTAINERS.findall(markdown)
    depth = max((prefix.count(">") for prefix in containers), default=0)
    lines = markdown.count("\n") + markdown.count("\r")
    # Each line is looked at again for every quote around it, even if it has no mark of its own.
    block_work = lines * (2 + depth) + sum(map(len, containers))
    if block_work > _BUDGET:
        return block_work / _BUDGET
    work = block_work + _inline_work(markdown)
    if work > len(markdown) / 6:  # Dense enough to matter, unless the marks are in code blocks, which cost nothing.
        tokens = outline(markdown)
        prose = (token.content for token in tokens if token.type in ("inline", "table"))
        work = block_work + len(tokens) + _inline_work("\n".join(prose))
    return work / _BUDGET


def _inline_work(text: str) -> int:
    return sum(text.count(mark) * weight for mark, weight in _WEIGHTS.items())


def _table_outline(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not table(state, start, end, True):
        return False
    if not silent:
        last = _table_end(state, start, end)
        _push_lines(state, "table", start, last).meta = {"columns": _columns(state, start), "rows": last - start - 1}
    return True


def _table_or_code(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    is_table = table(state, start, end, True)
    if silent or not is_table:
        return is_table
    last = _table_end(state, start, end)
    rows = last - start - 1
    written = state.src.count("|", state.bMarks[start], state.eMarks[last - 1]) + rows
    if _columns(state, start) * rows <= _MAX_PADDING * written:
        return table(state, start, last, False)
    _push_lines(state, "code_block", start, last)
    return True


def _columns(state: StateBlock, start: int) -> int:
    return len(re.findall("-+", state.src[state.bMarks[start + 1] + state.tShift[start + 1] : state.eMarks[start + 1]]))


def _table_end(state: StateBlock, start: int, end: int) -> int:
    """Return the line after the table's last row: the first that is empty or begins another block."""
    other_blocks = state.md.block.ruler.getRules("blockquote")
    parent, state.parentType = state.parentType, "table"
    line = start + 2
    while line < end and not state.isEmpty(line):
        is_outside = state.sCount[line] < state.blkIndent or state.is_code_block(line)
        if is_outside or any(begins(state, line, end, True) for begins in other_blocks):
            break
        line += 1
    state.parentType = parent
    return line


def _push_lines(state: StateBlock, kind: str, start: int, end: int) -> Token:
    token = state.push(kind, "", 0)
    token.map = [start, end]
    token.content = state.getLines(start, end, state.blkIndent, True)
    state.line = end
    return token


_OUTLINE = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join", "reference"])
_OUTLINE.block.ruler.at("table", _table_outline, {"alt": _TABLE_INTERRUPTS})
