"""Fetches a workspace's default branch, and provides the staging repositories from which threads' work is pushed."""

import shutil
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import anyio

from sidekicks_bridge.store.atomic_write import UNFINISHED
from sidekicks_bridge.workspace.branches import ORIGIN, commit_of
from sidekicks_bridge.workspace.folders import name_for
from sidekicks_bridge.workspace.locks import lock_for
from sidekicks_bridge.workspace.operator_repository import OperatorRepository
from sidekicks_bridge.workspace.packs import make_pack
from sidekicks_bridge.workspace.remote import GitRemote, RemoteUrls, TrustedRemoteUrls, read_remote, read_urls
from sidekicks_bridge.workspace.staging import RemoteLogin, StagingRepository


@dataclass(frozen=True, slots=True)
class RemoteAccess:
    """What the bridge has for talking to remotes."""

    state_dir: Path
    environment: Mapping[str, str]
    forge_login: Callable[[str], tuple[str, str] | None]
    """Given a remote's URL, returns its forge's URL for it and an `Authorization` header, if it has a forge."""


@dataclass(frozen=True, slots=True)
class Origin:
    """The remote of the operator's repository, which `operator` reaches unconfined.

    A staging repository borrows the operator's objects. If those are in another place, it borrows from a copy of the
    default branch that the bridge keeps.
    """

    operator: OperatorRepository
    access: RemoteAccess
    workspace: Path
    """As it is configured, so that no agent can change it."""

    @property
    def name(self) -> str:
        """Stands for the repository, whichever of its workspaces it is reached through."""
        return self._name_for(self.operator.info.require_repository().common_dir)

    async def record_urls(self) -> None:
        """Call this before an agent that can write the repository's configuration works there."""
        if not self._record.exists():
            self._record.write(await read_urls(self.operator))

    async def read(self) -> GitRemote | None:
        remote = await read_remote(self.operator)
        if remote:
            self._record.check(remote.urls)
        return remote

    async def fetch(self, remote: GitRemote) -> None:
        """Bring origin's default branch in the operator's repository up to date. Nothing else there is changed."""
        async with lock_for(self.name), self._for_fetching(remote) as repository:
            (tip,) = await repository.fetch(remote.default_branch)
            if tip and tip != remote.tip:
                pack = await make_pack(repository.git, tip, filter(None, (remote.tip, remote.local_tip)))
                await self.operator.take_fetched(pack, remote.default_branch, tip)

    async def has_diverged(self, remote: GitRemote) -> bool:
        """Return whether the operator's default branch and origin's each have commits that the other lacks."""
        if remote.local_tip is None:
            return False
        both_sides = f"{remote.local_tip}...{ORIGIN}{remote.default_branch}"
        counts = await self.operator.git.run("rev-list", "--left-right", "--count", both_sides, "--", accept=(0, 128))
        return counts.status == 0 and b"0" not in counts.data.split()

    @asynccontextmanager
    async def staging(self, remote: GitRemote) -> AsyncIterator[tuple[StagingRepository, str | None]]:
        """Yield a new repository, and the commit of origin's default branch that it has. It is deleted afterwards."""
        objects, shallow, base = await self._to_borrow(remote)
        path = Path(mkdtemp(prefix=UNFINISHED, dir=self.access.state_dir))
        try:
            repository = self._repository(path, remote)
            files = {
                "objects/info/alternates": f"{objects}\n",
                "shallow": shallow,
                "packed-refs": f"{base} refs/known\n" if base else "",
            }
            repository.make(remote.tip or remote.local_tip or "", files)
            yield repository, base
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(shutil.rmtree, path, True)

    @asynccontextmanager
    async def _for_fetching(self, remote: GitRemote) -> AsyncIterator[StagingRepository]:
        if self._is_local:
            async with self.staging(remote) as (repository, _):
                yield repository
        else:
            yield self._copy(remote)

    async def _to_borrow(self, remote: GitRemote) -> tuple[Path, str, str | None]:
        """Return a folder of objects, the commits at which their history ends, and origin's commit among them."""
        if self._is_local:
            objects = self.operator.info.require_repository().common_dir / "objects"
            return objects, self.operator.read_file("shallow"), remote.tip
        copy = self._copy(remote).git
        base = await commit_of(copy, ORIGIN + remote.default_branch)
        if base is None:
            await self.fetch(remote)
            base = await commit_of(copy, ORIGIN + remote.default_branch)
        return copy.top / "objects", "", base

    def _copy(self, remote: GitRemote) -> StagingRepository:
        path = self.access.state_dir / "remotes" / f"{self.name}.git"
        copy = self._repository(path, remote)
        if not (path / "HEAD").exists():
            copy.make(remote.tip or remote.local_tip or "", {})
        return copy

    def _repository(self, path: Path, remote: GitRemote) -> StagingRepository:
        login = RemoteLogin(remote.urls)
        if forge := self.access.forge_login(remote.url):
            url, authorization = forge
            login = RemoteLogin(RemoteUrls(url, url), authorization)
        return StagingRepository(path, self.access.environment, login)

    @property
    def _is_local(self) -> bool:
        return self.operator.runtime.place.kind == "local"

    @property
    def _record(self) -> TrustedRemoteUrls:
        """One file is the workspace's, since an unconfined agent could lead its `.git` to another repository."""
        names = (self.name, self._name_for(self.workspace / ".git"))
        return TrustedRemoteUrls(
            tuple(self.access.state_dir / "remotes" / f"{name}.url" for name in dict.fromkeys(names))
        )

    def _name_for(self, path: Path) -> str:
        place = self.operator.runtime.place
        return name_for(Path(place.kind, place.namespace, place.name, *path.parts[1:]))
