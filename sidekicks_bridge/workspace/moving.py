"""Moves a folder to a place that no agent can reach, also across file systems, so that a crash loses nothing."""

import errno
from collections.abc import Callable
from pathlib import Path

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.folders import delete_entry, is_folder, make_folders
from sidekicks_bridge.workspace.git import run_tool
from sidekicks_bridge.workspace.safe_filenames import safe_names


async def move_out(trusted: Runtime, open_folder: Callable[[Path], Folder], source: Path, target: Path) -> None:
    """Move `source`, if it is there, to `target`. A `target` that exists is whole, and what is left of `source` goes.

    `open_folder` opens the parent of `source` without following an agent's links.
    """
    try:
        parent = await trusted.do(open_folder, source.parent)
    except FileNotFoundError:
        return
    with parent, await trusted.do(make_folders, trusted, target.parent) as into:
        if await trusted.do(parent.look, source.name) is None:
            return
        if await trusted.do(into.look, target.name) is None:
            if await trusted.do(_try_rename, parent, source.name, into, target.name):
                return
            draft = target.with_name(f"{target.name}.copying")
            await delete_all(trusted, into, draft)
            await run_tool(trusted, target.parent, "cp", "-a", str(source), str(draft))
            await run_tool(trusted, target.parent, "sync")
            await trusted.do(into.rename, draft.name, into, target.name)
        await run_tool(trusted, target.parent, "sync")  # The copy's name must be on disk before the original goes.
        await delete_all(trusted, parent, source)


async def delete_all(trusted: Runtime, parent: Folder, path: Path) -> None:
    """Delete `path` from its parent, including read-only folders such as those of Go's module cache."""
    if await trusted.do(is_folder, parent, path.name):
        unlock = ("-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx", "{}", ";")
        await run_tool(trusted, path.parent, "find", str(path), *unlock)
    await trusted.do_long(delete_entry, parent, path.name)


def merge_into(source: Folder, target: Folder) -> None:
    """Move all of one folder's content into another on the same file system, overwriting nothing. Blocks."""
    for name in source.names():
        if target.look(name) is None:
            source.rename(name, target, name)
        elif is_folder(source, name) and is_folder(target, name):
            with source.enter(name) as inner_source, target.enter(name) as inner_target:
                merge_into(inner_source, inner_target)
            source.remove_if_empty(name)
        else:
            free = next(candidate for candidate in safe_names(name) if target.look(candidate) is None)
            source.rename(name, target, free)


def _try_rename(parent: Folder, name: str, into: Folder, new_name: str) -> bool:
    source, target = parent.look(name), into.look(".")
    # In a shell, `mv` would copy by itself, and leave half a folder under the final name if it were cut short.
    if source and target and source.st_dev != target.st_dev:
        return False
    try:
        parent.rename(name, into, new_name)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True
