"""Copies a thread's branches, stashes and worktree record from the operator's repository to its room's."""

from contextlib import closing
from dataclasses import dataclass, replace

from sidekicks_bridge.workspace.branches import HEADS, THREAD_BRANCHES, commit_of, current_branch, list_refs
from sidekicks_bridge.workspace.creation import delete_record, find_records
from sidekicks_bridge.workspace.folders import delete_entry, folder_in, read_text, replace_file
from sidekicks_bridge.workspace.git import OBJECT_ID, Git, run_tool
from sidekicks_bridge.workspace.layout import Worktree
from sidekicks_bridge.workspace.operator_repository import STASH, OperatorRepository
from sidekicks_bridge.workspace.room_repository import RoomRepository
from sidekicks_bridge.workspace.walk import walk

_NAMES_NO_COMMITS = ("modules", "lfs", "index", "reftable")
_HEADS = ("HEAD", "ORIG_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH", "AUTO_MERGE")


@dataclass(frozen=True, slots=True)
class OldThread:
    """What the operator's repository holds of one thread."""

    key: str
    branches: dict[str, str]
    stashes: dict[str, str]
    """Each commit with its message, the oldest first."""
    record: str | None
    """The name of git's record of its worktree."""

    @property
    def exists(self) -> bool:
        return bool(self.branches or self.stashes or self.record)


async def find_old_thread(operator: OperatorRepository, key: str) -> OldThread:
    branches = await list_refs(operator.git, THREAD_BRANCHES + key, f"{THREAD_BRANCHES}{key}-*")
    stashes = {commit: text for commit, text in reversed(await _stashes(operator.git)) if _is_from(key, text)}
    record = await operator.runtime.do(_find_record, operator, key)
    return OldThread(key, {name: ref.object_id for name, ref in branches.items()}, stashes, record)


async def copy_old_thread(git: Git, repository: RoomRepository, old: OldThread) -> list[str]:
    """Give the room's repository its own copy of all that the default branch lacks. Return the copied objects."""
    default = await repository.default_branch(git)
    await repository.protect(old.key, default.start)
    tips = set(old.stashes)
    for name, commit in old.branches.items():
        await git.text("update-ref", name, commit)
        tips |= {commit, *await _reflog(repository.operator.git, name)}
    objects: set[str] = set()
    if old.record:
        inside = await _copy_record(git, repository, old)
        await _copy_current_branch(git, inside, repository)
        tips |= await _mentioned_objects(inside, old.key)
        objects = await _staged_objects(inside)
    wanted = [*await _existing_objects(git, tips), f"^{default.start}"]
    listing = await git.feed(wanted, "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")
    copied = await _existing_objects(git, objects.union(listing.split()))
    if copied:
        await git.feed(copied, "pack-objects", "--quiet", str(git.top / ".git/objects/pack/pack"))
    stored = dict(await _stashes(git))
    for commit, text in old.stashes.items():
        if commit not in stored:
            await git.text("update-ref", "--create-reflog", "-m", text, STASH, commit)
    await run_tool(git.runtime, git.top, "sync")  # Git does not flush refs, and the originals are about to go.
    return copied


async def delete_old_thread(operator: OperatorRepository, old: OldThread) -> None:
    """Delete the record, stashes and branches, except a branch that the operator has checked out."""
    if old.record:
        await operator.runtime.do_long(_delete_record, operator, old.record)
    positions = [n for n, (commit, _) in enumerate(await _stashes(operator.git)) if commit in old.stashes]
    for position in reversed(positions):
        await operator.drop_stash(position)
    for name, ref in (await list_refs(operator.git, THREAD_BRANCHES)).items():
        if old.branches.get(name) == ref.object_id and not ref.checked_out:
            await operator.delete_ref(name)


async def _existing_objects(git: Git, names: set[str]) -> list[str]:
    """Return the ids of those of the named objects that exist."""
    listing = await git.feed(sorted(names), "cat-file", "--batch-check=%(objectname)")
    return [line for line in listing.splitlines() if OBJECT_ID.fullmatch(line)]


async def _stashes(git: Git) -> list[tuple[str, str]]:
    """Return each stash's commit and message, the newest first."""
    if not await list_refs(git, STASH):
        return []
    listing = await git.text("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--")
    return [(commit, text) for commit, _, text in (line.partition(" ") for line in listing.split("\n") if line)]


def _is_from(key: str, stash_message: str) -> bool:
    return stash_message.startswith((f"WIP on sidekicks/{key}:", f"On sidekicks/{key}:"))


def _find_record(operator: OperatorRepository, key: str) -> str | None:
    top = operator.info.require_repository().top
    with operator.open() as common_dir:
        records = find_records(common_dir, Worktree(operator.runtime, top, key))
    whole = [name for name, head in records if head]
    return whole[-1] if whole else None


def _delete_record(operator: OperatorRepository, name: str) -> None:
    with operator.open() as common_dir:
        delete_record(common_dir, name)


async def _copy_record(git: Git, repository: RoomRepository, old: OldThread) -> Git:
    """Copy the index, HEAD, reflog and any operation under way. Return a git that uses the copy."""
    source = repository.info.require_repository().common_dir / "worktrees" / str(old.record)
    target = git.top / ".git/worktrees" / old.key
    await git.runtime.do_long(_clear_record, git, old.key)
    await run_tool(git.runtime, git.top, "cp", "-a", str(source), str(target))
    await git.runtime.do(_point_record_here, git, old.key)
    return replace(git, overrides={"GIT_DIR": str(target)})


def _clear_record(git: Git, key: str) -> None:
    with folder_in(git.runtime, git.top, ".git", "worktrees", make=True) as records:
        delete_entry(records, key)


def _point_record_here(git: Git, key: str) -> None:
    with folder_in(git.runtime, git.top, ".git", "worktrees", key) as record:
        replace_file(record, "gitdir", f"{Worktree(git.runtime, git.top, key).path / '.git'}\n")
        replace_file(record, "commondir", "../..\n")


async def _mentioned_objects(inside: Git, key: str) -> set[str]:
    """Return every object that the record names: HEAD, its reflog, a rebase's plan, an autostash and so on."""
    in_files = await inside.runtime.do_long(_objects_in_files, inside, key)
    # A repository of the reftable format has no files for these.
    heads = await _existing_objects(inside, set(_HEADS))
    own_refs = await list_refs(inside, "refs/bisect/", "refs/rewritten/", "refs/worktree/")
    return {*in_files, *heads, *await _reflog(inside, "HEAD"), *(ref.object_id for ref in own_refs.values())}


async def _reflog(git: Git, ref: str) -> list[str]:
    # Status 128: the branch has no commit yet.
    output = await git.run("rev-list", "--walk-reflogs", ref, "--", accept=(0, 128))
    return output.data.decode().split()


def _objects_in_files(git: Git, key: str) -> set[str]:
    found = set()
    with folder_in(git.runtime, git.top, ".git", "worktrees", key) as record, closing(walk(record)) as entries:
        for entry in entries:
            if entry.parts[0] not in _NAMES_NO_COMMITS:
                found.update(OBJECT_ID.findall(read_text(entry.folder, entry.name)))
    return found


async def _staged_objects(inside: Git) -> set[str]:
    """Return the objects that the index names and HEAD does not, the sides of a conflict among them."""
    staged = await inside.text("rev-list", "--objects", "--no-object-names", "--single-worktree", "--indexed-objects")
    # Status 128: the branch has no commit yet.
    committed = await inside.run("ls-tree", "-r", "-t", "-z", "HEAD", accept=(0, 128))
    return set(staged.split()) - set(OBJECT_ID.findall(committed.data.decode(errors="replace")))


async def _copy_current_branch(git: Git, inside: Git, repository: RoomRepository) -> None:
    """Copy the branch that the worktree is on. If it is not the thread's own, the operator keeps it too."""
    branch = await current_branch(inside)
    commit = await commit_of(repository.operator.git, HEADS + branch) if branch else None
    if branch and commit:
        await git.text("update-ref", HEADS + branch, commit)
