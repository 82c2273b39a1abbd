"""The bridge's own machine and account."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp

import anyio

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.environment import BASE, matching
from sidekicks_bridge.runtimes.local_folder import LocalFolder
from sidekicks_bridge.runtimes.process_tree import LocalProcessTree
from sidekicks_bridge.runtimes.runtime import ProcessSpec, T, Ts


class LocalRuntime:
    """Runs programs and handles files with the bridge's own rights."""

    place = AgentLocation()

    def __init__(self, offered: Mapping[str, str], variables: Mapping[str, str]) -> None:
        self.variables = variables
        self._base = matching(offered, BASE)

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        return ProcessSpec(argv, cwd, {**self._base, **variables})

    def tree(self, marker: str, pid: int | None = None) -> LocalProcessTree:
        return LocalProcessTree(marker, pid)

    async def do(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        return job(*args)

    async def do_long(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        return await anyio.to_thread.run_sync(job, *args)

    def check(self, cwd: Path, program: str) -> None:
        pass

    def home(self) -> Path:
        return Path(self._base.get("HOME") or Path.home())

    def open(self, path: Path) -> LocalFolder:
        return LocalFolder(os.open(path, os.O_RDONLY | os.O_DIRECTORY))

    def real(self, folder: Path) -> Path:
        return Path(os.path.realpath(folder, strict=True))

    def first_existing(self, paths: Iterable[Path]) -> Path | None:
        return next(filter(os.path.lexists, paths), None)

    def new_temporary_folder(self) -> Path:
        return Path(mkdtemp(prefix="sidekicks-"))

    def close(self) -> None:
        pass
