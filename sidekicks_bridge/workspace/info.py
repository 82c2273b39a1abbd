"""Describes the operator's workspace and its repository, without running git.

The result decides which folders agents are granted, and an agent that works in the workspace itself can rewrite all
that it is read from: `.git`, `commondir` and `alternates`. It can also delete `.git`, so that an enclosing repository
is found. The files cannot show who wrote them, so the folders outside the workspace are recorded when it is first
described, and any other is refused later.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError, explained
from sidekicks_bridge.workspace.folders import folder_in, make_folders, name_for, read_text, replace_file
from sidekicks_bridge.workspace.layout import git_dirs, locate


@dataclass(frozen=True, slots=True)
class RepositoryInfo:
    """The real paths of the repository that holds a workspace."""

    top: Path
    git_dir: Path
    """Holds HEAD and the index. It differs from `common_dir` in a linked worktree."""
    common_dir: Path
    object_dirs: tuple[Path, ...]
    """Its own objects, and those that it borrows through `alternates`."""


@dataclass(frozen=True, slots=True)
class WorkspaceInfo:
    """A workspace's real path, its repository if it has one, and the grants that follow from them.

    No granted path lies inside another, where an agent could swap it for a link before the next start.
    """

    path: Path
    repository: RepositoryInfo | None = None

    @property
    def top(self) -> Path | None:
        return self.repository.top if self.repository else None

    @property
    def common_dir(self) -> Path | None:
        return self.repository.common_dir if self.repository else None

    @property
    def below(self) -> Path:
        """The way from the top of the repository down to the workspace."""
        return self.path.relative_to(self.top or self.path)

    @property
    def read_paths(self) -> tuple[Path, ...]:
        """What a room's own checkout must read. The rest of `top` is left out, since it may hold secrets."""
        if not self.repository:
            return (self.path,)
        return _outermost([*self.write_paths, *self.repository.object_dirs])

    @property
    def in_place_read_paths(self) -> tuple[Path, ...]:
        """What an agent that works in the workspace itself must read: all of `top`, if the workspace is a subfolder.

        Otherwise git would not find the repository, or would take the other files to be deleted and commit that.
        """
        return _outermost([self.top or self.path, *self.read_paths])

    @property
    def write_paths(self) -> tuple[Path, ...]:
        """What an agent that works in the workspace itself must write in order to commit."""
        if not self.repository:
            return (self.path,)
        return _outermost([self.path, self.repository.common_dir, self.repository.git_dir])

    @property
    def protected_paths(self) -> tuple[Path, ...]:
        """What names programs for the operator's own git. These may be missing or be links: never grant them."""
        if not self.repository:
            return ()
        common_dir = self.repository.common_dir
        return common_dir / "hooks", common_dir / "config", self.repository.git_dir / "config.worktree"

    def top_of(self, folder: Path) -> Path:
        """Return the top of the checkout in which `folder` stands for the workspace."""
        return [folder, *folder.parents][len(self.below.parts)]

    def require_repository(self) -> RepositoryInfo:
        if self.repository is None:
            raise WorkspaceError("the workspace is not in a git repository")
        return self.repository

    def open(self, runtime: Runtime, path: Path) -> Folder:
        """Open a folder of the workspace or its repository, following no link that an agent could have made."""
        root = next((root for root in self.write_paths if path.is_relative_to(root)), self.top or self.path)
        return folder_in(runtime, root, *path.relative_to(root).parts)


def describe_workspace(runtime: Runtime, workspace: Path, records: Path) -> WorkspaceInfo:
    """Describe a workspace, on the unconfined runtime. Blocks.

    `records` is a folder that no agent can write, such as `<stateDir>/workspaces`. A workspace must be described
    before any agent works in it, since what is found the first time is taken to be the operator's doing.
    """
    info = read_workspace(runtime, workspace)
    path, repository = info.path, info.repository
    with explained("the workspace's folders cannot be recorded"):
        # Marked apart, so that a folder which was only readable cannot become writable.
        readable = dict.fromkeys([*info.read_paths, *info.in_place_read_paths])
        grants = [f"write {each}" for each in info.write_paths] + [f"read {each}" for each in readable]
        _require_recorded(runtime, records, path, grants)
        if repository and repository.common_dir != path:
            # A workspace that is added later must not adopt what another's agent has planted in their repository.
            borrowed = _outermost([repository.common_dir, *repository.object_dirs])
            _require_recorded(runtime, records, repository.common_dir, [f"read {each}" for each in borrowed])
    return info


def read_workspace(runtime: Runtime, workspace: Path) -> WorkspaceInfo:
    """Describe a workspace without checking the result, from which no grant may therefore follow. Blocks."""
    with explained("the workspace cannot be read"):
        path = runtime.real(workspace)
        found = locate(runtime, path)
        return WorkspaceInfo(path, _describe_repository(runtime, found[0]) if found else None)


def _describe_repository(runtime: Runtime, top: Path) -> RepositoryInfo:
    git_dir, common_dir = git_dirs(runtime, top)
    return RepositoryInfo(top, git_dir, common_dir, _object_dirs(runtime, common_dir))


def _object_dirs(runtime: Runtime, common_dir: Path) -> tuple[Path, ...]:
    found: list[Path] = []
    waiting = [common_dir / "objects"]
    while waiting:
        # Git too goes on without an alternate that is gone.
        with suppress(FileNotFoundError, NotADirectoryError):
            objects = runtime.real(waiting.pop())
            if objects not in found:
                found.append(objects)
                with folder_in(runtime, objects, "info") as folder:
                    lines = read_text(folder, "alternates").splitlines()
                waiting += [objects / line for line in lines if line and not line.startswith("#")]
    return tuple(found)


def _outermost(paths: Iterable[Path]) -> tuple[Path, ...]:
    unique = dict.fromkeys(paths)
    return tuple(path for path in unique if not any(parent in unique for parent in path.parents))


def _require_recorded(runtime: Runtime, records: Path, subject: Path, grants: list[str]) -> None:
    name = f"{name_for(subject)}.json"
    with make_folders(runtime, records) as folder:
        if folder.look(name) is None:
            replace_file(folder, name, json.dumps(grants, indent=2))
            return
        recorded = read_text(folder, name)
    try:
        allowed = json.loads(recorded)
    except ValueError:
        allowed = []
    for grant in grants:
        if grant not in allowed:
            path = os.fsencode(grant.partition(" ")[2]).decode(errors="replace")
            raise WorkspaceError(
                f"the workspace's git files now lead to {path}, which they did not before. "
                f"If the operator made that change, deleting {records / name} accepts it"
            )
