"""The folder that only one room's agents can reach, and the checkouts and worktrees in it.

`runtime` is always the room's confined one, which can write `RoomFolder.checkout(info)` and read `info.read_paths`.
`trusted` is the unconfined one of the same place.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.borrowed import protect_borrowed_commits
from sidekicks_bridge.workspace.clone import NO_FILES, has_repository
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.folders import (
    CHECKOUTS,
    HOME,
    delete_entry,
    folder_in,
    make_folders,
    name_for,
)
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.layout import WORKTREES, Worktree
from sidekicks_bridge.workspace.locks import exclusive_git
from sidekicks_bridge.workspace.room_checkout import CHECKED_OUT, reason_to_keep_checkout, update_checkout
from sidekicks_bridge.workspace.room_repository import RoomRepository
from sidekicks_bridge.workspace.worktrees import IdleRemovalPolicy, Setup, prepare_worktree, remove_finished_from

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class RoomFolder:
    """The paths in a room's folder. Agents are granted the ones below, never `path`, so they cannot replace them."""

    path: Path

    @property
    def files(self) -> Path:
        """The `cwd` for `FileExchange` and `delete_old_files`."""
        return self.path / "files"

    def home(self, agent: str) -> Path:
        return self.path / "agents" / agent / "home"

    def tmp(self, agent: str) -> Path:
        return self.path / "agents" / agent / "tmp"

    def checkout(self, info: WorkspaceInfo) -> Path:
        """Return the room's folder for this workspace. Workspaces in one repository have the same."""
        return self.path / CHECKOUTS / name_for(info.common_dir or info.path)

    def staging(self, info: WorkspaceInfo, key: str) -> Path:
        """Return the folder, granted to no agent, that exists while a thread's worktree is being moved here."""
        return self.path / "moving" / f"{self.checkout(info).name}-{key}"

    def make(self, trusted: Runtime, agent: str, info: WorkspaceInfo) -> None:
        """Make the folders that an agent is granted, which must exist before anything runs confined. Blocks."""
        with explained("the room's folder cannot be made"):
            for path in (self.files, self.home(agent), self.tmp(agent), self.checkout(info)):
                _make(trusted, path)


async def room_workspace(runtime: Runtime, trusted: Runtime, room: RoomFolder, info: WorkspaceInfo) -> Path:
    """Return the folder that stands for the workspace in the room's own checkout, made or updated as needed.

    If the workspace is in no repository, that is a folder which starts empty.
    """
    with explained("the room's checkout cannot be made"):
        repository = await open_repository(runtime, trusted, room, info)
        if info.repository and not await runtime.do(repository.is_current, CHECKED_OUT):
            async with exclusive_git(runtime, repository.top) as git:
                await update_checkout(git, repository)
        with await runtime.do(lambda: folder_in(runtime, repository.top, *info.below.parts, make=True)):
            return room_workspace_path(room, info)


def room_workspace_path(room: RoomFolder, info: WorkspaceInfo) -> Path:
    """Return what `room_workspace` does, whether or not it exists."""
    return room.checkout(info) / info.below


async def room_worktree(
    runtime: Runtime,
    trusted: Runtime,
    room: RoomFolder,
    info: WorkspaceInfo,
    key: str,
    setup: Setup | None,
    command: str = "",
) -> Path:
    """Return the folder that stands for the workspace in the thread's worktree of the room's repository.

    `setup` is called with it, until one with that `command` has finished there once.
    """
    info.require_repository()
    with explained("the worktree cannot be made"):
        if await trusted.do(trusted.first_existing, [room.staging(info, key)]):
            raise WorkspaceError("the thread's worktree is not yet moved to its room's folder: restart the bridge")
        repository = await open_repository(runtime, trusted, room, info)
        worktree = Worktree(runtime, repository.top, key)
        # Making a worktree copies the operator's refs anyway.
        if await runtime.do(worktree.is_whole) and not await runtime.do(repository.is_current):
            async with exclusive_git(runtime, repository.top) as git:
                await repository.sync(git)
    return await prepare_worktree(repository, worktree, info.below, setup, command)


def room_worktree_path(room: RoomFolder, info: WorkspaceInfo, key: str) -> Path:
    """Return what `room_worktree` does, whether or not it exists."""
    info.require_repository()
    return room.checkout(info) / HOME / WORKTREES / key / info.below


async def remove_finished(
    runtime: Runtime,
    trusted: Runtime,
    room: RoomFolder,
    info: WorkspaceInfo,
    idleness: IdleRemovalPolicy,
) -> list[str]:
    """Remove the room's idle worktrees whose work is all in the operator's default branch, and return their keys.

    Call it regularly for rooms without worktrees too: it also protects the operator's commits that the room builds on.
    """
    repository = RoomRepository(runtime, trusted, room.checkout(info), info)
    with explained("the room's checkout cannot be read"):
        if info.repository is None or await runtime.do(repository.read_note, "HEAD") is None:
            return []

    def is_busy(key: str) -> bool:
        return idleness.in_use(key) or key in moving

    with explained("the room's checkout cannot be cleaned up"):
        moving = await trusted.do(_keys_being_moved, trusted, room, info)
        removed = await remove_finished_from(repository, runtime, repository.top, replace(idleness, in_use=is_busy))
        async with exclusive_git(runtime, repository.top) as git:
            await protect_borrowed_commits(git, repository)
    return removed


async def room_is_empty(runtime: Runtime, trusted: Runtime, room: RoomFolder, info: WorkspaceInfo) -> bool:
    """Return whether the room's checkout of this workspace holds no work."""
    repository = RoomRepository(runtime, trusted, room.checkout(info), info)
    with explained("the room's checkout cannot be read"):
        if not await runtime.do(_content, runtime, repository.top):
            return True
        if info.repository is None:
            return False
        async with exclusive_git(runtime, repository.top) as git:
            return await _holds_no_work(git, repository, room)


async def remove_checkout(
    runtime: Runtime, trusted: Runtime, room: RoomFolder, info: WorkspaceInfo, in_use: Callable[[], bool]
) -> bool:
    """Empty the room's checkout if it holds no work and is not in use. Return whether anything was removed.

    The folder itself stays, since a running process may have been granted it.
    """
    repository = RoomRepository(runtime, trusted, room.checkout(info), info)
    with explained("the room's checkout cannot be removed"):
        if info.repository is None or in_use() or not await runtime.do(_content, runtime, repository.top):
            return False
        async with exclusive_git(runtime, repository.top) as git:
            if not await _holds_no_work(git, repository, room) or in_use():
                return False
            await runtime.do(repository.write_note, CHECKED_OUT, None)
            await runtime.do(repository.write_note, NO_FILES, "")
            await runtime.do_long(_delete_content, runtime, repository.top)
            for key in await repository.protected_commits():
                await repository.release(key)
    log.info("room's checkout removed", path=str(repository.top))
    return True


async def open_repository(runtime: Runtime, trusted: Runtime, room: RoomFolder, info: WorkspaceInfo) -> RoomRepository:
    """Make the folder of the room's checkout, and return its repository, which may not exist yet."""
    await trusted.do(_make, trusted, room.checkout(info))
    return RoomRepository(runtime, trusted, room.checkout(info), info)


async def _holds_no_work(git: Git, repository: RoomRepository, room: RoomFolder) -> bool:
    trusted = repository.trusted
    if await trusted.do(_keys_being_moved, trusted, room, repository.info):
        return False
    if not await git.runtime.do(has_repository, git):
        return False
    return await reason_to_keep_checkout(git, repository) is None


def _make(trusted: Runtime, path: Path) -> None:
    with make_folders(trusted, path):
        pass


def _keys_being_moved(trusted: Runtime, room: RoomFolder, info: WorkspaceInfo) -> list[str]:
    prefix = room.staging(info, "")
    names = _content(trusted, prefix.parent)
    return [name.removeprefix(prefix.name) for name in names if name.startswith(prefix.name)]


def _content(runtime: Runtime, path: Path) -> list[str]:
    """List a folder, if it exists, without the bridge's own `.sidekicks`."""
    try:
        with runtime.open(path) as folder:
            return [name for name in folder.names() if name != HOME]
    except FileNotFoundError:
        return []


def _delete_content(runtime: Runtime, top: Path) -> None:
    """Delete the repository last, and in one step, so that a removal which is cut short leaves its mark."""
    with runtime.open(top) as folder, folder.enter(HOME) as home:
        for name in folder.names():
            if name not in (HOME, ".git"):
                delete_entry(folder, name)
        delete_entry(home, "old-repository")
        folder.rename(".git", home, "old-repository")
        home.delete_tree("old-repository")
