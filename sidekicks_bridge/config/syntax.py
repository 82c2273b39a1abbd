"""Explains a YAML syntax error without the library's message, which quotes the file and so its secrets."""

import re
from pathlib import Path

from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from sidekicks_bridge.config.problems import ConfigProblem

_KEY = re.compile(r"""(?:^[ \t-]*|[{,]\s*)["']?([A-Za-z][\w-]*)["']?:(?=\s|$)""")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_UNSPACED = re.compile(r"[ -]*\w+:[^ ]")
_COMMENT = re.compile(r"(?:^|[,{\[]|_ )\s*/[/*]")
_VALUE_START = r"(?:^ *- +|: +|[\[,] *)"
# Usual mistakes, as they show on a line whose quoted parts are blanked out.
_COMMON_MISTAKES = {
    r"^ *```": "a Markdown fence was copied with the text. Remove its two lines",
    rf"{_VALUE_START}[@*!%`]": "a bare value cannot start with @, *, !, % or `. If it is text, quote it",
    rf"{_VALUE_START}#\S": "a bare # starts a comment. If it is text, quote it",
    r"(?<!\$)[{\[].*\$\{|\$\{\w+\} *[,}\]]": "a bare ${NAME} breaks braces and brackets. To use it there, quote it",
    rf"{_VALUE_START}[\"']": "a quote is not closed. Close it, or quote the whole value with the other kind",
    r"(?:^ *|[:-])\xa0": "a no-break space stands where YAML wants a plain one. Type the space again",
    r": [^{\[,]*:(?: |$)": "a bare value cannot hold a colon and a space. If it is text, quote it",
}
# By a phrase in the library's own message.
_CAUSES = {
    "'\\t'": "a tab stands where YAML wants spaces. Replace it with spaces",
    "escape": "a backslash between double quotes starts an escape. Double it, or use single quotes",
    "single document": "a second document starts here. Remove the --- line",
}
_NO_COLON = "this is not `key: value`. Put a colon and a space after the key"
_GENERAL_ADVICE = "is not valid YAML or JSON. Check the indentation, commas and brackets; if a value is text, quote it"


def syntax_problem(path: Path, text: str, error: Exception) -> ConfigProblem:
    """Return the problem, at the line where reading stopped or the line that opened what was never closed."""
    if isinstance(error, ReaderError):
        return ConfigProblem(path, text.count("\n", 0, error.position) + 1, (), "holds a control character. Remove it")
    if not isinstance(error, MarkedYAMLError):
        return ConfigProblem(path, None, (), _GENERAL_ADVICE)
    lines = re.split(r"\r\n?|\n", text)
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)]
    if not marks:
        return ConfigProblem(path, None, (), _GENERAL_ADVICE)

    def problem_at(index: int, column: int, problem: str) -> ConfigProblem:
        keys_before = _KEY.findall(_unquoted(lines[index])[: column + 1])
        return ConfigProblem(path, index + 1, tuple(keys_before[-1:]), problem)

    for phrase, problem in _CAUSES.items():
        if phrase in f"{error.context} {error.problem}":
            return problem_at(marks[0].line, marks[0].column, problem)
    # YAML reads a // comment as text that runs on into the next line, so the line before is searched too.
    for index in range(max(marks[0].line - 1, 0), marks[0].line + 1):
        if _COMMENT.search(_unquoted(lines[index])):
            return problem_at(index, 0, "neither JSON nor YAML has // or /* comments. Remove it, or start it with #")
    suspects = [mark.line for mark in marks]
    lacks_colon = "could not find expected ':'" in str(error.problem)
    if lacks_colon:
        suspects = suspects[-1:]
    elif suspects[0] and "mapping values" in str(error.problem) and _UNSPACED.match(lines[suspects[0] - 1]):
        # The first key of a mapping, with no space after its colon, reads as text that runs on into the next line.
        suspects = [suspects[0] - 1]
        lacks_colon = True
    for index in suspects:
        for pattern, problem in _COMMON_MISTAKES.items():
            if mistake := re.search(pattern, _unquoted(lines[index])):
                return problem_at(index, mistake.start() + 1, problem)
    return problem_at(suspects[0], 0, _NO_COLON if lacks_colon else _GENERAL_ADVICE)


def _unquoted(line: str) -> str:
    """Return the start of a line, with what is in quotes blanked out."""
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line[:500])
