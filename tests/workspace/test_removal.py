import os
import shutil
import time

import pytest

from sidekicks_bridge.workspace.exchange import FileExchange
from sidekicks_bridge.workspace.worktrees import IdleRemovalPolicy, ensure_worktree, remove_finished


@pytest.fixture
def clean_up(repo, runtime):
    return lambda: remove_finished(runtime, repo, IdleRemovalPolicy(time.time() + 60, lambda _: False))


def write(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("*\n")


async def test_a_merged_worktree_goes_with_its_branch_and_caches(repo, tree, git, commit, clean_up, runtime):
    commit(tree, ".gitignore", "node_modules/\ntarget/\nempty/\n*.pyc\n")
    write(tree, "node_modules/a.js", "target/CACHEDIR.TAG", "app/__pycache__/a.pyc", "env/pyvenv.cfg", "env/.gitignore")
    (tree / "empty").mkdir()
    FileExchange(runtime, tree, "ab12").put("attached", b"")
    git(repo, "merge", "sidekicks/ab12")
    git(repo, "switch", "--detach", "HEAD~")
    assert await clean_up() == ["ab12"]
    assert list(tree.parent.iterdir()) == []
    assert git(repo, "branch", "--list", "sidekicks/*") == ""


async def test_a_file_that_is_ignored_by_name_outlasts_its_worktree(repo, tree, git, commit, clean_up):
    commit(tree, ".gitignore", ".env\n")
    git(repo, "merge", "sidekicks/ab12")
    (tree / "new").mkdir()
    for name in (".env", "new/.env"):
        (tree / name).write_text(name)
    assert [await clean_up(), await clean_up()] == [["ab12"], []]
    (kept,) = tree.parent.iterdir()
    assert [(kept / name).read_text() for name in (".env", "new/.env")] == [".env", "new/.env"]


async def test_an_ignored_folder_is_kept_unless_a_setup_made_it(repo, commit, clean_up, runtime):
    def making(name):
        async def setup(folder):
            write(folder, name)

        return setup

    commit(repo, ".gitignore", "results/\nbuild/\nvendor/\n")
    tree = await ensure_worktree(runtime, repo, "ab12", making("build/a.o"), "first")
    write(tree, "results/run.csv")
    await ensure_worktree(runtime, repo, "ab12", making("vendor/library"), "second")
    assert await clean_up() == ["ab12"]
    (kept,) = tree.parent.iterdir()
    assert sorted(kept.rglob("*")) == [kept / "results", kept / "results/run.csv"]


async def test_a_worktree_in_use_or_lately_given_out_stays(repo, tree, runtime):
    assert await remove_finished(runtime, repo, IdleRemovalPolicy(time.time() + 60, lambda key: key == "ab12")) == []
    os.utime(tree.with_suffix(".ready"), (1, 1))
    await ensure_worktree(runtime, repo, "ab12", None)
    assert await remove_finished(runtime, repo, IdleRemovalPolicy(time.time() - 60, lambda _: False)) == []


@pytest.mark.parametrize("name", ["app/a.txt", "untracked"])
async def test_uncommitted_work_stays(tree, git, clean_up, name):
    git(tree, "config", "status.showUntrackedFiles", "no")
    (tree / name).write_text("work")
    assert await clean_up() == []


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
async def test_an_edit_hidden_from_git_stays(tree, git, clean_up, flag):
    git(tree, "update-index", flag, "app/a.txt")
    (tree / "app/a.txt").write_text("work")
    assert await clean_up() == []


@pytest.mark.parametrize("switch", [["sidekicks/ab12"], ["--detach"], ["-c", "other"]], ids=["own", "none", "other"])
async def test_an_unmerged_commit_stays_on_any_branch(tree, git, commit, clean_up, switch):
    git(tree, "switch", *switch)
    commit(tree, "work")
    assert await clean_up() == []


async def test_an_unmerged_branch_stays_when_it_is_not_checked_out(tree, git, commit, clean_up):
    commit(tree, "work")
    git(tree, "switch", "--detach", "main")
    assert await clean_up() == []


async def test_a_rebase_under_way_stays(tree, git, clean_up):
    git(tree, "rebase", "--root", "--exec", "false", check=False)
    assert await clean_up() == []


async def test_undelivered_and_refused_files_stay(tree, clean_up, runtime):
    exchange = FileExchange(runtime, tree / "app", "cd34")
    exchange.prepare()
    (exchange.outbox / "report").write_text("work")
    assert await clean_up() == []
    assert [found.problem for found in exchange.collect(1)] == ["too large"]
    assert await clean_up() == []


async def test_an_ignored_repository_inside_stays(repo, tree, git, commit, clean_up):
    commit(tree, ".gitignore", "vendor\n")
    git(repo, "merge", "sidekicks/ab12")
    git(tree, "init", "vendor/library")
    assert await clean_up() == []


async def test_a_deleted_worktree_is_forgotten(repo, tree, git, clean_up):
    shutil.rmtree(tree)
    assert await clean_up() == ["ab12"]
    assert "ab12" not in git(repo, "worktree", "list") + git(repo, "branch")


async def test_a_removal_cut_short_is_finished(tree, clean_up):
    tree.with_suffix(".partial").touch()
    shutil.rmtree(tree / "app")
    assert await clean_up() == ["ab12"]
    assert list(tree.parent.iterdir()) == []


async def test_a_broken_worktree_does_not_hold_up_the_others(repo, tree, clean_up, runtime):
    await ensure_worktree(runtime, repo, "cd34", None)
    (repo / ".git/worktrees/ab12/index").write_text("broken")
    assert await clean_up() == ["cd34"]
