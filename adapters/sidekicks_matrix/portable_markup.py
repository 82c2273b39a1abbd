"""Rewrites headings and tables with the tags that every client shows: Element X drops their own. Pure."""

from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width

from markdown_it.token import Token

_WIDEST_GRID = 48
"""Columns of text that a phone shows with little scrolling."""
_LONGEST_LABEL = 40
_GAP = " │ "
_KEPT_IN_A_GRID = ("text", "code_inline", "strong_open", "strong_close", "em_open", "em_close")
"""A grid is plain text. It would lose a link's address, and show struck words as meant."""

Cell = Sequence[Token]
Table = list[list[Cell]]


def with_portable_tags(tokens: Sequence[Token]) -> list[Token]:
    """Return the block tokens with each heading as a bold paragraph, and each table as a grid or a list."""
    portable: list[Token] = []
    table: Table | None = None
    for token in tokens:
        if token.type == "table_open":
            table = []
        elif table is None:
            portable.append(_without_heading(token))
        elif token.type == "tr_open":
            table.append([])
        elif token.type == "inline":
            table[-1].append(token.children or [])
        elif token.type == "table_close":
            portable.append(_as_grid(table) or Token("inline", "", 0, children=list(_as_list(table))))
            table = None
    return portable


def _without_heading(token: Token) -> Token:
    markup = {"heading_open": "<p><strong>", "heading_close": "</strong></p>\n"}.get(token.type)
    return _html(markup) if markup else token


def _as_grid(table: Table) -> Token | None:
    """Return the table as aligned text, if it is narrow and plain."""
    if any(part.type not in _KEPT_IN_A_GRID for row in table for cell in row for part in cell):
        return None
    rows = [[_text(cell) for cell in row] for row in table]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    if sum(widths) + len(_GAP) * (len(widths) - 1) > _WIDEST_GRID:
        return None
    lines = [
        _GAP.join(text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
    lines.insert(1, "─┼─".join("─" * width for width in widths))
    return Token("code_block", "code", 0, content="\n".join(lines) + "\n")


def _as_list(table: Table) -> Iterator[Token]:
    """Yield an item for each row, with each cell on a line after its column's name.

    Names that are long, or that head an empty column, are given once, in an item of their own.
    """
    header, *rows = table
    is_short = all(sum(len(part.content) + len(str(part.attrs)) for part in cell) <= _LONGEST_LABEL for cell in header)
    is_labelled = is_short and all(any(row[column] for row in rows) for column in range(len(header)))
    yield _html("<ul>")
    for row in rows if is_labelled else table:
        yield _html("<li>")
        if is_labelled:
            yield from _labelled(header, row)
        else:
            yield from _joined(row, bold=row is header)
        yield _html("</li>\n")
    yield _html("</ul>\n")


def _labelled(header: Sequence[Cell], row: Sequence[Cell]) -> Iterator[Token]:
    filled = [(label, cell) for label, cell in zip(header, row, strict=True) if cell]
    for index, (label, cell) in enumerate(filled):
        if index:
            yield _html("<br>")
        if label:
            yield from (_html("<strong>"), *label, _html("</strong>: "))
        yield from cell


def _joined(row: Sequence[Cell], *, bold: bool) -> Iterator[Token]:
    for index, cell in enumerate(row):
        if index:
            yield _html(_GAP)
        yield from (_html("<strong>"), *cell, _html("</strong>")) if bold else cell


def _html(markup: str) -> Token:
    return Token("html_inline", "", 0, content=markup)


def _text(cell: Cell) -> str:
    return "".join(part.content for part in cell)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))
