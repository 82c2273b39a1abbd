"""The source avoids what early releases of Python 3.11, such as Debian 12's, get wrong."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [*ROOT.glob("sidekicks_bridge/**/*.py"), *ROOT.glob("adapters/**/*.py")]
POSSESSIVE = re.compile(r"(?<![\\\[])[*+?}]\+|\(\?>")


def is_unportable(node):
    if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re.") and node.args:
        pattern = (part.value for part in ast.walk(node.args[0]) if isinstance(part, ast.Constant))
        return any(POSSESSIVE.search(str(part)) for part in pattern)
    return isinstance(node, ast.TryStar)


def test_no_possessive_pattern_goes_to_re_and_nothing_uses_except_star():
    """Use the `regex` package, and `errors.ungrouped`."""
    samples = ['re.compile(rf"{x}a*+")', 're.sub("(?>a)", "", x)', "try: pass\nexcept* E: pass"]
    assert all(any(map(is_unportable, ast.walk(ast.parse(sample)))) for sample in samples)
    trees = {path: ast.parse(path.read_text("utf-8")) for path in SOURCES}
    assert [f"{path}:{n.lineno}" for path, tree in trees.items() for n in ast.walk(tree) if is_unportable(n)] == []
