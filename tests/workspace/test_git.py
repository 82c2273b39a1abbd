import os
import time

import pytest

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.worktrees import changes, ensure_worktree, remove_finished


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
    assert await remove_finished(runtime, repo, time.time() + 60, lambda _: False) == ["ab12"]
    assert not (tmp_path / "ran").exists()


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
