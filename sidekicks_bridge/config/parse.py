"""Parses YAML 1.2, and so JSON, into plain values with their line numbers."""

from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from sidekicks_bridge.config.document import UNREADABLE, ConfigDocument
from sidekicks_bridge.config.problems import ConfigError, ConfigProblem, Key
from sidekicks_bridge.config.syntax import syntax_problem
from sidekicks_bridge.config.text import MAX_BYTES, read_text

_TAG = "tag:yaml.org,2002:"
# YAML 1.2 has no dates and gives `=` no meaning, but the library still tags them.
_TEXT_TAGS = {_TAG + name for name in ("str", "timestamp", "value", "merge")}
_OTHER_TAGS = {_TAG + name for name in ("int", "float", "bool")}
_MAX_DEPTH = 32
# What aliases may expand to, in characters, counting a fixed size for each value on top of its text.
_MAX_EXPANDED = 2 * MAX_BYTES
_SIZE_PER_VALUE = 40


class _TooLargeError(Exception):
    pass


def parse(path: Path) -> tuple[ConfigDocument, list[ConfigProblem]]:
    """Return the document, and the problems that leave the rest of it readable. Raise `ConfigError` for others."""
    text = read_text(path)
    reader = _NodeReader(path, text)
    try:
        data = reader.read()
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        # The scanner lets the last three through, for an escape beyond Unicode or an unknown %YAML version.
        fatal = syntax_problem(path, text, error)
    except (_TooLargeError, RecursionError):
        fatal = ConfigProblem(path, 1, (), "holds too many values or nests too deeply. Use fewer aliases and levels")
    else:
        if isinstance(data, dict):
            return ConfigDocument(path, data, reader.lines), reader.problems
        problem = "is empty" if data is None else "is not made of `key: value` lines"
        fatal = ConfigProblem(path, 1, (), f"{problem}. Start with `version: 1`")
    raise ConfigError([fatal])


class _NodeReader:
    """Turns YAML nodes into values. The library's loader keeps no lines, has no bounds and quotes values in errors."""

    def __init__(self, path: Path, text: str) -> None:
        self.lines: dict[Key, int] = {}
        self.problems: list[ConfigProblem] = []
        self._path = path
        self._text = text
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.composer.warn_double_anchors = False
        self._expanded = 0

    def read(self) -> object:
        root = self._yaml.compose(self._text)
        if root is None:
            return None
        self.lines[()] = _line(root)
        return self._value(root, ())

    def _value(self, node: Node, key: Key) -> object:
        self._count_size(node)
        if len(key) > _MAX_DEPTH:
            raise _TooLargeError
        if isinstance(node, MappingNode):
            return self._mapping(node, key)
        if isinstance(node, SequenceNode):
            self.lines.update({(*key, index): _line(item) for index, item in enumerate(node.value)})
            return [self._value(item, (*key, index)) for index, item in enumerate(node.value)]
        return self._scalar(node, key)

    def _mapping(self, node: MappingNode, key: Key) -> dict[str, object]:
        """Read a mapping. Keys that are written out win over those merged in with `<<`."""
        values: dict[str, object] = {}
        for name, item in node.value:
            if name.tag == _TAG + "merge":
                values = self._merged(item, key) | values
        own: dict[str, int] = {}
        for name, item in node.value:
            self._count_size(name)
            if name.tag == _TAG + "merge":
                continue
            if not self._is_key(name, node):
                # The entry is not quoted in the message: it may be the second half of a password.
                text = "has an entry that is not `key: value`. Put a space after the colon; if it is text, quote it"
                self._report(_line(name), key, text)
            elif name.value in own:
                self._report(_line(name), (*key, name.value), f"is already set on line {own[name.value]}. Keep one")
            else:
                own[name.value] = self.lines[(*key, name.value)] = _line(name)
                values[name.value] = self._value(item, (*key, name.value))
        return values

    def _merged(self, node: Node, key: Key) -> dict[str, object]:
        values: dict[str, object] = {}
        for source in reversed(node.value if isinstance(node, SequenceNode) else [node]):
            self._count_size(source)
            if isinstance(source, MappingNode):
                values |= self._mapping(source, key)
            else:
                self._report(_line(source), key, "merges something that has no keys. Give << a mapping")
        return values

    def _is_key(self, name: Node, mapping: MappingNode) -> bool:
        """Return whether a node is a key. Between braces YAML takes any stray word for one, even with no colon."""
        if not isinstance(name, ScalarNode):
            return False
        after = self._text[name.end_mark.index : name.end_mark.index + 200]
        return not mapping.flow_style or after.lstrip().startswith(":")

    def _scalar(self, node: Node, key: Key) -> object:
        if node.tag in _TEXT_TAGS:
            try:
                # JSON escapes a character beyond 16 bits as two halves.
                text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
                if "\0" not in text:
                    return text
            except UnicodeDecodeError:
                pass
            problem = "holds an escape that is not a usable character. Remove it"
        elif node.tag in _OTHER_TAGS:
            try:
                return self._yaml.constructor.construct_object(node)
            except (ValueError, LookupError):
                problem = "is not the number or truth value that it looks like. If it is text, quote it"
        elif node.tag == _TAG + "null":
            problem = "has no value. Give one or remove the key; if the value starts with #, & or ~, quote it"
        else:
            problem = "starts with !, which YAML reads as a tag. If it is text, quote it"
        self._report(self.lines[key], key, problem)
        return UNREADABLE

    def _count_size(self, node: Node) -> None:
        self._expanded += _SIZE_PER_VALUE + len(node.value)
        if self._expanded > _MAX_EXPANDED:
            raise _TooLargeError

    def _report(self, line: int, key: Key, text: str) -> None:
        self.problems.append(ConfigProblem(self._path, line, key, text))


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1
