"""What has changed in a checkout, read without changing it."""

import json
import os
import shutil
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import anyio

from sidekicks_bridge.workspace.branches import commit_of, default_branch
from sidekicks_bridge.workspace.folders import HOME, Folder
from sidekicks_bridge.workspace.git import Git, Output
from sidekicks_bridge.workspace.layout import as_worktree

A = TypeVar("A")
B = TypeVar("B")

_MAX_STAT = 32_000
_DIFF = (
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--find-renames",
    "--ignore-submodules=dirty",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)


@dataclass(frozen=True, slots=True)
class Changes:
    stat: str
    patch: str
    cut: bool


async def read_changes(git: Git, below: Path, limit: int) -> Changes:
    """A thread's worktree is shown whole. Of another checkout only `below` is, as the rest is not the agent's."""
    scope = "." if as_worktree(git.top) else f":(literal){below}"
    with TemporaryDirectory(prefix="sidekicks-diff-") as scratch:
        base, git = await _both(_base(git), _with_new_files(git, Path(scratch), scope))
        compared = (base, "--", scope, f":(exclude,glob)**/{HOME}/**")
        stat, patch = await _both(
            git.run(*_DIFF, "--stat=100", "--stat-graph-width=20", "--stat-count=50", *compared, limit=_MAX_STAT),
            git.run(*_DIFF, *compared, limit=limit),
        )
    return Changes(_whole_lines(stat).rstrip(), _whole_lines(patch), patch.cut)


async def _both(first: Awaitable[A], second: Awaitable[B]) -> tuple[A, B]:
    """Side by side."""
    results: dict[int, Any] = {}

    async def keep(place: int, job: Awaitable[object]) -> None:
        results[place] = await job

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(keep, 0, first)
            group.start_soon(keep, 1, second)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return results[0], results[1]


async def _base(git: Git) -> str:
    head = await commit_of(git, "HEAD")
    if head and (worktree := as_worktree(git.top)):
        default = await default_branch(replace(git, top=worktree.top))
        head = await git.ask("merge-base", head, *default.tips) or default.start
    return head or await git.text("hash-object", "-t", "tree", "--stdin")


async def _with_new_files(git: Git, scratch: Path, scope: str) -> Git:
    """New files show in a diff only once they are in an index, and adding them also writes an object."""
    git_dir, _, objects = (await git.text("rev-parse", "--git-dir", "--git-path", "objects")).partition("\n")
    await anyio.to_thread.run_sync(_copy_index, git.top / git_dir, scratch / "index")
    overrides = {
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_OBJECT_DIRECTORY": str(scratch),
        # Quoted, since a colon would separate two paths.
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(git.top / objects), ensure_ascii=False),
    }
    git = replace(git, overrides=overrides)
    # Status 1: something could not be added, such as an empty repository inside this one.
    await git.run("add", "--intent-to-add", "--ignore-errors", "--", scope, accept=(0, 1))
    return git


def _copy_index(git_dir: Path, copy: Path) -> None:
    with suppress(FileNotFoundError), Folder.at(git_dir) as folder, folder.open("index") as index:
        with copy.open("wb") as target:
            shutil.copyfileobj(index, target)
        # Git rereads the files that are as new as the index. A newer copy would hide an edit made in that moment.
        seen = os.fstat(index.fileno())
        os.utime(copy, ns=(seen.st_atime_ns, seen.st_mtime_ns))


def _whole_lines(output: Output) -> str:
    """A cut falls between lines, so that it cannot leave half a secret, which masking would miss."""
    data = output.data[: output.data.rfind(b"\n") + 1] if output.cut else output.data
    return data.decode(errors="replace")
