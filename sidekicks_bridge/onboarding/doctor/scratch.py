"""Folders that `doctor` makes for its trial rooms, and removes again."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from sidekicks_bridge.boundary.confinement_trials import ConfinementSetup
from sidekicks_bridge.config.paths import exists
from sidekicks_bridge.homes.files import restore_access
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.workspace.folders import make_folders, read_text


@dataclass(frozen=True, slots=True)
class ScratchPlace(ConfinementSetup):
    """A place with its real root and logins, but with rooms and records in a folder that no bridge looks at."""

    folder: Path

    @property
    def rooms(self) -> Path:
        return self.folder / "rooms"

    @property
    def workspace_records(self) -> Path:
        return self.folder / "workspaces"


async def make_scratch_place(runtime: Runtime, place: ConfinementSetup) -> ScratchPlace:
    """Make the folder, with a copy of the bridge's records, so that a workspace is refused just as in a turn."""
    scratch = ScratchPlace(place.root, place.backend, place.root / f"doctor-{secrets.token_hex(6)}")
    await runtime.do(_copy_records, runtime, place, scratch)
    return scratch


@asynccontextmanager
async def removed_afterwards(runtime: Runtime, folder: Path) -> AsyncIterator[None]:
    try:
        yield
    finally:
        with anyio.move_on_after(30, shield=True), suppress(OSError, RuntimeUnreachable):
            await runtime.do_long(_remove, runtime, folder)


@contextmanager
def state_folder_for_now(state_dir: Path) -> Iterator[None]:
    """Make the state folder if it is missing, and remove it again if it stays empty.

    It may be meant for another account, whose bridge could not use one that this account has left.
    """
    missing = [folder for folder in (state_dir, *state_dir.parents) if not exists(folder)]
    with suppress(OSError):  # The checks that need it say so.
        state_dir.mkdir(0o700, parents=True, exist_ok=True)
    try:
        yield
    finally:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()


def _remove(runtime: Runtime, folder: Path) -> None:
    restore_access(runtime, folder)
    with runtime.open(folder.parent) as parent:
        parent.delete_tree(folder.name)


def _copy_records(runtime: Runtime, place: ConfinementSetup, scratch: ScratchPlace) -> None:
    with (
        make_folders(runtime, scratch.workspace_records) as copies,
        suppress(FileNotFoundError),
        runtime.open(place.workspace_records) as records,
    ):
        for name in records.names():
            copies.create(name, read_text(records, name).encode(errors="surrogateescape"))
