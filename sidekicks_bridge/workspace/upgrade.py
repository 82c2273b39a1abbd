"""Moves what version 0.1.0 kept in the operator's workspace, where every room could read it, into rooms' folders.

Call `move_thread` for each known thread and then `set_aside_leftovers`, before any agent starts. Each can be cut short
at any point and called again. While a thread is being moved, a mark in the workspace's `.sidekicks/moving` keeps
`needs_upgrade` true, and a staging folder in the room's folder holds what is on its way.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import structlog

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.branches import THREAD_BRANCHES, commit_of, list_refs
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.exchange import FILES
from sidekicks_bridge.workspace.folders import (
    HOME,
    folder_at,
    folder_in,
    is_folder,
    made_in_home,
    make_folders,
    replace_file,
)
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.layout import WORKTREES, Worktree
from sidekicks_bridge.workspace.locks import exclusive_git, lock_for
from sidekicks_bridge.workspace.moving import delete_all, merge_into, move_out
from sidekicks_bridge.workspace.old_commits import OldThread, copy_old_thread, delete_old_thread, find_old_thread
from sidekicks_bridge.workspace.old_objects import (
    delete_moved_objects,
    has_moved_objects,
    note_moved_objects,
    purge_command,
    unreachable_thread_commits,
)
from sidekicks_bridge.workspace.operator_repository import OperatorRepository
from sidekicks_bridge.workspace.room_folder import RoomFolder, open_repository
from sidekicks_bridge.workspace.room_repository import RoomRepository

__all__ = [
    "move_thread",
    "needs_upgrade",
    "old_keys",
    "purge_command",
    "set_aside_leftovers",
    "unreachable_thread_commits",
]

_MOVING = "moving"
_COPIED = "commits-copied"
"""A mark in the staging folder: the room has the thread's commits, so the operator's may be deleted."""
_LEFTOVERS = "leftovers"
"""Stands in for a thread's key, when the files of unknown threads are moved."""
_THREAD_BRANCH = re.compile(rf"{THREAD_BRANCHES}([0-9a-f]{{12}})(-[0-9a-f]{{8}})?")

log = structlog.get_logger()


def needs_upgrade(trusted: Runtime, info: WorkspaceInfo, keep: Collection[str] = ()) -> bool:
    """Return whether the workspace holds a thread's worktree or files. Blocks, briefly.

    `keep` has the thread keys and file keys of agents that still work there, since they cannot be confined.
    """
    with explained("the workspace cannot be read"):
        folders = (_old_files(info), _old_home(info) / WORKTREES, _old_home(info) / _MOVING)
        keys = {_key_of(name) for folder in folders for name in _names(trusted, folder)}
        return bool(keys.difference(keep)) or has_moved_objects(trusted, info)


async def move_thread(
    runtime: Runtime, trusted: Runtime, room: RoomFolder, info: WorkspaceInfo, thread_key: str, file_keys: Iterable[str]
) -> None:
    """Move a thread's worktree, branch, stashes, inboxes and outboxes to its room's folder, as far as it has them."""
    file_keys = list(file_keys)
    staging = room.staging(info, thread_key)
    with explained("the thread cannot be moved to its room's folder"):
        async with lock_for(thread_key):
            repository = await open_repository(runtime, trusted, room, info)
            old = await _find_worktree(repository, thread_key)
            file_folders = await trusted.do(_file_folders, repository, thread_key, file_keys)
            is_resumed = await trusted.do(trusted.first_existing, [staging])
            if old and not is_resumed and await _is_taken(repository, thread_key):
                await _refuse_if_old_folder(trusted, info, thread_key)
                old = None  # Only a branch is left, which the operator has checked out or has fetched back.
            if old or file_folders or is_resumed:
                await trusted.do(_begin, trusted, info, thread_key, staging)
                if info.repository and (old or is_resumed):
                    await _move_worktree(repository, thread_key, old, staging)
                await _move_files(repository, room, thread_key, file_keys)
                with await trusted.do(trusted.open, staging.parent) as parent:
                    await delete_all(trusted, parent, staging)
                log.info("thread moved to its room's folder", key=thread_key, room=str(room.path))
            await trusted.do(_finish, trusted, info, thread_key)


async def set_aside_leftovers(trusted: Runtime, info: WorkspaceInfo, to: Path, keep: Collection[str] = ()) -> None:
    """Move the threads that nobody claimed to `to`, which no agent may reach, and delete all moved threads' objects.

    `to` is laid out like a room's folder, so its worktrees stay usable. A thread whose move to a room was cut short is
    left for the next start. `keep` is as for `needs_upgrade`.
    """
    aside = RoomFolder(to)
    with explained("the old threads cannot be set aside"):
        bound_elsewhere = await trusted.do(_bound_elsewhere, trusted, info, aside)
        keys = await _old_thread_keys(trusted, info) - bound_elsewhere - set(keep)
        file_keys = await trusted.do(_names, trusted, _old_files(info))
    for key in sorted(keys):
        await move_thread(trusted, trusted, aside, info, key, ())
    if not bound_elsewhere:  # Otherwise some of the files are that thread's.
        await move_thread(trusted, trusted, aside, info, _LEFTOVERS, set(file_keys) - set(keep))
    await delete_moved_objects(trusted, info)


async def old_keys(trusted: Runtime, info: WorkspaceInfo) -> set[str]:
    """Return the thread keys and file keys of all that is still to be moved."""
    with explained("the workspace cannot be read"):
        return await _old_thread_keys(trusted, info) | set(await trusted.do(_names, trusted, _old_files(info)))


async def _find_worktree(repository: RoomRepository, key: str) -> OldThread | None:
    """Return None if the operator's repository has nothing of the thread."""
    trusted, info = repository.trusted, repository.info
    if info.repository is None:
        return None
    old = await find_old_thread(repository.operator, key)
    entries = await trusted.do(_old_entries, trusted, info, key)
    return old if old.exists or entries else None


async def _is_taken(repository: RoomRepository, key: str) -> bool:
    """Return whether the room's repository already has a worktree or a branch for this thread."""
    runtime = repository.runtime
    if await runtime.do(repository.read_note, "HEAD") is None:
        return False
    if await runtime.do(Worktree(runtime, repository.top, key).is_there):
        return True
    return await commit_of(Git(runtime, repository.top), THREAD_BRANCHES + key) is not None


async def _refuse_if_old_folder(trusted: Runtime, info: WorkspaceInfo, key: str) -> None:
    if await trusted.do(_old_entries, trusted, info, key):
        raise WorkspaceError("the thread already has another worktree in its room's folder")


async def _move_worktree(repository: RoomRepository, key: str, old: OldThread | None, staging: Path) -> None:
    trusted, info = repository.trusted, repository.info
    operator = OperatorRepository(trusted, info)
    async with exclusive_git(repository.runtime, repository.top) as git:
        if old and not await trusted.do(trusted.first_existing, [staging / _COPIED]):
            await trusted.do(note_moved_objects, operator, await copy_old_thread(git, repository, old))
            await trusted.do(_mark_copied, trusted, staging)
        for name in await trusted.do(_old_entries, trusted, info, key):
            source = _old_home(info) / WORKTREES / name
            await move_out(trusted, partial(folder_at, trusted), source, staging / WORKTREES / name)
        await trusted.do(_place_worktree, Worktree(trusted, repository.top, key), staging / WORKTREES)
    if old:
        await delete_old_thread(operator, old)


def _place_worktree(worktree: Worktree, staged: Path) -> None:
    """Move the worktree, its marks and its kept folders from the staging folder into the room's checkout."""
    runtime, key = worktree.runtime, worktree.key
    with make_folders(runtime, staged) as source, made_in_home(runtime, worktree.top, WORKTREES) as target:
        if is_folder(source, key):
            with source.enter(key) as folder:
                if not is_folder(folder, ".git"):
                    replace_file(folder, ".git", f"gitdir: ../../../.git/worktrees/{key}\n")
        merge_into(source, target)
    if not worktree.has("ready") and not worktree.has("partial"):
        worktree.mark("ready")  # A branch without a folder is cleaned up through its mark.


async def _move_files(repository: RoomRepository, room: RoomFolder, key: str, file_keys: list[str]) -> None:
    trusted = repository.trusted
    staged = room.staging(repository.info, key) / FILES
    for origin, source in await trusted.do(_file_folders, repository, key, file_keys):
        await move_out(trusted, partial(folder_at, trusted), source, staged / origin / source.name)
    await trusted.do(_place_files, trusted, staged, room)


def _file_folders(repository: RoomRepository, key: str, file_keys: list[str]) -> list[tuple[str, Path]]:
    """Return the thread's old file folders, in the workspace and in its moved worktree, each with a name for which."""
    trusted, info = repository.trusted, repository.info
    in_worktree = Worktree(trusted, repository.top, key).path / info.below / HOME / FILES
    origins = {"workspace": _old_files(info), "worktree": in_worktree}
    return [
        (origin, folder / name)
        for origin, folder in origins.items()
        for name in _names(trusted, folder)
        if name in file_keys
    ]


def _place_files(trusted: Runtime, staged: Path, room: RoomFolder) -> None:
    for origin in _names(trusted, staged):
        with (
            make_folders(trusted, room.files),
            folder_in(trusted, staged, origin) as source,
            made_in_home(trusted, room.files, FILES) as target,
        ):
            merge_into(source, target)


def _begin(trusted: Runtime, info: WorkspaceInfo, key: str, staging: Path) -> None:
    with made_in_home(trusted, _old_home(info).parent, _MOVING) as marks:
        replace_file(marks, key, str(staging))
    with make_folders(trusted, staging):
        pass


def _mark_copied(trusted: Runtime, staging: Path) -> None:
    with trusted.open(staging) as folder:
        replace_file(folder, _COPIED, "")


def _finish(trusted: Runtime, info: WorkspaceInfo, key: str) -> None:
    """Delete the thread's mark, and `.sidekicks` itself once it holds nothing else."""
    with suppress(FileNotFoundError), folder_at(trusted, _old_home(info) / _MOVING) as marks:
        marks.unlink(key)
    for path in {_old_home(info), info.path / HOME}:
        with suppress(FileNotFoundError), folder_at(trusted, path.parent) as parent, parent.enter(HOME) as home:
            for name in (_MOVING, WORKTREES, FILES):
                home.remove_if_empty(name)
            if set(home.names()) <= {".gitignore", "lock"}:
                home.unlink(".gitignore")
                home.unlink("lock")
                parent.remove_if_empty(HOME)


async def _old_thread_keys(trusted: Runtime, info: WorkspaceInfo) -> set[str]:
    keys = set(await trusted.do(_names, trusted, _old_home(info) / _MOVING))
    if info.repository:
        keys.update(map(_key_of, await trusted.do(_names, trusted, _old_home(info) / WORKTREES)))
        branches = await list_refs(OperatorRepository(trusted, info).git, THREAD_BRANCHES)
        keys.update(found[1] for found in map(_THREAD_BRANCH.fullmatch, branches) if found)
    return keys


def _bound_elsewhere(trusted: Runtime, info: WorkspaceInfo, aside: RoomFolder) -> set[str]:
    """Return the keys of the threads whose move to a room is unfinished."""
    with suppress(FileNotFoundError), folder_at(trusted, _old_home(info) / _MOVING) as marks:
        return {key for key in marks.names() if marks.line(key) != str(aside.staging(info, key))}
    return set()


def _old_entries(trusted: Runtime, info: WorkspaceInfo, key: str) -> list[str]:
    """Return the names of the thread's old worktree, its marks and its kept folders."""
    return [name for name in _names(trusted, _old_home(info) / WORKTREES) if _key_of(name) == key]


def _key_of(name: str) -> str:
    return name.partition(".")[0]


def _old_home(info: WorkspaceInfo) -> Path:
    return (info.top or info.path) / HOME


def _old_files(info: WorkspaceInfo) -> Path:
    return info.path / HOME / FILES


def _names(trusted: Runtime, path: Path) -> list[str]:
    """List a folder, if it exists, without hidden files such as `.DS_Store`."""
    with suppress(FileNotFoundError, NotADirectoryError), folder_at(trusted, path) as folder:
        return [name for name in folder.names() if not name.startswith(".")]
    return []
