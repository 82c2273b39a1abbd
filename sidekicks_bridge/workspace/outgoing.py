"""Describes the commits that a push would publish, and refuses those that must not be.

They are read in a staging repository, so nothing in the agent's own can change what is seen.
"""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass

import anyio

from sidekicks_bridge.errors import both
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.workspace.diff import DIFF, STAT
from sidekicks_bridge.workspace.errors import some_paths
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.packs import MAX_BYTES, whole
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.turn_changes import ChangeCount, parse_numstat

_LOG = ("log", "--no-show-signature", "--no-notes")
_LFS_POINTER = re.compile(rb"\n\+oid sha256:[0-9a-f]{64}\n")
_NOT_ADDED = (b"-", b" -", b"@@")
_FILE_HEADERS = (b"diff --git ", b"diff --cc ")


@dataclass(frozen=True, slots=True)
class CommitMessage:
    subject: str
    body: str


@dataclass(frozen=True, slots=True)
class OutgoingChange:
    """What a checkout has beyond the remote's default branch."""

    head: str
    tree: str
    commits: list[CommitMessage]
    """The thread's own, oldest first and without merges."""
    inherited: int
    """How many more the operator had made and not pushed when the thread started. They go with the thread's."""
    stat: str
    count: ChangeCount


async def read_outgoing(git: Git, head: str, base: str | None, own: set[str], mask: Masker) -> OutgoingChange:
    """Describe the commits from `base` to `head`, of which those in `own` are the thread's."""
    commits = (head, f"^{base}") if base else (head,)
    listing, _ = await both(
        git.text(*_LOG, "--reverse", "-z", "--format=%H%x00%P%x00%an %ae%x00%s%x00%b", *commits, "--"),
        _refuse_unfit_files(git, commits, mask),
    )
    fields = iter(listing.encode(errors="replace").decode().split("\0"))
    messages, inherited = [], 0
    for commit, parents, author, subject, body in zip(*[fields] * 5, strict=False):
        if any(mask(text) != text for text in (author, subject, body)):
            raise UserFacingError(GitPhrase.SECRET, paths=some_paths([f"commit {commit[:12]}"]))
        if commit not in own:
            inherited += 1
        elif " " not in parents:
            messages.append(CommitMessage(subject, body.strip()))
    start = await git.ask("merge-base", head, base) if base else None
    start = start or await git.text("hash-object", "-t", "tree", "--stdin")
    stat, numstat = await both(git.text(*DIFF, *STAT, start, head), git.text(*DIFF, "--numstat", "-z", start, head))
    tree = await git.text("rev-parse", f"{head}^{{tree}}")
    stat = stat.encode(errors="replace").decode()
    return OutgoingChange(head, tree, messages, inherited, stat, ChangeCount.of(parse_numstat(numstat)))


async def _refuse_unfit_files(git: Git, commits: tuple[str, ...], mask: Masker) -> None:
    """Look at what each commit adds, binary files too, since what a later one removes is published all the same."""
    options = (*DIFF[1:], "--patch", "--cc", "--root", "--text", "--unified=0", "--format=")
    patch = whole(await git.run(*_LOG, *options, *commits, "--", limit=MAX_BYTES, timeout=LONG_TIMEOUT))
    if paths := await anyio.to_thread.run_sync(_files_adding, patch, lambda data: mask.in_file(data) != data):
        raise UserFacingError(GitPhrase.SECRET, paths=some_paths(paths))
    if paths := await anyio.to_thread.run_sync(_files_adding, patch, _LFS_POINTER.search):
        raise UserFacingError(GitPhrase.LFS, paths=some_paths(paths))


def _files_adding(patch: bytes, is_found_in: Callable[[bytes], object]) -> list[str]:
    """Return the files to which the patch adds a line in which something is found."""
    if not is_found_in(patch):
        return []
    path = b""
    paths = {}
    for line in io.BytesIO(patch):
        if line.startswith(_FILE_HEADERS):
            path = line.removeprefix(b"diff --cc ").rpartition(b" b/")[2].strip()
        if not line.startswith(_NOT_ADDED) and is_found_in(b"\n" + line):
            paths[path.decode(errors="replace")] = True
    return list(paths)
