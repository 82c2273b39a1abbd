"""What the bridge reads from the operator's repository for a room, and the little that it writes there."""

import re
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from sidekicks_bridge.runtimes.command_shell import CommandShell
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.branches import (
    HEADS,
    ORIGIN,
    THREAD_BRANCHES,
    DefaultBranch,
    GitRef,
    choose_default_branch,
    list_refs,
)
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import read_text
from sidekicks_bridge.workspace.git import BRIDGE_IDENTITY, OBJECT_ID, Git
from sidekicks_bridge.workspace.info import WorkspaceInfo
from sidekicks_bridge.workspace.packs import store_pack

SHARED_REFS = (HEADS, "refs/remotes/", "refs/tags/")
STASH = "refs/stash"

_CHANGED_WITH_REFS = {
    "": ("FETCH_HEAD", "packed-refs", "reftable", "shallow"),
    "logs": ("HEAD",),
    "refs": ("heads", "tags"),
    "refs/remotes": ("origin",),
}
# A reflog line holds the committer, which the repository's configuration could otherwise choose.
_IDENTITY = BRIDGE_IDENTITY.variables


@dataclass(frozen=True, slots=True)
class OperatorRefs:
    """The operator's branches and tags at one moment, without the branches of threads."""

    refs: dict[str, GitRef]
    default: DefaultBranch | None


@dataclass(frozen=True, slots=True)
class OperatorRepository:
    """The repository that holds the operator's workspace, reached through one runtime."""

    runtime: Runtime
    info: WorkspaceInfo
    shell: CommandShell | None = None

    @property
    def git(self) -> Git:
        """Git for commands that touch no file of the checkout, which a confined runtime may not see."""
        repository = self.info.require_repository()
        overrides = {"GIT_DIR": str(repository.git_dir), **_IDENTITY}
        return Git(self.runtime, repository.common_dir, overrides, shell=self.shell)

    async def read_refs(self) -> OperatorRefs:
        listed = await list_refs(self.git, *SHARED_REFS)
        refs = {name: ref for name, ref in listed.items() if not name.startswith(THREAD_BRANCHES)}
        return OperatorRefs(refs, await choose_default_branch(self.git, refs))

    def open(self, *names: str) -> Folder:
        """Open the common git dir or a folder in it, following no link. Blocks."""
        return self.info.open(self.runtime, self.info.require_repository().common_dir.joinpath(*names))

    def read_file(self, name: str) -> str:
        """Return the text of a file in the common git dir, or nothing. Blocks."""
        path = Path(name)
        with suppress(FileNotFoundError, NotADirectoryError), self.open(*path.parent.parts) as folder:
            return read_text(folder, path.name)
        return ""

    def fingerprint(self) -> str:
        """Return a value that changes when the operator commits, fetches or makes a branch. Blocks.

        It spares most turns a start of git.
        """
        versions = []
        for parent, names in _CHANGED_WITH_REFS.items():
            with suppress(OSError), self.open(parent) as folder:
                versions += [(seen.st_mtime_ns, seen.st_size) for seen in map(folder.look, names) if seen]
        return sha256(repr(versions).encode()).hexdigest()

    async def set_ref(self, name: str, commit: str) -> None:
        if not OBJECT_ID.fullmatch(commit):
            raise WorkspaceError("git named no valid commit")
        await self._change_ref(name, "update-ref", "--no-deref", name, commit)

    async def take_fetched(self, pack: bytes, branch: str, commit: str) -> None:
        """Store what was fetched from origin, and move origin's branch, as `git fetch` would."""
        if (await self.git.script("fetch", "find objects -maxdepth 1 -type l")).data:
            raise WorkspaceError("objects in the workspace's repository leads to another place")
        await store_pack(self.git, pack)
        await self.set_ref(ORIGIN + branch, commit)

    async def delete_ref(self, name: str) -> None:
        await self._change_ref(name, "update-ref", "--no-deref", "-d", name)

    async def drop_stash(self, position: int) -> None:
        await self._change_ref(STASH, "stash", "drop", f"{STASH}@{{{position}}}")

    async def _change_ref(self, name: str, *args: str) -> None:
        await self.runtime.do(self._refuse_redirection, name)
        common_dir = self.info.require_repository().common_dir
        git = Git(self.runtime, common_dir, {"GIT_DIR": str(common_dir), **_IDENTITY})
        await replace(git, settings=("core.logAllRefUpdates=false",)).text(*args)

    def _refuse_redirection(self, ref: str) -> None:
        """Refuse if git would write elsewhere. An agent that works in the workspace itself may have left links."""
        if not re.fullmatch(r"refs(/[^/.][^/]*)+", ref):
            raise WorkspaceError(f"{ref} is not one of the bridge's refs")
        for name in ("commondir", "packed-refs", "reftable/tables.list", "logs/HEAD", ref, f"logs/{ref}"):
            if self._is_redirected(Path(name)):
                raise WorkspaceError(f"{name} in the workspace's repository leads to another place")

    def _is_redirected(self, name: Path) -> bool:
        for step in reversed([name, *name.parents[:-1]]):
            with self.open(*step.parent.parts) as folder:
                seen = folder.look(step.name)
            if seen is None:
                return False
            if not stat.S_ISDIR(seen.st_mode):
                return stat.S_ISLNK(seen.st_mode) or step.name == "commondir"
        return False
