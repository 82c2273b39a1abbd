import anyio
import pytest

from sidekicks_bridge.workspace import turn_changes
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.turn_changes import ChangeCount, count_changes, mark_checkout


async def test_commits_edits_and_new_files_are_counted_but_not_ignored_ones(room, commit, git):
    tree = await room.worktree("ab12")
    commit(tree, ".gitignore", "*.log\n")
    (tree / "earlier").write_text("from\nthe last turn\n")
    mark = await mark_checkout(room.runtime, tree)
    commit(tree, "committed", "1\n2\n")
    (tree / "app/a.txt").write_text("two\n")
    (tree / "né\tw").write_bytes(b"\0binary")
    (tree / "build.log").write_text("ignored\n")
    assert await count_changes(mark) == ChangeCount(3, 3, 1)

    mark = await mark_checkout(room.runtime, tree)
    git(tree, "add", "--all")
    git(tree, "commit", "-m", "only a commit")
    assert await count_changes(mark) == ChangeCount()
    (tree / "earlier").rename(tree / "renamed")
    (tree / "app/a.txt").unlink()
    assert await count_changes(mark) == ChangeCount(2, 0, 1)


async def test_a_follow_up_starts_no_git_before_the_prompt(tree, runtime, monkeypatch):
    await count_changes(await mark_checkout(runtime, tree))
    monkeypatch.delattr(Git, "run")
    assert await mark_checkout(runtime, tree)


async def test_what_a_person_does_between_turns_is_not_counted(repo, runtime, commit):
    await mark_checkout(runtime, repo / "app")
    (repo / "app/theirs").write_text("theirs\n")
    await anyio.sleep(0.02)  # The file system's clock is coarse.
    mark = await mark_checkout(runtime, repo / "app")
    (repo / "app/ours").write_text("ours\n")
    (repo / "outside").write_text("not in the workspace\n")
    assert await count_changes(mark) == ChangeCount(1, 1, 0)

    commit(repo, "app/a.txt", "1\n2\n3\n")
    mark = await mark_checkout(runtime, repo / "app")
    (repo / "app/a.txt").write_text("1\n2\n")
    assert await count_changes(mark) == ChangeCount(1, 0, 1)


async def test_counting_leaves_the_index_and_objects_alone_and_runs_no_filter(repo, runtime, git, tmp_path):
    git(repo, "config", "filter.own.clean", f"touch {tmp_path}/ran; cat")
    before = (repo / ".git/index").read_bytes(), git(repo, "count-objects")
    mark = await mark_checkout(runtime, repo)
    (repo / ".gitattributes").write_text("* filter=own\n")
    assert await count_changes(mark) == ChangeCount(1, 1, 0)
    assert ((repo / ".git/index").read_bytes(), git(repo, "count-objects")) == before
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("init", [False, True])
async def test_a_folder_outside_git_has_no_mark_and_an_empty_repository_has(tmp_path, git, runtime, init):
    (tmp_path / "new").mkdir()
    if init:
        git(tmp_path / "new", "init")
    mark = await mark_checkout(runtime, tmp_path / "new")
    (tmp_path / "new/a").write_text("a\n")
    assert (mark and await count_changes(mark)) == (ChangeCount(1, 1, 0) if init else None)


async def test_a_slow_checkout_holds_up_only_one_prompt(repo, runtime, monkeypatch):
    monkeypatch.setattr(turn_changes, "_LONGEST_WAIT", 0)
    assert await mark_checkout(runtime, repo) is None
    monkeypatch.delattr(Git, "run")
    assert await mark_checkout(runtime, repo) is None
