"""A room's own repository: keeps it in step with the operator's, and keeps what it borrows from the operator's gc."""

from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import structlog

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.branches import DefaultBranch, list_refs, require_commit
from sidekicks_bridge.workspace.clone import has_repository, make_repository
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import folder_in, read_text, replace_file
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.mirror import mirror_refs
from sidekicks_bridge.workspace.operator_repository import OperatorRepository

_SYNCED = "sidekicks-synced"
"""In the git dir: the fingerprint of the operator's refs when they were last copied."""
_SHALLOW = "sidekicks-shallow"
"""In the git dir: the operator's `shallow` file when it was last copied."""

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class RoomRepository:
    """The repository in a room's checkout. It is a `WorktreeSource`.

    Every git that sees the room's files runs on `runtime`, which is confined. `trusted` writes only the bridge's own
    refs in the operator's repository.
    """

    runtime: Runtime
    trusted: Runtime
    top: Path
    info: WorkspaceInfo

    @property
    def operator(self) -> OperatorRepository:
        return OperatorRepository(self.runtime, self.info)

    async def common_dir(self, git: Git) -> tuple[Path, Path]:
        await self._make_if_missing(git)
        return self.top, Path(".git")

    async def default_branch(self, git: Git) -> DefaultBranch:
        return require_commit(await self.sync(git))

    async def sync(self, git: Git) -> DefaultBranch | None:
        """Make the repository if need be, copy the operator's refs, and return the operator's default branch."""
        fingerprint = await self.runtime.do(self.operator.fingerprint)
        source = await replace(self.operator, shell=git.shell).read_refs()
        await self._make_if_missing(git)
        await self.runtime.do(self._copy_shallow_commits)
        try:
            await mirror_refs(git, source)
        except WorkspaceError as error:
            # An agent's own git may hold a ref's lock. The work can go on, and the next turn tries again.
            log.warning("the workspace's branches could not be copied", path=str(self.top), reason=str(error))
        else:
            await self.runtime.do(self.write_note, _SYNCED, fingerprint)
        return source.default

    def is_current(self, note: str = _SYNCED) -> bool:
        """Return whether the operator's refs are as they were when this note was written. Blocks."""
        return self.read_note(note) == self.operator.fingerprint()

    async def protect(self, key: str, commit: str) -> None:
        """Keep a commit from the operator's gc, by a ref in the operator's repository."""
        await OperatorRepository(self.trusted, self.info).set_ref(self._ref_prefix + key, commit)

    async def protected_commits(self) -> dict[str, str]:
        """Return each key with the commit that `protect` was given."""
        refs = await list_refs(self.operator.git, self._ref_prefix)
        return {name.removeprefix(self._ref_prefix): ref.object_id for name, ref in refs.items()}

    async def release(self, key: str) -> None:
        await OperatorRepository(self.trusted, self.info).delete_ref(self._ref_prefix + key)

    def read_note(self, name: str) -> str | None:
        """Return the text of a file in the git dir, or None if it is not there. Blocks."""
        try:
            with folder_in(self.runtime, self.top, ".git") as git_dir:
                return read_text(git_dir, name) if git_dir.look(name) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write_note(self, name: str, text: str | None) -> None:
        """Write a file in the git dir, or delete it if `text` is None. Blocks."""
        with folder_in(self.runtime, self.top, ".git") as git_dir:
            if text is None:
                git_dir.unlink(name)
            else:
                replace_file(git_dir, name, text)

    @property
    def _ref_prefix(self) -> str:
        # A digest, since every room can read the operator's refs.
        return f"refs/sidekicks/{sha256(bytes(self.top)).hexdigest()[:12]}/"

    async def _make_if_missing(self, git: Git) -> None:
        if not await self.runtime.do(has_repository, git):
            await make_repository(git, replace(self.operator, shell=git.shell))

    def _copy_shallow_commits(self) -> None:
        """Tell git where the history of a shallow clone ends. Where the room's own fetches ended stays noted."""
        wanted = self.operator.read_file("shallow")
        copied = self.read_note(_SHALLOW) or ""
        if wanted != copied:
            own = set((self.read_note("shallow") or "").split()) - set(copied.split())
            commits = sorted(own.union(wanted.split()))
            self.write_note("shallow", "".join(f"{commit}\n" for commit in commits) or None)
            self.write_note(_SHALLOW, wanted)
