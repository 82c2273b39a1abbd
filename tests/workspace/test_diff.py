from sidekicks_bridge.workspace.exchange import Exchange
from sidekicks_bridge.workspace.worktrees import Changes, changes


def files(found):
    return [line.split("|")[0].strip() for line in found.stat.splitlines()[:-1]]


async def test_a_worktree_shows_all_since_it_left_the_default_branch(repo, tree, env, commit):
    commit(tree, "committed")
    commit(repo, "later-on-main")
    (tree / "app/a.txt").unlink()
    (tree / "néw").write_text("fresh\n")
    Exchange(tree / "app", "ab12").put("attached", b"log")
    found = await changes(tree / "app", env, 9999)
    assert files(found) == ["app/a.txt", "committed", "néw"]
    assert "+fresh\n" in found.patch and not found.cut


async def test_a_checkout_shows_what_is_uncommitted_in_the_workspace(repo, tree, env, git):
    assert await changes(repo, env, 9999) == Changes("", "", False)
    for name in ("app/a.txt", "app/staged", "app/new", "secrets.env"):
        (repo / name).write_text("two\n")
    git(repo, "add", "app/staged")
    assert files(await changes(repo / "app", env, 9999)) == ["app/a.txt", "app/new", "app/staged"]


async def test_reading_changes_nothing(repo, env):
    def snapshot():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    (repo / "new").write_text("new\n")
    (repo / "app/a.txt").touch()
    before = snapshot()
    assert files(await changes(repo, env, 9999)) == ["new"]
    assert snapshot() == before


async def test_a_long_patch_is_cut_between_lines(repo, env):
    (repo / "long").write_text("a line\n" * 200_000)
    found = await changes(repo, env, 1000)
    assert found.cut and len(found.patch) <= 1000 and found.patch.endswith("+a line\n")
    assert "200000 insertions" in found.stat


async def test_a_conflict_and_an_inner_repository_do_not_hide_the_changes(repo, tree, env, git, commit):
    commit(repo, "app/a.txt", "theirs\n")
    commit(tree, "app/a.txt", "ours\n")
    git(tree, "merge", "main", check=False)
    git(tree, "init", "inner")
    (tree / "new").write_text("fresh\n")
    patch = (await changes(tree, env, 9999)).patch
    assert "+<<<<<<<" in patch and "+fresh" in patch


async def test_before_the_first_commit_everything_is_new(tmp_path, env, git):
    git(tmp_path, "init", "empty")
    (tmp_path / "empty/a").write_bytes(b"caf\xe9\n")
    assert files(await changes(tmp_path / "empty", env, 9999)) == ["a"]


async def test_outside_git_there_is_nothing_to_show(tmp_path, env):
    assert await changes(tmp_path, env, 9999) is None
