"""Deletes from the operator's object store what moved threads left there, since every room can read that store."""

import shlex
from contextlib import suppress

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import explained
from sidekicks_bridge.workspace.folders import replace_file
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, OBJECT_ID
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.operator_repository import OperatorRepository

_MOVED = "sidekicks-moved"
"""In the operator's git dir: the objects that were copied to rooms, and are yet to be deleted here."""
_PERHAPS_PACKED = "sidekicks-moved-earlier"
"""Likewise, those whose loose files have been deleted. A pack may still hold them."""


def note_moved_objects(operator: OperatorRepository, object_ids: list[str]) -> None:
    """Note objects for `delete_moved_objects`. Blocks."""
    _write_list(operator, _MOVED, _read_list(operator, _MOVED).union(object_ids))


def has_moved_objects(trusted: Runtime, info: WorkspaceInfo) -> bool:
    """Return whether `delete_moved_objects` has something to do. Blocks."""
    return info.common_dir is not None and trusted.first_existing([info.common_dir / _MOVED]) is not None


async def delete_moved_objects(trusted: Runtime, info: WorkspaceInfo) -> None:
    """Delete the moved objects that nothing in the operator's repository leads to, as far as they are loose files.

    A pack cannot lose an object without being rewritten, which is left to the operator: see `purge_command`.
    """
    operator = OperatorRepository(trusted, info)
    with explained("the moved commits cannot be deleted"):
        if not await trusted.do(has_moved_objects, trusted, info):
            return
        moved = await trusted.do(_read_list, operator, _MOVED)
        listing = await operator.git.text("prune", "--dry-run", "--expire=now", timeout=LONG_TIMEOUT)
        prunable = {line.partition(" ")[0] for line in listing.splitlines()}
        await trusted.do_long(_delete_loose, operator, moved & prunable)
        earlier = await trusted.do(_read_list, operator, _PERHAPS_PACKED)
        await trusted.do(_write_list, operator, _PERHAPS_PACKED, earlier | moved)
        await trusted.do(_write_list, operator, _MOVED, set())


async def unreachable_thread_commits(trusted: Runtime, info: WorkspaceInfo) -> list[str]:
    """Return the moved threads' commits, and other objects, that rooms can still read in the operator's store.

    After an upgrade this walks the whole history, until it has once found none.
    """
    if info.repository is None:
        return []
    operator = OperatorRepository(trusted, info)
    with explained("the moved commits cannot be listed"):
        moved = await trusted.do(_read_list, operator, _PERHAPS_PACKED)
        if not moved:
            return []
        listing = await operator.git.text("fsck", "--connectivity-only", "--unreachable", timeout=LONG_TIMEOUT)
        remaining = moved.intersection(listing.split())
        await trusted.do(_write_list, operator, _PERHAPS_PACKED, remaining)
    return sorted(remaining)


def purge_command(info: WorkspaceInfo) -> str:
    """Return the command that deletes them, along with every other object that nothing leads to."""
    return shlex.join(["git", "-C", str(info.top), "gc", "--prune=now"])


def _read_list(operator: OperatorRepository, name: str) -> set[str]:
    return set(OBJECT_ID.findall(operator.read_file(name)))


def _write_list(operator: OperatorRepository, name: str, object_ids: set[str]) -> None:
    with operator.open() as common_dir:
        if object_ids:
            replace_file(common_dir, name, "\n".join(sorted(object_ids)))
        else:
            common_dir.unlink(name)


def _delete_loose(operator: OperatorRepository, object_ids: set[str]) -> None:
    with operator.open("objects") as objects:
        for object_id in object_ids:
            with suppress(FileNotFoundError), objects.enter(object_id[:2]) as folder:
                folder.unlink(object_id[2:])
