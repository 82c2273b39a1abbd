from sidekicks_bridge.workspace.diff import CheckoutDiff
from sidekicks_bridge.workspace.exchange import FileExchange
from sidekicks_bridge.workspace.worktrees import changes


def files(found):
    return [line.split("|")[0].strip() for line in found.stat.splitlines()[:-1]]


async def test_a_worktree_shows_all_since_it_left_the_default_branch(repo, tree, commit, runtime):
    commit(tree, "committed")
    commit(repo, "later-on-main")
    (tree / "app/a.txt").unlink()
    (tree / "néw").write_text("fresh\n")
    FileExchange(runtime, tree / "app", "ab12").put("attached", b"log")
    found = await changes(runtime, tree / "app", 9999)
    assert files(found) == ["app/a.txt", "committed", "néw"]
    assert "+fresh\n" in found.patch and not found.cut


async def test_a_checkout_shows_what_is_uncommitted_in_the_workspace(repo, tree, git, runtime, env):
    assert await changes(runtime, repo, 9999) == CheckoutDiff("", "", False)
    for name in ("app/a.txt", "app/staged", "app/new", "secrets.env"):
        (repo / name).write_text("two\n")
    git(repo, "add", "app/staged")
    assert files(await changes(runtime, repo / "app", 9999)) == ["app/a.txt", "app/new", "app/staged"]


async def test_reading_changes_nothing(repo, runtime):
    def snapshot():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    (repo / "new").write_text("new\n")
    (repo / "app/a.txt").touch()
    before = snapshot()
    assert files(await changes(runtime, repo, 9999)) == ["new"]
    assert snapshot() == before


async def test_a_long_patch_is_cut_between_lines(repo, runtime):
    (repo / "long").write_text("a line\n" * 200_000)
    found = await changes(runtime, repo, 1000)
    assert found.cut and len(found.patch) <= 1000 and found.patch.endswith("+a line\n")
    assert "200000 insertions" in found.stat


async def test_a_conflict_and_an_inner_repository_do_not_hide_the_changes(repo, tree, git, commit, runtime):
    commit(repo, "app/a.txt", "theirs\n")
    commit(tree, "app/a.txt", "ours\n")
    git(tree, "merge", "main", check=False)
    git(tree, "init", "inner")
    (tree / "new").write_text("fresh\n")
    patch = (await changes(runtime, tree, 9999)).patch
    assert "+<<<<<<<" in patch and "+fresh" in patch


async def test_before_the_first_commit_everything_is_new(tmp_path, git, runtime):
    git(tmp_path, "init", "empty")
    (tmp_path / "empty/a").write_bytes(b"caf\xe9\n")
    assert files(await changes(runtime, tmp_path / "empty", 9999)) == ["a"]


async def test_outside_git_there_is_nothing_to_show(tmp_path, runtime):
    assert await changes(runtime, tmp_path, 9999) is None
