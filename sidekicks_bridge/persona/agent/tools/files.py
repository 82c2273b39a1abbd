"""Reads, lists and writes inside the workspace."""

import codecs
import os
import shutil
from pathlib import Path
from uuid import uuid4

from sidekicks_bridge.config.paths import real
from sidekicks_bridge.config.text import MAX_BYTES
from sidekicks_bridge.persona.agent.tools.call import MAX_RESULT, PersonaTool, ToolError, ToolInvocation, input_schema

_MAX_ENTRIES = 1000
_PATH = "Relative to the workspace."


def read_text_page(path: Path, offset: int) -> str:
    """Return as much of a text file as fits a tool's result, with the offset of the rest. No character is split."""
    data = _read_bytes(path, offset, MAX_RESULT + 1)
    if b"\0" in data:
        raise ToolError("This is not a text file.")
    has_more = len(data) > MAX_RESULT
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data[:MAX_RESULT], final=not has_more)
    following = offset + MAX_RESULT - len(decoder.getstate()[0])
    return f"{text}\n(There is more: read on with offset {following}.)" if has_more else text


def list_folder(path: Path) -> str:
    with os.scandir(path) as entries:
        names = sorted(f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name for entry in entries)
    lines = names[:_MAX_ENTRIES]
    if len(names) > _MAX_ENTRIES:
        lines.append(f"({len(names) - _MAX_ENTRIES} more)")
    return "\n".join(lines) or "(empty)"


async def _read(call: ToolInvocation) -> str:
    return read_text_page(_locate(call), int(call.args.get("offset", 0)))


async def _list(call: ToolInvocation) -> str:
    return list_folder(_locate(call))


async def _write(call: ToolInvocation) -> str:
    """Write a file atomically, after approval, and only if it is still as the person was shown it."""
    path = _locate(call)
    data = call.args["content"].encode()
    old = _current_content(path)
    diff = {"type": "diff", "path": str(path), "newText": call.args["content"]}
    diff["oldText"] = None if old is None else old.decode(errors="replace")
    await call.require_permission(content=[diff], locations=[{"path": str(path)}])
    if _locate(call) != path or _current_content(path) != old:
        raise ToolError("The file changed while permission was asked, and was not written. Read it again.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_bytes(data)
        if old is not None:
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return f"Wrote {len(data)} bytes."


def _locate(call: ToolInvocation) -> Path:
    """Return the real path of the `path` argument, if it is in the workspace or in a folder that the client added.

    The store is no part of a folder that holds it, such as a home folder.
    """
    session = call.session
    store = session.context.store.root
    path = real(session.cwd / call.args.get("path", ".").removeprefix("file://"))
    for folder in (session.cwd, *session.extra_folders):
        is_in_store = path.is_relative_to(store) and store not in folder.parents
        if path.is_relative_to(folder) and not is_in_store:
            return path
    raise ToolError("That path is outside the workspace.")


def _current_content(path: Path) -> bytes | None:
    old = _read_bytes(path, 0, MAX_BYTES + 1) if os.path.lexists(path) else None
    if old and len(old) > MAX_BYTES:
        raise ToolError("The file is larger than 1 MB, so the change cannot be shown for approval.")
    return old


def _read_bytes(path: Path, offset: int, size: int) -> bytes:
    if os.path.lexists(path) and not path.is_file():  # Opening a pipe would wait for ever.
        raise ToolError("This is not a file.")
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
        file.seek(offset)
        return file.read(size)


OFFSET = {"type": "integer", "minimum": 0, "maximum": 2**53, "description": "The byte to start at."}
TOOLS = [
    PersonaTool(
        "file_read", "Read a text file.", input_schema("path", path=_PATH, offset=OFFSET), "read", _read, "Read {path}"
    ),
    PersonaTool("file_list", "List a folder.", input_schema(path=_PATH), "read", _list, "List {path}"),
    PersonaTool(
        "file_write",
        "Create a text file, or replace all of one.",
        input_schema("path", "content", path=_PATH, content="The whole text."),
        "edit",
        _write,
        "Write {path}",
    ),
]
