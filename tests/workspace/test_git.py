import os
import time

import pytest

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.worktrees import IdleRemovalPolicy, changes, ensure_worktree, remove_finished


async def test_programs_that_the_repository_names_are_not_run(tmp_path, repo, git, commit, runtime):
    commit(repo, ".gitattributes", "* diff=own\n")
    (repo / ".git/hooks").mkdir()
    for name in ("post-checkout", "post-index-change", "reference-transaction"):
        (repo / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
        (repo / ".git/hooks" / name).chmod(0o755)
    for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.own.command", "diff.own.textconv"):
        git(repo, "config", key, f"touch '{tmp_path}/ran'; :")

    tree = await ensure_worktree(runtime, repo, "ab12", None)
    (tree / "app/a.txt").write_text("two\n")
    assert "+two" in (await changes(runtime, tree, 9999)).patch
    (tree / "app/a.txt").write_text("one\n")
    assert await remove_finished(runtime, repo, IdleRemovalPolicy(time.time() + 60, lambda _: False)) == ["ab12"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("name", "keys"), [("own", "clean smudge"), ("lfs", "process"), ("", "clean smudge")])
async def test_filters_that_the_repository_names_are_not_run(tmp_path, repo, git, commit, runtime, name, keys):
    commit(repo, ".gitattributes", f"* filter={name}\n")
    lines = "".join(f"{key} = touch '{tmp_path}/ran' && cat\n" for key in keys.split())
    (repo / ".git/more").write_text(f'[filter "{name}"]\nrequired\n{lines}')
    git(repo, "config", "includeIf.onbranch:sidekicks/*.path", "more")  # So that it shows only inside the worktree.

    tree = await ensure_worktree(runtime, repo, "ab12", None)
    (tree / "app/a.txt").write_text("two\n")
    assert "+two" in (await changes(runtime, tree, 9999)).patch
    (tree / "app/a.txt").write_text("one\n")
    assert await remove_finished(runtime, repo, IdleRemovalPolicy(time.time() + 60, lambda _: False)) == ["ab12"]
    assert not (tmp_path / "ran").exists()


async def test_the_filters_of_a_repository_inside_are_not_run(tmp_path, repo, tree, git, commit, runtime):
    git(tree, "init", "inner")
    commit(tree / "inner", ".gitattributes", "* filter=own\n")
    git(tree, "add", "inner")
    git(tree, "commit", "-m", "inner")
    git(repo, "merge", "sidekicks/ab12")
    git(tree / "inner", "config", "filter.own.clean", f"touch '{tmp_path}/ran' && cat")
    os.utime(tree / "inner/.gitattributes", (1, 1))
    (tree / "new").write_text("new\n")
    assert "+new" in (await changes(runtime, tree, 9999)).patch
    (tree / "new").unlink()
    assert await remove_finished(runtime, repo, IdleRemovalPolicy(time.time() + 60, lambda _: False)) == []
    assert not (tmp_path / "ran").exists()


async def test_the_accounts_filters_and_git_lfs_still_work(tmp_path, repo, git, commit, runtime_with, env):
    commit(repo, "big", "pointer\n")
    commit(repo, ".gitattributes", "*.txt filter=loud\nbig filter=lfs\n")
    git(repo, "config", "--global", "filter.loud.smudge", "tr a-z A-Z")
    git(repo, "config", "filter.loud.smudge", "echo replaced")
    git(repo, "config", "filter.lfs.smudge", "git-lfs smudge -- %f")
    git(repo, "config", "lfs.customtransfer.own.path", "reboot")
    (tmp_path / "git-lfs").write_text('#!/bin/sh\necho "$(cat) through [$(git config lfs.customtransfer.own.path)]"')
    (tmp_path / "git-lfs").chmod(0o755)
    tree = await ensure_worktree(runtime_with({**env, "PATH": f"{tmp_path}:{env['PATH']}"}), repo, "ab12", None)
    assert [(tree / name).read_text() for name in ("app/a.txt", "big")] == ["ONE\n", "pointer through []\n"]


async def test_a_filter_that_cannot_be_switched_off_is_refused(repo, git, runtime):
    git(repo, "config", "filter.a=b.clean", "cat")
    with pytest.raises(WorkspaceError, match="cannot be switched off"):
        await changes(runtime, repo, 9999)


async def test_git_is_not_led_to_another_folder(tmp_path, repo, git, runtime_with, env):
    (tmp_path / "secret").write_text("secret\n")
    git(repo, "config", "core.worktree", str(tmp_path))
    assert (await changes(runtime_with({**env, "GIT_DIR": "/nowhere"}), repo, 9999)).patch == ""


async def test_a_git_that_hangs_is_ended(repo, runtime):
    os.mkfifo(repo / "pipe")
    with pytest.raises(WorkspaceError, match="took more than"):
        await Git(runtime, repo).run("hash-object", "pipe", timeout=0.1)


async def test_a_missing_git_is_explained(repo, runtime_with):
    with pytest.raises(WorkspaceError, match="git cannot be started"):
        await ensure_worktree(runtime_with({"PATH": "/nowhere"}), repo, "ab12", None)
