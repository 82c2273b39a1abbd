"""Shows what a tool call will really do. Pure."""

import difflib
import json
import shlex
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import regex

from sidekicks_bridge.agents.updates import FileDiff, ToolCall, dig
from sidekicks_bridge.chat.markdown import code, code_block, plain, shorten
from sidekicks_bridge.masking import Masker

_TITLE = 100
FOLDER_ARGUMENTS = ("cwd", "workdir", "working_dir", "directory", "dir_path")
_COMPARED = 1000
# Control and direction marks can make a command read as another.
_UNSEEN = regex.compile(r"[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff--[\n\t]]", regex.V1)


def title_of(call: ToolCall, mask: Masker) -> str:
    return code(shorten(_visible(mask(call.title or call.kind or call.id)), _TITLE))


def command_of(call: ToolCall) -> str:
    command = call.input.get("command") if isinstance(call.input, dict) else None
    return shlex.join(map(str, command)) if isinstance(command, list) else str(command or "")


def folder_of(call: ToolCall, cwd: Path) -> str:
    """Return the folder in which a command is to run."""
    arguments = call.input if isinstance(call.input, dict) else {}
    named = (arguments.get(name) for name in FOLDER_ARGUMENTS)
    return next((str(cwd / folder) for folder in named if isinstance(folder, str) and folder), str(cwd))


def plan_of(call: ToolCall) -> str:
    """Return the plan, as Markdown, if the call asks to leave plan mode."""
    if call.kind != "switch_mode":
        return ""
    plan = dig(call.input, "plan")
    return _visible(plan if isinstance(plan, str) else "\n\n".join(call.notes or ())).strip()


def details_of(call: ToolCall, mask: Masker, cwd: Path | None = None) -> str:
    """Everything that the title does not show whole."""
    title = call.title or ""
    title_whole = len(_visible(mask(title))) <= _TITLE and title == " ".join(title.split())
    arguments = dict(call.input) if isinstance(call.input, dict) else {"input": call.input} if call.input else {}
    arguments.pop("command", None)
    command = command_of(call)
    arguments = {name: value for name, value in arguments.items() if name not in FOLDER_ARGUMENTS or value != str(cwd)}
    why = arguments.pop("description") if command and isinstance(arguments.get("description"), str) else ""
    blocks = []
    if command and not (title_whole and title in (command, f"shell · {command}")):
        blocks.append(code_block(command, "sh"))
    elif not title_whole:
        blocks.append(code_block(title))
    for diff in call.diffs or ():
        path = diff.path.removeprefix(f"{cwd}/")
        named = title_whole and len(call.diffs or ()) == 1 and title.partition(" ")[2] == path
        blocks.append(("" if named else f"{code(path)}\n") + code_block(_unified(diff), "diff"))
    if not call.diffs:
        if arguments:
            blocks.append(code_block(json.dumps(arguments, indent=2, ensure_ascii=False), "json"))
        if not command:
            blocks += [code_block(note) for note in call.notes or () if note.strip() and not arguments]
    blocks += [plain(mask(str(why)))] if why else []
    changed = {diff.path for diff in call.diffs or ()}
    if paths := [code(path) for path in call.paths or () if path not in changed and not command]:
        blocks.append(", ".join(paths))
    return _visible(mask("\n\n".join(blocks)))


def touches(call: ToolCall, files: Iterable[Path], workspace: Path) -> bool:
    """Whether the call may change one of these files: by its path, or by naming it in a command."""
    if call.kind in ("read", "search"):
        return False
    paths = [*(call.paths or ()), *(diff.path for diff in call.diffs or ())]
    targets = {(workspace / path.replace("\0", "")).resolve() for path in paths}
    words = "" if call.diffs else f"{call.title} {json.dumps(call.input, ensure_ascii=False)}"
    return any(file in targets or file.name in words for file in files)


def _unified(diff: FileDiff) -> str:
    """Return the changed lines, without numbers: agents send only a part of a file, and do not say which.

    difflib takes quadratic time, so a long file is only rid of its unchanged start and end.
    """
    # Only a newline ends a line: a change to any other separator must show.
    end = "\r\n" if all(text.count("\n") == text.count("\r\n") for text in (diff.old, diff.new)) else "\n"
    old, new = (text.removesuffix(end).split(end) if text else [] for text in (diff.old, diff.new))
    if len(old) + len(new) <= _COMPARED:
        lines = list(difflib.unified_diff(old, new, lineterm="", n=2))[3:]
        return "\n".join("@@" if line.startswith("@@") else line for line in lines)
    start = _in_common(old, new)
    tail = _in_common(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    return "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])


def _in_common(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))


def _visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
