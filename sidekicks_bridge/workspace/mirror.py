"""Copies the operator's branches and tags into a room's repository, leaving alone those that the room has changed.

The objects are shared, so only refs are written. Unlike `git fetch`, this works from a shallow or partial clone, and
after the operator's gc has dropped a commit that the room's copy of a deleted branch still names.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.workspace.branches import HEADS, WORKSPACE_DEFAULT, GitRef, current_branch, list_refs
from sidekicks_bridge.workspace.folders import folder_in, read_text, replace_file
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.operator_repository import SHARED_REFS, OperatorRefs

_RECORD = "sidekicks-refs"
"""In the room's git dir: a digest of what was copied last, then a line for each ref, with the value it was given."""
_UNFINISHED = "unfinished"
_REF_FILES = ("packed-refs", "reftable/tables.list")


@dataclass(frozen=True, slots=True)
class RefChanges:
    """What to change in a room's refs."""

    deleted: list[str]
    updated: dict[str, str]


async def mirror_refs(git: Git, source: OperatorRefs) -> None:
    wanted = _wanted_refs(source)
    targets = {name: ref.target for name, ref in source.refs.items() if ref.target in wanted}
    digest = sha256(repr((wanted, targets)).encode()).hexdigest()
    last_digest, copied = await git.runtime.do(read_record, git)
    if digest == last_digest:
        return
    current = await list_refs(git, *SHARED_REFS, *WORKSPACE_DEFAULT)
    changes = plan_changes(wanted, current, copied)
    if changes.updated.keys() - current.keys():
        # A branch without commits is not listed, though it is checked out.
        changes.updated.pop(f"{HEADS}{await current_branch(git) or ''}", None)
    if last_digest == _UNFINISHED:
        await git.runtime.do_long(_delete_stale_locks, git, [*changes.deleted, *changes.updated, *_REF_FILES])
    await git.runtime.do(_write_record, git, _UNFINISHED, copied | set(wanted.items()))
    await _apply(replace(git, settings=("core.logAllRefUpdates=false",)), changes, current)
    for name, target in targets.items():
        if name not in current or current[name].target != target:
            await git.text("symbolic-ref", name, target)
    held_back = {(name, ref.object_id) for name, ref in current.items() if ref.checked_out} & copied
    await git.runtime.do(_write_record, git, digest, held_back | set(wanted.items()))


def plan_changes(wanted: Mapping[str, str], current: Mapping[str, GitRef], copied: set[tuple[str, str]]) -> RefChanges:
    """Plan changes to the refs that are missing, or that still have their copied value and are not checked out."""
    untouched = {
        name
        for name, ref in current.items()
        if name in WORKSPACE_DEFAULT or ((name, ref.object_id) in copied and not ref.checked_out and not ref.target)
    }
    deleted = sorted(untouched - wanted.keys())
    remaining = current.keys() - deleted
    folders = {folder for name in remaining for folder in _folders_of(name)}
    updated = {}
    for name, object_id in wanted.items():
        if name in untouched:
            is_due = current[name].object_id != object_id
        else:
            # Git cannot have both `fix` and `fix/login`.
            is_due = name not in remaining and name not in folders and remaining.isdisjoint(_folders_of(name))
        if is_due:
            updated[name] = object_id
    return RefChanges(deleted, updated)


def read_record(git: Git) -> tuple[str, set[tuple[str, str]]]:
    """Return the digest of the last copy, and each ref with the values that it was given. Blocks."""
    with _git_dir(git) as folder:
        digest, *lines = read_text(folder, _RECORD).split("\n")
    return digest, {(name, object_id) for name, _, object_id in (line.partition(" ") for line in lines)}


def _wanted_refs(source: OperatorRefs) -> dict[str, str]:
    wanted = {name: ref.object_id for name, ref in source.refs.items() if not ref.target}
    if default := source.default:
        wanted[HEADS + default.name] = default.start
        tips = dict.fromkeys([default.start, *default.tips])
        wanted.update(zip(WORKSPACE_DEFAULT, tips, strict=False))
    return wanted


async def _apply(git: Git, changes: RefChanges, current: Mapping[str, GitRef]) -> None:
    """Each command names the old value, so that a commit which an agent makes meanwhile is not overwritten."""
    deletions = [f"delete {name} {current[name].object_id}" for name in changes.deleted]
    updates = [
        f"update {name} {object_id} {current[name].object_id}" if name in current else f"create {name} {object_id}"
        for name, object_id in changes.updated.items()
    ]
    # Apart, since one transaction cannot replace `fix` with `fix/login`.
    for commands in (deletions, updates):
        if commands:
            await git.feed(commands, "update-ref", "--no-deref", "--stdin")


def _folders_of(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts))]


def _delete_stale_locks(git: Git, names: list[str]) -> None:
    for path in map(Path, names):
        if ".." not in path.parts:
            with suppress(OSError), _git_dir(git) as base, base.enter(*path.parent.parts) as folder:
                folder.unlink(f"{path.name}.lock")


def _write_record(git: Git, digest: str, copied: set[tuple[str, str]]) -> None:
    with _git_dir(git) as folder:
        replace_file(folder, _RECORD, "\n".join([digest, *(f"{name} {object_id}" for name, object_id in copied)]))


def _git_dir(git: Git) -> Folder:
    return folder_in(git.runtime, git.top, ".git")
