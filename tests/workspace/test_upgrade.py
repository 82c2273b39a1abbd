import errno
import shutil

import pytest

from sidekicks_bridge.runtimes.local_folder import LocalFolder
from sidekicks_bridge.workspace import moving, old_commits
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FileExchange
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.upgrade import (
    move_thread,
    needs_upgrade,
    old_keys,
    purge_command,
    set_aside_leftovers,
    unreachable_thread_commits,
)
from sidekicks_bridge.workspace.worktrees import ensure_worktree

KEY = "0123456789ab"


@pytest.fixture(autouse=True)
def no_flushing(monkeypatch):
    """`sync` waits for all that the machine has written."""
    real = moving.run_tool

    async def run_tool(runtime, cwd, *argv):
        await real(runtime, cwd, *(["true"] if argv == ("sync",) else argv))

    monkeypatch.setattr(moving, "run_tool", run_tool)
    monkeypatch.setattr(old_commits, "run_tool", run_tool)


@pytest.fixture
def other_file_system(monkeypatch):
    """Renaming out of the workspace fails as it does between file systems."""
    real = moving._try_rename

    def try_rename(*args):
        def refuse(*_):
            raise OSError(errno.EXDEV, "Invalid cross-device link")

        with monkeypatch.context() as patch:
            patch.setattr(LocalFolder, "rename", refuse)
            return real(*args)

    monkeypatch.setattr(moving, "_try_rename", try_rename)


@pytest.fixture
async def old(repo, runtime, git, commit):
    """A worktree in the operator's checkout, with every kind of work."""

    async def setup(folder):
        (folder / "cache/locked").mkdir(parents=True)
        (folder / "cache/locked/module").write_text("installed")
        (folder / "cache/locked").chmod(0o555)

    commit(repo, ".gitignore", ".env\ncache/\n")
    tree = await ensure_worktree(runtime, repo, KEY, setup, "install")
    commit(tree, "committed", "PRIVATE amended\n")
    (tree / "committed").write_text("PRIVATE committed\n")
    git(tree, "commit", "--amend", "-am", "committed")
    (tree / "app/a.txt").write_text("PRIVATE stashed\n")
    git(tree, "stash")
    (tree / "staged").write_text("PRIVATE staged\n")
    git(tree, "add", "staged")
    for name in ("staged", "untracked", ".env"):
        (tree / name).write_text(f"PRIVATE {name} on disk\n")
    (tree / "link").symlink_to("/nowhere")
    tree.with_name(f"{KEY}.kept-1").mkdir()
    (tree.with_name(f"{KEY}.kept-1") / ".env").write_text("PRIVATE kept")
    FileExchange(runtime, tree, "f1").put("photo.png", b"PRIVATE from the worktree")
    FileExchange(runtime, repo, "f1").put("photo.png", b"PRIVATE from the workspace")
    return tree


@pytest.fixture
def upgrade(tmp_path):
    async def run(room):
        if needs_upgrade(room.trusted, room.info):
            await move_thread(*room.args, KEY, ["f1"])
            await set_aside_leftovers(room.trusted, room.info, tmp_path / "state/leftovers")

    return run


def state_of(git, tree):
    files = {str(path.relative_to(tree)): path.read_text() for path in tree.rglob("*") if path.is_file()}
    commands = ("status --porcelain --branch", "diff --cached", "log -p", "log -g -p HEAD", "stash list -p")
    own_files = {name: text for name, text in files.items() if not name.startswith((".git", ".sidekicks"))}
    return own_files, [git(tree, *command.split()) for command in commands]


async def check_moved(repo, git, room, before):
    async def setup(_):
        raise AssertionError("it has finished before")

    tree = await room.worktree(KEY, setup, "install")
    assert state_of(git, tree) == before
    assert (tree / "link").is_symlink()
    assert (tree.with_name(f"{KEY}.kept-1") / ".env").read_text() == "PRIVATE kept"
    inbox = room.folder.files / ".sidekicks/files/f1/inbox"
    assert sorted(path.read_text()[17:] for path in inbox.iterdir()) == ["workspace", "worktree"]
    assert not needs_upgrade(room.trusted, room.info)
    assert KEY not in git(repo, "branch") + git(repo, "worktree", "list") + git(repo, "stash", "list")
    assert "PRIVATE" not in git(repo, "cat-file", "--batch-all-objects", "--batch")
    for folder in (repo, tree):
        git(folder, "fsck")


@pytest.mark.parametrize("fixtures", [[], ["other_file_system"]], ids=["renamed", "copied"])
async def test_a_thread_moves_with_all_its_work(repo, git, old, room, upgrade, request, fixtures):
    list(map(request.getfixturevalue, fixtures))
    assert await old_keys(room.trusted, room.info) == {KEY, "f1"}
    before = state_of(git, old)
    await upgrade(room)
    await check_moved(repo, git, room, before)
    assert not (repo / ".sidekicks").exists()
    (index,) = room.checkout.glob(".git/objects/pack/*.idx")
    assert git(repo, "rev-parse", "main:app/a.txt") not in git(room.checkout, "verify-pack", "-v", str(index))
    assert await unreachable_thread_commits(room.trusted, room.info) == []


async def test_a_move_that_crashes_again_and_again_loses_nothing(
    repo, git, old, room, upgrade, monkeypatch, other_file_system
):
    """Each attempt stops before the first change that no earlier one stopped before."""

    class Crash(BaseException):
        pass

    def crash_once(*change):
        if change not in seen:
            seen.add(change)
            raise Crash

    def crashing(name, real):
        def call(self, *args, **options):
            if name != "run" or args[0] in ("update-ref", "stash", "pack-objects"):
                crash_once(name, *(arg for arg in args if isinstance(arg, str)))
            return real(self, *args, **options)

        return call

    seen, before = set(), state_of(git, old)
    with monkeypatch.context() as patch:
        for owner, name in [
            (LocalFolder, "rename"),
            (LocalFolder, "unlink"),
            (LocalFolder, "delete_tree"),
            (Git, "run"),
        ]:
            patch.setattr(owner, name, crashing(name, getattr(owner, name)))
        for _ in range(200):
            try:
                await upgrade(room)
                break
            except Crash:
                continue
    assert len(seen) > 30
    await check_moved(repo, git, room, before)


async def test_a_rebase_that_stopped_at_a_conflict_goes_on(repo, git, commit, runtime, room, upgrade):
    old = await ensure_worktree(runtime, repo, KEY, None)
    commit(old, "app/a.txt", "thread's\n")
    commit(old, "later")
    commit(repo, "app/a.txt", "operator's\n")
    (old / "later").write_text("autostashed")
    git(old, "rebase", "--autostash", "main", check=False)
    await upgrade(room)
    git(repo, "gc", "--prune=now")
    tree = await room.worktree(KEY)
    git(tree, "checkout", "--theirs", "app/a.txt")
    git(tree, "add", "app/a.txt")
    git(tree, "-c", "core.editor=true", "rebase", "--continue")
    assert [(tree / name).read_text() for name in ("app/a.txt", "later")] == ["thread's\n", "autostashed"]


async def test_the_operators_own_work_stays(repo, git, commit, old, room, upgrade):
    git(old, "switch", "-c", "shared")
    (repo / "app/a.txt").write_text("operator's stash")
    git(repo, "stash")
    (repo / "same").write_text("PRIVATE staged\n")
    git(repo, "add", "same")
    await upgrade(room)
    git(repo, "fsck")
    assert "committed" in git(repo, "log", "shared") and "operator's stash" in git(repo, "stash", "list", "-p")
    assert git(await room.worktree(KEY), "branch", "--show-current") == "shared"


async def test_packed_commits_are_named_with_the_command_that_deletes_them(repo, git, old, room, upgrade):
    tip = git(old, "rev-parse", "HEAD")
    git(repo, "gc")
    await upgrade(room)
    assert tip in await unreachable_thread_commits(room.trusted, room.info)
    assert purge_command(room.info) == f"git -C '{repo}' gc --prune=now"
    git(repo, "gc", "--prune=now")
    assert await unreachable_thread_commits(room.trusted, room.info) == []
    assert "PRIVATE committed" in git(await room.worktree(KEY), "show")


@pytest.mark.parametrize("lost", [".sidekicks/worktrees", ".git/worktrees"])
async def test_what_is_left_of_a_broken_worktree_moves(repo, git, old, room, upgrade, lost):
    (old / "cache/locked").chmod(0o755)
    shutil.rmtree(repo / lost)
    await upgrade(room)
    tree = await room.worktree(KEY)
    assert (tree / "committed").exists()
    assert bool(list(tree.parent.glob("*.kept-*/untracked"))) == (lost == ".git/worktrees")


async def test_unknown_threads_are_set_aside_and_stay_usable(tmp_path, repo, git, old, runtime, room):
    before = state_of(git, old)
    live = await ensure_worktree(runtime, repo, "live", None)
    await set_aside_leftovers(room.trusted, room.info, tmp_path / "aside", keep=["live"])
    (tree,) = tmp_path.glob(f"aside/checkouts/*/.sidekicks/worktrees/{KEY}")
    assert state_of(git, tree) == before
    assert (tmp_path / "aside/files/.sidekicks/files/f1/inbox/photo.png").exists()
    assert "PRIVATE" not in git(live, "cat-file", "--batch-all-objects", "--batch")
    assert needs_upgrade(room.trusted, room.info) and not needs_upgrade(room.trusted, room.info, ["live"])


async def test_a_newer_worktree_in_the_room_is_not_overwritten(old, room):
    (await room.worktree(KEY) / "newer").touch()
    with pytest.raises(WorkspaceError, match="already has another worktree"):
        await move_thread(*room.args, KEY, [])
    assert (await room.worktree(KEY) / "newer").exists() and (old / "untracked").exists()


async def test_files_move_out_of_a_plain_workspace(tmp_path, runtime, room_of, upgrade):
    (tmp_path / "plain").mkdir()
    FileExchange(runtime, tmp_path / "plain", "f1").put("a.txt", b"a")
    room = room_of("dm", tmp_path / "plain")
    await upgrade(room)
    assert (room.folder.files / ".sidekicks/files/f1/inbox/a.txt").exists()
    assert list((tmp_path / "plain").iterdir()) == []
