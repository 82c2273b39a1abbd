"""Keeps the characters of TeX formulas, whose stars, underscores and backslashes Markdown would take for markup."""

import re
from functools import partial
from itertools import groupby

import regex

from sidekicks_bridge.chat.markdown_parser import outline, source_lines

_MAY_HAVE_FORMULA = re.compile(r"\\[)\]]|\$[^$]*\$")
_TOKEN = regex.compile(
    r"""
    (?(DEFINE)(?P<newline>(?:\r\n?+|\n)(?![ \t>]*+[\r\n])))  # Within a paragraph.
      (?P<ticks>`++) (?:[^`\r\n]++|(?&newline)|(?!(?P=ticks)(?!`))`++)*+ (?P=ticks)
    | `++
    | (?:://|\]\()[^\s`]*+
    | (?P<formula>
          \\\( (?:[^\\`\r\n]++|\\[^()`\r\n]|\\?(?&newline))++ \\\)
        | \\\[ (?:[^\\`\r\n]++|\\[^\[\]`\r\n]|\\?(?&newline))++ \\\]
        | (?<=(?:^|[\r\n])[ \t>]{0,40}) \$\$ (?:[^$`\r\n]++|(?&newline))++ \$\$
        | \$\$ [^$`\r\n]++ \$\$
        # One dollar is also money or a variable, so it counts only around markup that is not bold text.
        | (?<![\w$]) \$ (?=[^\s$]) (?=[^$\r\n]*?[*_\\]) (?:[^$`*\r\n]++|\*(?!\*))++ (?<=[^\s\\]) \$ (?![\w$])
      )
    | \\.
    """,
    regex.VERBOSE,
)


def formulas_as_code(markdown: str) -> str:
    """Return the text with each formula as inline code, delimiters included. Code is left as it is."""
    if not _MAY_HAVE_FORMULA.search(markdown):
        return markdown
    lines = source_lines(markdown)
    kinds = ["prose"] * len(lines)
    for token in outline(markdown):
        if token.map and token.type in ("fence", "code_block", "table"):
            start, end = token.map
            kinds[start:end] = [token.type] * (end - start)
    parts = []
    for kind, group in groupby(zip(kinds, lines, strict=False), lambda pair: pair[0]):
        run = [line for _, line in group]
        if kind == "prose":
            parts.append(_TOKEN.sub(_as_code, "".join(run)))
        elif kind == "table":
            parts += [_TOKEN.sub(partial(_as_code, in_table=True), row) for row in run]
        else:
            parts += run
    return "".join(parts)


def _as_code(found: regex.Match[str], *, in_table: bool = False) -> str:
    formula = found[0]
    spans_cells = in_table and formula.startswith("$") and "|" in formula  # More likely two prices.
    if not found["formula"] or spans_cells:
        return formula
    if in_table:
        formula = re.sub(r"(?<!\\)\|", r"\\|", formula)
    # A span for each line, so that a line such as "- b" or "=" begins no list and ends no heading.
    spans = re.sub(r"[^\s>][^\r\n]*", r"`\g<0>`", formula)
    # Backticks that touch would be one longer run.
    text, start, end = found.string, found.start(), found.end()
    before = " " if text.endswith("`", 0, start) else ""
    after = " " if text.startswith(("`", "\\(", "\\[", "$"), end) else ""
    return before + spans + after
