import shutil

import pytest

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.info import describe_workspace


@pytest.fixture
def describe(tmp_path, runtime):
    return lambda workspace: describe_workspace(runtime, workspace, tmp_path / "state/workspaces")


def test_grants_cover_the_workspace_and_its_git_dir_and_no_more(tmp_path, repo, git, describe):
    git(repo, "worktree", "add", str(tmp_path / "linked"))
    git(tmp_path, "clone", "--shared", str(repo), "borrowing")
    (tmp_path / "link").symlink_to(repo)
    assert describe(tmp_path / "link").read_paths == describe(repo).write_paths == (repo,)
    assert describe(repo / "app").read_paths == describe(repo / "app").write_paths == (repo / "app", repo / ".git")
    assert describe(tmp_path / "linked").write_paths == (tmp_path / "linked", repo / ".git")
    assert describe(tmp_path / "borrowing").write_paths == (tmp_path / "borrowing",)
    assert describe(tmp_path / "borrowing").read_paths == (tmp_path / "borrowing", repo / ".git/objects")
    assert {repo / ".git/hooks", repo / ".git/config"} <= set(describe(tmp_path / "linked").protected_paths)


def test_a_plain_workspace_may_become_a_repository(tmp_path, git, describe):
    (tmp_path / "plain").mkdir()
    assert describe(tmp_path / "plain").top is None
    git(tmp_path, "init", "plain")
    assert describe(tmp_path / "plain").top == tmp_path / "plain"


@pytest.mark.parametrize("trick", ["file", "link", "commondir", "alternates", "objects", "deleted"])
def test_rewritten_git_files_earn_no_grant(tmp_path, repo, git, describe, trick):
    inner, other = repo / "inner", repo / ".git"
    git(repo, "init", "inner")
    assert describe(inner).read_paths == (inner,)
    if trick in ("file", "link", "deleted"):
        shutil.rmtree(inner / ".git")
    if trick == "file":
        (inner / ".git").write_text(f"gitdir: {other}\n")
    elif trick == "link":
        (inner / ".git").symlink_to(other)
    elif trick == "commondir":
        (inner / ".git/commondir").write_text(f"{other}\n")
    elif trick == "alternates":
        (inner / ".git/objects/info/alternates").write_text(f"{other}/objects\n")
    elif trick == "objects":
        shutil.rmtree(inner / ".git/objects")
        (inner / ".git/objects").symlink_to(other / "objects")
    with pytest.raises(WorkspaceError, match=r"now lead to .* deleting .*\.json accepts it"):
        describe(inner)
    shutil.rmtree(tmp_path / "state/workspaces")
    assert len(describe(inner).read_paths) == 2


def test_a_later_workspace_does_not_adopt_planted_alternates(tmp_path, repo, describe):
    describe(repo)
    (tmp_path / "secrets").mkdir()
    (repo / ".git/objects/info/alternates").write_text(f"{tmp_path}/secrets\n")
    with pytest.raises(WorkspaceError, match="now lead to"):
        describe(repo / "app")


def test_a_linked_worktree_cannot_earn_the_checkout_around_it(repo, git, describe):
    git(repo, "worktree", "add", "linked")
    describe(repo / "linked")
    (repo / "linked/.git").unlink()
    with pytest.raises(WorkspaceError, match="now lead to"):
        describe(repo / "linked")
