import asyncio
import shutil

import anyio
import pytest

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.room_folder import room_worktree_path
from sidekicks_bridge.workspace.worktrees import changes


def everything_in(git, folder):
    return git(folder, "log", "--all", "-p") + git(folder, "cat-file", "--batch-all-objects", "--batch")


async def test_a_room_gets_a_checkout_like_the_operators(repo, git, commit, room_of):
    git(repo, "remote", "add", "origin", 'https://example.org/a "b".git')
    git(repo, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    git(repo, "config", "user.name", "Ana \\ #1")
    git(repo, "config", "core.fsmonitor", "false")
    git(repo, "tag", "-a", "-m", "one", "v1")
    (repo / ".git/info").mkdir(exist_ok=True)
    (repo / ".git/info/exclude").write_text("*.log\n")
    git(repo, "switch", "-c", "feature")
    commit(repo, "app/feature.txt")
    room = room_of("dm", repo / "app")
    folder = await room.workspace()
    (folder / "a.log").touch()
    assert folder == room.folder.checkout(room.info) / "app" == room_of("dm", repo).checkout / "app"
    assert git(folder, "status", "--porcelain", "--branch") == "## main"
    assert git(folder, "remote", "get-url", "origin") == 'https://example.org/a "b".git'
    assert git(folder, "config", "user.name") == "Ana \\ #1"
    assert git(folder, "config", "core.fsmonitor", check=False) == ""
    names = ("origin/HEAD", "feature", "v1")
    assert git(folder, "rev-parse", *names) == git(repo, "rev-parse", *names)
    assert git(folder, "count-objects").startswith("0 objects")


async def test_rooms_see_nothing_of_each_other(repo, git, commit, room_of):
    one, two = room_of("one"), room_of("two")
    commit(await one.workspace(), "a", "PRIVATE-1\n")
    commit(await one.worktree("ab12"), "b", "PRIVATE-2\n")
    assert "PRIVATE-1" in everything_in(git, one.checkout)
    for folder in (await two.workspace(), await two.worktree("cd34"), repo):
        assert "PRIVATE" not in everything_in(git, folder)
    assert not (repo / ".sidekicks").exists()
    assert git(repo, "branch", "--format=%(refname)") == "refs/heads/main"


async def test_a_plain_workspace_gives_an_empty_folder(tmp_path, git, room_of):
    (tmp_path / "plain").mkdir()
    room = room_of("dm", tmp_path / "plain")
    folder = await room.workspace()
    assert list(folder.iterdir()) == [] and await room.is_empty()
    (folder / "work").touch()
    assert not await room.is_empty() and not await room.remove_checkout()
    git(tmp_path, "init", "state")
    assert await changes(room.runtime, folder, 999) is None
    with pytest.raises(WorkspaceError, match="not in a git repository"):
        await room.worktree("ab12")


async def test_a_repository_without_commits_gets_its_files_later(tmp_path, git, commit, room_of):
    git(tmp_path, "init", "-b", "trunk", "new")
    room = room_of("dm", tmp_path / "new")
    assert git(await room.workspace(), "branch", "--show-current") == "trunk"
    commit(tmp_path / "new", "first")
    assert (await room.workspace() / "first").exists()


async def test_the_checkout_follows_the_operator_also_through_a_rewrite(repo, git, commit, room):
    await room.workspace()
    commit(repo, "second")
    assert (await room.workspace() / "second").exists()
    git(repo, "reset", "--hard", "HEAD~")
    commit(repo, "third")
    folder = await room.workspace()
    assert (folder / "third").exists() and not (folder / "second").exists()


@pytest.mark.parametrize("work", ["edit", "commit", "untracked", "ignored", "branch"])
async def test_the_checkout_stays_behind_rather_than_lose_work(repo, git, commit, room, work):
    folder = await room.workspace()
    name = "app/a.txt" if work == "edit" else "new"
    if work == "branch":
        git(folder, "switch", "-c", "mine")
    if work == "ignored":
        (folder / ".git/info/exclude").write_text("new\n")
    (folder / name).write_text("work")
    if work in ("commit", "branch"):
        commit(folder, name, "work")
    commit(repo, "new", "operator's")
    assert (await room.workspace() / name).read_text() == "work"


async def test_a_thread_starts_from_the_operators_branch_as_it_is_now(repo, git, commit, room):
    commit(await room.workspace(), "private")
    commit(repo, "newer")
    folder = await room.worktree("ab12")
    assert folder == room_worktree_path(room.folder, room.info, "ab12")
    assert (folder / "newer").exists() and not (folder / "private").exists()
    (folder / "work").write_text("work\n")
    patch = (await changes(room.runtime, folder, 9999)).patch
    assert "+work" in patch and "newer" not in patch


async def test_a_thread_follows_the_operators_branches_but_keeps_its_own(repo, git, commit, room):
    for name in ("fix", "gone", "taken"):
        git(repo, "branch", name)
    git(repo, "branch", "sidekicks/other")
    folder = await room.worktree("ab12")
    commit(folder, "work")
    git(folder, "branch", "-f", "taken")
    git(folder, "branch", "clash")
    commit(repo, "newer")
    git(repo, "branch", "-D", "fix", "gone", "taken")
    for name in ("fix/login", "clash/x"):
        git(repo, "branch", name)
    await room.worktree("ab12")
    assert git(folder, "branch", "--format=%(refname:short)").split() == [
        *("clash", "fix/login", "main", "sidekicks/ab12", "taken")
    ]
    assert git(folder, "rev-parse", "main") == git(repo, "rev-parse", "main")


async def test_the_operators_gc_breaks_nothing(repo, git, commit, room):
    commit(repo, "dropped")
    git(repo, "switch", "-c", "feature")
    commit(repo, "feature")
    git(repo, "switch", "main")
    commit(await room.worktree("ab12"), "work")
    git(repo, "reset", "--hard", "HEAD~")
    git(repo, "branch", "-D", "feature")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    assert "dropped" in git(await room.worktree("ab12"), "log", "--all", "-p")


@pytest.mark.parametrize("use", [["merge", "--no-ff", "-m", "merge"], ["switch", "--detach"]], ids=["merged", "on it"])
async def test_a_branch_that_a_thread_builds_on_outlasts_the_operators_gc(repo, git, commit, room, use):
    git(repo, "switch", "-c", "feature")
    commit(repo, "feature")
    folder = await room.worktree("ab12")
    git(folder, *use, "feature")
    commit(repo, "further")
    git(repo, "switch", "main")
    assert await room.clean_up() == []
    git(repo, "branch", "-D", "feature")
    assert await room.clean_up() == []
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    assert "b/feature" in git(folder, "log", "-p")
    git(folder, "reset", "--hard", "main")
    assert await room.clean_up() == ["ab12"]
    assert git(repo, "for-each-ref", "refs/sidekicks") == ""


async def test_files_that_a_partial_clone_lacks_are_explained(tmp_path, repo, git, room_of):
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", repo.as_uri(), "partial")
    room = room_of("dm", tmp_path / "partial")
    for call in (room.workspace, lambda: room.worktree("ab12")):
        with pytest.raises(WorkspaceError, match="partial clone"):
            await call()
    git(tmp_path / "partial", "reset", "--hard")
    assert (await room.workspace() / "app/a.txt").exists() and (await room.worktree("ab12") / "app/a.txt").exists()


async def test_an_unchanged_repository_needs_no_git(room, monkeypatch):
    for _ in range(2):
        folders = [await room.worktree("ab12"), await room.workspace()]
    monkeypatch.setattr(Git, "run", None)
    assert [await room.worktree("ab12"), await room.workspace()] == folders


async def test_many_calls_at_once(git, room):
    calls = [call for n in range(4) for call in (room.workspace(), room.worktree(f"a{n % 2}"))]
    folders = set(await asyncio.gather(*calls))
    assert [git(folder, "status", "--porcelain") for folder in folders] == ["", "", ""]
    assert all((folder / "app/a.txt").exists() for folder in folders)


@pytest.mark.parametrize("kind", ["workspace", "worktree"])
async def test_a_cancellation_after_any_git_is_recovered_from(git, room_of, monkeypatch, kind):
    real_run = Git.run

    async def run_then_cancel(self, *args, **options):
        output = await real_run(self, *args, **options)
        started.append(args)
        if len(started) == step:
            scope.cancel()
            await anyio.sleep(0)
        return output

    for step in range(1, 30):
        room, started = room_of(f"room{step}"), []
        call = room.workspace if kind == "workspace" else lambda room=room: room.worktree("ab12")
        with monkeypatch.context() as patch, anyio.CancelScope() as scope:
            patch.setattr(Git, "run", run_then_cancel)
            await call()
        folder = await call()
        assert (folder / "app/a.txt").exists() and git(folder, "status", "--porcelain") == ""
        if not scope.cancelled_caught:
            break
    assert 5 < step < 29


async def test_files_survive_the_loss_of_the_rooms_repository(git, room):
    folder = await room.workspace()
    (folder / "app/a.txt").write_text("work")
    shutil.rmtree(folder / ".git")
    assert git(await room.workspace(), "status", "--porcelain") == "M app/a.txt"


@pytest.mark.parametrize("name", [".git", ".git/worktrees", ".sidekicks", "app"])
async def test_a_link_in_the_checkout_does_not_reach_another_room(repo, git, commit, room_of, name):
    one, two = room_of("one", repo / "app"), room_of("two", repo / "app")
    for room in (one, two):
        await room.workspace()
        await room.worktree("ab12")

    def snapshot():
        return {path: path.lstat().st_mtime_ns for path in two.checkout.rglob("*")}

    before = snapshot()
    shutil.rmtree(one.checkout / ".sidekicks/worktrees/ab12")
    shutil.rmtree(one.checkout / name)
    (one.checkout / name).symlink_to(two.checkout / name)
    for call in (lambda: one.worktree("ab12"), one.workspace, one.clean_up, one.remove_checkout):
        try:
            await call()
        except WorkspaceError as error:
            assert "link" in str(error)
    assert snapshot() == before


@pytest.mark.parametrize("name", ["refs/sidekicks", "logs"])
async def test_no_ref_is_written_through_a_link_in_the_operators_repository(tmp_path, repo, room, name):
    (tmp_path / "outside").mkdir()
    shutil.rmtree(repo / ".git" / name, ignore_errors=True)
    (repo / ".git" / name).symlink_to(tmp_path / "outside")
    with pytest.raises(WorkspaceError, match="leads to another place"):
        await room.worktree("ab12")
    assert list((tmp_path / "outside").iterdir()) == []


async def test_the_operators_hooks_are_not_run(tmp_path, repo, room):
    (repo / ".git/hooks").mkdir()
    (repo / ".git/hooks/reference-transaction").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    (repo / ".git/hooks/reference-transaction").chmod(0o755)
    await room.worktree("ab12")
    assert await room.clean_up() == ["ab12"]
    assert not (tmp_path / "ran").exists()


async def test_a_worktree_goes_once_the_operator_has_merged_it(repo, git, commit, room):
    folder = await room.worktree("ab12")
    commit(folder, "work")
    git(folder, "branch", "-f", "main")
    assert await room.clean_up() == [] and not await room.remove_checkout()
    git(repo, "pull", "--ff-only", str(room.checkout), "sidekicks/ab12")
    assert await room.clean_up() == ["ab12"]
    assert git(repo, "for-each-ref", "refs/sidekicks") == ""


@pytest.mark.parametrize("work", ["untracked", "commit", "stash", "ignored"])
async def test_a_checkout_that_holds_work_stays(git, commit, room, work):
    folder = await room.workspace()
    (folder / ".git/info/exclude").write_text(".env\n")
    (folder / (".env" if work == "ignored" else "work")).touch()
    if work == "commit":
        commit(folder, "work")
    if work == "stash":
        git(folder, "stash", "-u")
    assert not await room.is_empty() and not await room.remove_checkout()


async def test_a_checkout_without_work_is_removed_and_comes_back(repo, git, room):
    folder = await room.workspace()
    assert await room.is_empty() and await room.remove_checkout()
    assert [path.name for path in folder.iterdir()] == [".sidekicks"]
    assert git(repo, "for-each-ref", "refs/sidekicks") == ""
    assert (await room.workspace() / "app/a.txt").exists()


@pytest.mark.parametrize("kind", ["shallow", "borrowing", "linked", "submodule", "partial", "sha256"])
async def test_other_kinds_of_repository_work(tmp_path, repo, git, commit, room_of, kind):
    commit(repo, "app/a.txt", "two\n")
    git(repo, "config", "uploadpack.allowFilter", "true")
    other = tmp_path / "other"
    if kind == "linked":
        git(repo, "worktree", "add", str(other))
    elif kind == "submodule":
        git(tmp_path, "init", "super")
        git(tmp_path / "super", "-c", "protocol.file.allow=always", "submodule", "add", repo.as_uri(), "other")
        other = tmp_path / "super/other"
    elif kind == "sha256":
        git(tmp_path, "init", "--object-format=sha256", "other")
        commit(other, "app/a.txt", "two\n")
    elif kind == "borrowing":
        git(tmp_path, "clone", "--shared", str(repo), "other")
    else:
        git(tmp_path, "clone", "--depth=1" if kind == "shallow" else "--filter=blob:none", repo.as_uri(), "other")
    room = room_of("dm", other)
    for folder in (await room.workspace(), await room.worktree("ab12")):
        commit(folder, "work")
        assert (folder / "app/a.txt").read_text() == "two\n"
        assert git(folder, "log", "--format=%s").split()[:2] == ["work", "app/a.txt"]
