import asyncio
import shutil
import time

import anyio
import pytest

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.worktrees import (
    IdleRemovalPolicy,
    ensure_worktree,
    remove_finished,
    worktree_of,
    worktrees_of,
)


async def test_a_thread_gets_its_own_branch_from_main(repo, git, commit, runtime):
    git(repo, "switch", "-c", "feature")
    commit(repo, "app/feature.txt")
    expected = await worktree_of(runtime, repo / "app", "ab12")
    assert not (repo / ".sidekicks").exists()
    folder = await ensure_worktree(runtime, repo / "app", "ab12", None)
    assert folder == expected == repo / ".sidekicks/worktrees/ab12/app"
    assert worktrees_of(runtime, repo / "app") == [folder]
    assert list(folder.iterdir()) == [folder / "a.txt"]
    assert git(folder, "branch", "--show-current") == "sidekicks/ab12"
    assert git(repo, "status", "--porcelain") == git(folder, "status", "--porcelain") == ""


async def test_origins_head_is_the_start_unless_the_local_branch_is_ahead(repo, git, commit, runtime):
    git(repo, "switch", "-c", "trunk")
    commit(repo, "pushed")
    git(repo, "update-ref", "refs/remotes/origin/trunk", "HEAD")
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    commit(repo, "local")
    assert (await ensure_worktree(runtime, repo, "a1", None) / "local").exists()
    git(repo, "reset", "--hard", "main")
    assert (await ensure_worktree(runtime, repo, "a2", None) / "pushed").exists()


async def test_without_main_or_master_the_current_branch_is_the_start(repo, git, runtime):
    git(repo, "branch", "-m", "trunk")
    assert (await ensure_worktree(runtime, repo, "ab12", None) / "app/a.txt").exists()


async def test_an_existing_worktree_needs_no_git(repo, tree, runtime_with):
    assert await ensure_worktree(runtime_with({"PATH": "/nowhere"}), repo, "ab12", None) == tree


async def test_many_threads_at_once_each_get_one_worktree_and_one_setup(repo, runtime):
    set_up = []

    async def setup(folder):
        await anyio.sleep(0)
        set_up.append(folder)

    folders = await asyncio.gather(*(ensure_worktree(runtime, repo, f"a{n % 6}", setup) for n in range(12)))
    assert sorted(set_up) == sorted(set(folders)) and len(set_up) == 6


async def test_each_agents_setup_runs_once_whoever_came_first(repo, tree, runtime):
    ran = []
    for folder, command in [("", "npm ci"), ("", "make"), ("", "npm ci"), ("app", "make"), ("", "make")]:

        async def setup(place, command=command):
            ran.append((place, command))

        await ensure_worktree(runtime, repo / folder, "ab12", setup, command)
        await ensure_worktree(runtime, repo, "ab12", None)
    assert ran == [(tree, "npm ci"), (tree, "make"), (tree / "app", "make")]


async def test_a_failed_setup_runs_again_until_it_has_finished(repo, runtime):
    calls = []

    async def setup(folder):
        calls.append(folder)
        if len(calls) == 1:
            raise OSError("its own")

    with pytest.raises(OSError, match="its own"):
        await ensure_worktree(runtime, repo, "ab12", setup)
    for _ in range(2):
        await ensure_worktree(runtime, repo, "ab12", setup)
    assert len(calls) == 2


@pytest.mark.parametrize("step", ["branch", "worktree", "read-tree"])
async def test_a_cancellation_after_any_step_is_recovered_from(repo, git, monkeypatch, step, runtime):
    real_run = Git.run

    async def run_then_cancel(self, *args, **options):
        output = await real_run(self, *args, **options)
        if args[0] == step:
            scope.cancel()
            await anyio.sleep(0)
        return output

    with monkeypatch.context() as patch, anyio.CancelScope() as scope:
        patch.setattr(Git, "run", run_then_cancel)
        await ensure_worktree(runtime, repo, "ab12", None)
    assert scope.cancelled_caught
    folder = await ensure_worktree(runtime, repo, "ab12", None)
    assert (folder / "app/a.txt").exists() and git(folder, "status", "--porcelain") == ""


async def test_what_a_killed_git_leaves_is_cleared(repo, tree, runtime):
    tree.with_suffix(".ready").rename(tree.with_suffix(".partial"))
    shutil.rmtree(tree / "app")
    for name in ("worktrees/ab12/locked", "worktrees/ab12/commondir", "refs/heads/sidekicks/ab12.lock"):
        (repo / ".git" / name).write_text("")
    assert (await ensure_worktree(runtime, repo, "ab12", None) / "app/a.txt").exists()


async def test_a_deleted_worktree_comes_back_with_its_commits(repo, tree, git, commit, runtime):
    commit(tree, "work")
    git(tree, "switch", "--detach")
    commit(tree, "detached")
    detached = git(tree, "rev-parse", "HEAD")
    shutil.rmtree(repo / ".sidekicks")
    assert (await ensure_worktree(runtime, repo, "ab12", None) / "work").exists()
    assert git(repo, "branch", "--contains", detached)


async def test_cleaning_the_checkout_loses_no_work(repo, tree, git, runtime):
    (tree / "work").touch()
    git(repo, "clean", "-xfd")
    assert (await ensure_worktree(runtime, repo, "ab12", None) / "work").exists()
    assert git(repo, "status", "--porcelain") == ""


async def test_a_moved_checkout_keeps_its_worktrees(repo, tree, git, runtime):
    (tree / "work").touch()
    folder = await ensure_worktree(runtime, repo.rename(repo.with_name("moved")), "ab12", None)
    assert git(folder, "status", "--porcelain") == "?? work"


async def test_a_checkout_with_two_paths_has_one_worktree_that_works_by_both(repo, tree, runtime, git):
    link = (tree / ".git").read_text()
    mounted = repo.rename(repo.with_name("mounted"))
    assert (await ensure_worktree(runtime, mounted, "ab12", None) / ".git").read_text() == link
    assert await remove_finished(runtime, mounted, IdleRemovalPolicy(time.time() + 60, lambda _: False)) == ["ab12"]
    assert "ab12" not in git(mounted, "worktree", "list")


async def test_a_folder_that_git_has_forgotten_is_set_aside(repo, tree, runtime):
    (tree / "work").touch()
    shutil.rmtree(repo / ".git/worktrees")
    assert (await ensure_worktree(runtime, repo, "ab12", None) / "app/a.txt").exists()
    assert list(tree.parent.glob("ab12.kept-*/work"))


async def test_what_cannot_have_a_worktree_says_why(tmp_path, repo, git, runtime):
    git(tmp_path, "init", "empty")
    (repo / "untracked").mkdir()
    for workspace, cause in [
        (tmp_path, "not in a git repository"),
        (tmp_path / "missing", "No such file|is missing"),
        (tmp_path / "empty", "no commit"),
        (repo / "untracked", "not committed"),
    ]:
        with pytest.raises(WorkspaceError, match=cause):
            await ensure_worktree(runtime, workspace, "ab12", None)


async def test_no_worktree_is_made_through_a_link(tmp_path, repo, runtime):
    (tmp_path / "outside").mkdir()
    (repo / ".sidekicks").symlink_to(tmp_path / "outside")
    with pytest.raises(WorkspaceError, match="link"):
        await ensure_worktree(runtime, repo, "ab12", None)
    assert list((tmp_path / "outside").iterdir()) == []
