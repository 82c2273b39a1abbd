"""Commits and merges in a checkout on the bridge's behalf, with none of the hooks and programs that it names."""

import os
import re
from dataclasses import replace

import anyio

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.workspace.diff import ADD, addable
from sidekicks_bridge.workspace.errors import MergeConflict, some_paths
from sidekicks_bridge.workspace.git import BRIDGE_IDENTITY, LONG_TIMEOUT, Git, GitIdentity
from sidekicks_bridge.workspace.layout import git_dirs
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.removal import UNDER_WAY

_COMMIT = f"""
git {" ".join(ADD)} -- "$@" >&2 || [ $? = 1 ]
tree=$(git write-tree)
head=$(git rev-parse --quiet --verify HEAD) || :
if [ "$tree" != "$(git rev-parse --quiet --verify 'HEAD^{{tree}}')" ]; then
    git update-ref -m 'commit: what was left' HEAD "$(git commit-tree --no-gpg-sign ${{head:+-p $head}} $tree)" "$head"
fi
"""
_MERGE = ("merge", "--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-gpg-sign", "--no-verify-signatures")
_MERGE_MESSAGE = "Merge the commits that were pushed to the branch"
_CANCELLED_FILTER = re.compile(r"filter\.([\w.-]+)\.(?:clean|process)=")


async def commit_leftovers(git: Git, message: str, author: GitIdentity) -> None:
    """Commit all that git does not ignore, if anything is uncommitted."""
    await refuse_if_unfinished(git)
    git, paths = await addable(git, ".")
    await _refuse_filtered_files(git)
    git = replace(git, overrides=author.variables, stdin=f"{message.strip()}\n".encode(errors="replace"))
    with anyio.CancelScope(shield=True):  # Cut short, it could leave the index locked.
        await git.script("commit", _COMMIT, *paths)


async def refuse_if_unfinished(git: Git) -> None:
    runtime = git.runtime
    git_dir, _ = await runtime.do(git_dirs, runtime, git.top)
    if await runtime.do(runtime.first_existing, [git_dir / name for name in UNDER_WAY]) or await _unmerged(git):
        raise UserFacingError(GitPhrase.UNFINISHED)


async def merge_commit(git: Git, commit: str) -> None:
    """Merge a commit into HEAD. If that cannot be done cleanly, leave the checkout as it is."""
    await refuse_if_unfinished(git)
    git = replace(await git.for_files(), overrides=BRIDGE_IDENTITY.variables)
    edits = await git.run("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty", limit=1)
    # Undoing a merge may lose edits, and a fast-forward never has to be undone.
    options = ("--ff-only",) if edits.data else ("-m", _MERGE_MESSAGE)
    git = replace(git, settings=(*git.settings, "merge.autoStash=false"))
    with anyio.CancelScope(shield=True):
        merged = await git.run(*_MERGE, *options, commit, accept=(0, 1, 2, 128), timeout=LONG_TIMEOUT)
        if merged.status == 0:
            return
        conflicts = await _unmerged(git)
        await git.run("merge", "--abort", accept=(0, 128), timeout=LONG_TIMEOUT)
    raise MergeConflict(commit, conflicts) if conflicts else not_merged(commit)


async def supersede_commit(git: Git, commit: str) -> None:
    """Make an earlier version of HEAD's work an ancestor of HEAD, so that no force is needed to replace it."""
    script = 'git update-ref HEAD "$(git commit-tree --no-gpg-sign -m "$2" -p HEAD -p "$1" "HEAD^{tree}")"'
    git = replace(git, overrides=BRIDGE_IDENTITY.variables)
    await git.script("commit", script, commit, "Replace the commits that were pushed earlier")


def not_merged(commit: str) -> UserFacingError:
    return UserFacingError(GitPhrase.NOT_MERGED, command=code(f"git merge {commit[:12]}"))


async def _unmerged(git: Git) -> list[str]:
    entries = (await git.text("ls-files", "--unmerged", "-z")).split("\0")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries if entry))


async def _refuse_filtered_files(git: Git) -> None:
    """Refuse files whose filter is switched off. With git-crypt's, for one, they would be committed in the clear."""
    names = {found[1] for found in map(_CANCELLED_FILTER.fullmatch, git.settings) if found}
    if names:
        changed = ("--modified", "--others", "--exclude-standard", "-z")
        listing = await git.run("ls-files", *changed, "--", *(f":(attr:filter={name})" for name in names))
        if listing.data:
            raise UserFacingError(GitPhrase.FILTERED, paths=some_paths(os.fsdecode(listing.data).split("\0")[:-1]))
