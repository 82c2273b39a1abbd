"""Reads what has changed in a checkout, without changing it."""

import json
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.run import CommandOutput
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.branches import commit_of, default_branch
from sidekicks_bridge.workspace.folders import HOME, delete
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.git_filters import KEYS, TRUSTED_SCOPES
from sidekicks_bridge.workspace.layout import as_worktree, git_dirs

ADD = ("add", "--ignore-errors")
"""Its status is 1 if something could not be added, such as an empty repository inside this one."""
_NOT_HOME = f":(exclude,glob)**/{HOME}/**"
_UNUSUAL = 99
_LEAVE_IF_UNUSUAL = f"""
keys=$(git config --show-scope --name-only --get-regexp {shlex.quote(KEYS)} || [ $? = 1 ])
if [ "$keys" ] && printf %s "$keys" | grep -Eqv '^({"|".join(TRUSTED_SCOPES)})[[:space:]]'; then exit {_UNUSUAL}; fi
if git ls-files --stage | grep -q '^160000 '; then exit {_UNUSUAL}; fi
"""
_MAX_STAT = 32_000
STAT = ("--stat=100", "--stat-graph-width=20", "--stat-count=50")
DIFF = (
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
class CheckoutDiff:
    """A patch, whether it was cut short, and for a long one the summary of `git diff --stat`."""

    stat: str
    patch: str
    cut: bool


async def read_changes(git: Git, below: Path, limit: int, stat_above: int) -> CheckoutDiff:
    """Return the changes in the whole of a thread's worktree, or under `below` in any other checkout."""
    scope = scope_of(git, below)
    scratch = await git.runtime.do(git.runtime.new_temporary_folder)
    try:
        base = await _base(git)
        git = await _with_new_files(git, scratch, scope)
        compared = (base, "--", scope, _NOT_HOME)
        patch = await git.run(*DIFF, *compared, limit=limit)
        stat = ""
        if len(patch.data) > stat_above or patch.cut:
            stat = _whole_lines(await git.run(*DIFF, *STAT, *compared, limit=_MAX_STAT)).rstrip()
    finally:
        with anyio.CancelScope(shield=True):
            await git.runtime.do(delete, git.runtime, scratch)
    return CheckoutDiff(stat, _whole_lines(patch), patch.cut)


async def _base(git: Git) -> str:
    """Return what to compare with: where a thread left the default branch, else HEAD, else the empty tree."""
    if worktree := as_worktree(git.runtime, git.top):
        default = await default_branch(replace(git, top=worktree.top))
        # Status 128: the worktree is on a branch that has no commit yet.
        found = await git.run("merge-base", "HEAD", *default.tips, accept=(0, 1, 128))
        return found.data.decode().strip() or default.start
    return await commit_of(git, "HEAD") or await git.text("hash-object", "-t", "tree", "--stdin")


def scope_of(git: Git, below: Path) -> str:
    """Return a pathspec for all of a thread's worktree, or for `below` in any other checkout.

    The rest of such a checkout is not the agent's.
    """
    return "." if as_worktree(git.runtime, git.top) else f":(literal){below}"


async def _with_new_files(git: Git, scratch: Path, scope: str) -> Git:
    """Return a git whose index also has the new files, since only then do they show in a diff."""
    git_dir, common_dir = await git.runtime.do(git_dirs, git.runtime, git.top)
    with await git.runtime.do(git.runtime.open, scratch) as folder:
        await git.runtime.do_long(copy_index, git.runtime, git_dir, folder)
    git, paths = await addable(with_own_index(git, scratch, common_dir / "objects"), scope)
    await git.run(*ADD, "--intent-to-add", "--", *paths, accept=(0, 1))
    return git


def with_own_index(git: Git, folder: Path, objects: Path) -> Git:
    """Return a git whose index is in `folder`. So are its new objects, because adding a file also writes one."""
    overrides = {
        "GIT_INDEX_FILE": str(folder / "index"),
        "GIT_OBJECT_DIRECTORY": str(folder),
        # Quoted, since a colon would separate two paths.
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(objects), ensure_ascii=False),
    }
    return replace(git, overrides=overrides)


async def add_and_run(git: Git, scope: str, script: str, *args: str) -> str:
    """Add all files to the index, then run a script with these arguments, and return its output.

    Most checkouts have neither a filter of their own nor a submodule, and then one process does it all.
    """
    add = f"git {' '.join(ADD)} -- {{}} >&2 || [ $? = 1 ]"
    steps = (_LEAVE_IF_UNUSUAL, add.format(shlex.join([scope, _NOT_HOME])), script)
    output = await git.script("add", "\n".join(steps), *args, accept=(0, _UNUSUAL))
    if output.status == _UNUSUAL:
        git, paths = await addable(git, scope)
        output = await git.script("add", f"{add.format(shlex.join(paths))}\n{script}", *args)
    return os.fsdecode(output.data)


async def addable(git: Git, scope: str) -> tuple[Git, list[str]]:
    """Return a git and the pathspecs with which `add` runs no filter that a repository's configuration names."""
    git = await git.for_files()
    entries = await git.text("ls-files", "--stage", "-z", "--", scope)
    # `add` would run git in each submodule, with the filters that its own configuration names.
    links = (entry for entry in entries.split("\0") if entry.startswith("160000 "))
    submodules = (":(exclude,literal)" + entry.partition("\t")[2] for entry in links)
    return git, [scope, _NOT_HOME, *submodules]


def copy_index(runtime: Runtime, git_dir: Path, into: Folder) -> None:
    """Copy the index, if there is one. Blocks.

    Its time is kept. Git rereads the files that are as new as the index, so a newer copy would hide an edit made in
    that moment.
    """
    with runtime.open(git_dir) as source:
        if source.look("index"):
            source.copy_into("index", into, "index")


def _whole_lines(output: CommandOutput) -> str:
    """Drop a line that was cut short, since it could end in half a secret, which masking would miss."""
    data = output.data[: output.data.rfind(b"\n") + 1] if output.cut else output.data
    return data.decode(errors="replace")
