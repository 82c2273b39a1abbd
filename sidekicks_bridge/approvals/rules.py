"""Which tool calls `autoApprove` and earlier approvals cover. Pure."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

import regex

from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.approvals.details import FOLDER_ARGUMENTS, command_of, folder_of
from sidekicks_bridge.approvals.grants import digest

_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")
# Words and quoted strings in which the shell starts, redirects and substitutes nothing.
_SIMPLE_COMMAND = regex.compile(r"""(?:[\w \t./:=@%+,~*?\[\]-]++|'[^'\n]*+'|"[^"$`\\!\n]*+")++""")
_HARMLESS_ARGUMENTS = re.compile(
    r"command|cmd|parsed_cmd|call_id|description|justification|reason|timeout\w*|yield_time_ms|max_output_tokens"
    r"|(run_in_|is_)?background"
)
"""Those that do not change what a command can do. Any other, such as `env`, makes it another request."""
_WILDCARDS_OF_FNMATCH = re.compile(r"[?[]")


def kind_of(call: ToolCall) -> str:
    """Return the kind of call that `!approve turn` allows."""
    if call.kind and call.kind in _KINDS and call.kind != "other":
        return call.kind
    # Some agents call every tool "other", and begin the title with its name.
    first_word = "".join((call.title or "").split()[:1])
    return f"other {first_word}"


def shell_command(call: ToolCall) -> str:
    """Return the command line if the call runs one. Any other tool may have an argument called `command`, too."""
    command = command_of(call)
    is_shell = call.kind == "execute" or (call.title or "").removeprefix("shell · ")[:40] == command[:40]
    return command if is_shell else ""


def is_listed(call: ToolCall, auto_approve: Collection[str], cwd: Path) -> bool:
    """Say whether `autoApprove` names the call's kind or its command, exactly or by a pattern."""
    if call.kind in _KINDS and call.kind in auto_approve:
        return True
    command = shell_command(call)
    is_inside = Path(os.path.normpath(folder_of(call, cwd))).is_relative_to(cwd)
    if command in ("", *_KINDS) or _other_arguments(call) or not is_inside:
        return False
    return command in auto_approve or any(matches(command, pattern) for pattern in auto_approve if "*" in pattern)


def matches(command: str, pattern: str) -> bool:
    """Say whether the command is one simple command that fits the pattern, in which `*` stands for any text."""
    literal = _WILDCARDS_OF_FNMATCH.sub(r"[\g<0>]", pattern)
    return is_simple(command) and fnmatchcase(command.strip().removesuffix(" 2>&1"), literal)


def subject_of(call: ToolCall, cwd: Path) -> str:
    """Return a digest of what the call does. A command's description is left out, since models reword it."""
    if command := shell_command(call):
        return digest("command", command, folder_of(call, cwd), _other_arguments(call))
    return digest(call.kind, call.title, call.paths, call.diffs or call.input)


def is_simple(command: str) -> bool:
    """Say whether the shell would run one program for this line, with nothing joined to it."""
    return _SIMPLE_COMMAND.fullmatch(command.strip().removesuffix(" 2>&1")) is not None


def _other_arguments(call: ToolCall) -> list[tuple[str, object]]:
    arguments = call.input if isinstance(call.input, dict) else {}
    known = (name for name in arguments if _HARMLESS_ARGUMENTS.fullmatch(name) or name in FOLDER_ARGUMENTS)
    return [(name, arguments[name]) for name in sorted(arguments.keys() - set(known)) if arguments[name]]
