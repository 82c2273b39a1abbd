from functools import partial

import pytest

from sidekicks_bridge.config.forge_remotes import git_login
from sidekicks_bridge.config.forges import ForgeSettings
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.workspace.errors import BranchRewritten
from sidekicks_bridge.workspace.git import GitIdentity
from sidekicks_bridge.workspace.operator_repository import OperatorRepository
from sidekicks_bridge.workspace.origin import Origin, RemoteAccess
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.publishing import Publisher
from sidekicks_bridge.workspace.remote import origin_url
from sidekicks_bridge.workspace.room_repository import RoomRepository
from sidekicks_bridge.workspace.thread_checkout import ThreadCheckout
from sidekicks_bridge.workspace.turn_changes import ChangeCount
from tests.support.forges.github import FakeGitHub

BRANCH = "sidekicks/fix-it"
SECRET = "sk-live-4f9a1c77e2b8"


class Work:
    """One checkout of a room, and its remote."""

    def __init__(self, room, top, env, forges=()):
        operator = OperatorRepository(room.trusted, room.info)
        self.top, self.state = top, room.folder.path.parents[1]
        own = None if top == room.info.top else RoomRepository(room.runtime, room.trusted, room.checkout, room.info)
        self.checkout = ThreadCheckout(room.runtime, top, operator, own)
        self.origin = Origin(operator, RemoteAccess(self.state, env, partial(git_login, forges)), room.info.path)

    async def call(self, method, *args):
        async with self.checkout.git.in_one_shell() as git:
            return await method(Publisher(self.checkout, git, self.origin, await self.origin.read()), *args)

    async def fetch(self):
        await self.origin.fetch(await self.origin.read())

    async def prepare(self):
        author = GitIdentity("Ana Lopez", "ana@example.org")
        return await self.call(Publisher.prepare, "Fix it\n\nBecause.", author, Masker([SECRET]))

    async def push(self, pushed=None, branch=BRANCH):
        return await self.call(Publisher.push, (await self.prepare()).head, branch, pushed)

    async def take_in(self, pushed):
        return await self.call(Publisher.take_in, BRANCH, pushed)


@pytest.fixture
def bare(repo, git, tmp_path):
    git(tmp_path, "init", "--bare", "-b", "main", "remote.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "remote.git"))
    git(repo, "push", "origin", "main")
    return tmp_path / "remote.git"


@pytest.fixture
def someone_pushes(bare, git, commit, tmp_path):
    def push(branch, name, text="theirs\n"):
        if not (clone := tmp_path / "theirs").exists():
            git(tmp_path, "clone", str(bare), "theirs")
        git(clone, "fetch", "origin", branch)
        git(clone, "checkout", "--detach", "FETCH_HEAD")
        commit(clone, name, text)
        git(clone, "push", "origin", f"HEAD:{branch}")
        return git(clone, "rev-parse", "HEAD")

    return push


@pytest.fixture
async def work(bare, room, env):
    return Work(room, await room.worktree("ab12"), env)


async def refusal(call):
    with pytest.raises(UserFacingError) as raised:
        await call
    return raised.value


async def test_what_is_left_is_committed_and_only_the_branch_is_pushed(work, bare, git, commit, tmp_path):
    assert await work.prepare() is None
    commit(work.top, ".gitignore", "*.log\n")
    (work.top / "app/a.txt").write_text("two\n")
    (work.top / "build.log").write_text("ignored\n")
    git(work.top, "tag", "-a", "v1", "-m", "v1")
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    (hooks := work.checkout.room.top / ".git/hooks").mkdir()
    for hook in ("pre-commit", "pre-push", "reference-transaction"):
        (hooks / hook).symlink_to(trap)
    for setting in ("commit.gpgSign true", f"gpg.program {trap}", "remote.origin.url /nowhere"):
        git(work.top, "config", *setting.split())

    change = await work.prepare()
    assert [(each.subject, each.body) for each in change.commits] == [(".gitignore", ""), ("Fix it", "Because.")]
    assert change.count == ChangeCount(2, 2, 1) and "app/a.txt" in change.stat
    assert await work.push() == await work.push(change.head) == change.head
    assert git(bare, "for-each-ref", "--format=%(refname:short)").split() == ["main", BRANCH]
    assert git(bare, "log", "-1", "--format=%H %T %an", BRANCH) == f"{change.head} {change.tree} Ana Lopez"
    assert not (tmp_path / "ran").exists() and not list(work.state.glob(".*"))
    for branch in ("main", "a:b", "--mirror", "a..b"):
        assert (await refusal(work.push(branch=branch))).phrase is GitPhrase.BAD_BRANCH


async def test_a_secret_stops_it_even_in_a_binary_file_that_a_later_commit_removes(work, git, commit):
    commit(work.top, "cache.bin", f"\0{SECRET}\0")
    (work.top / "cache.bin").unlink()
    error = await refusal(work.prepare())
    assert error.phrase is GitPhrase.SECRET and "cache.bin" in str(error) and SECRET not in str(error)
    git(work.top, "reset", "--hard", "main")
    git(work.top, "commit", "--allow-empty", "-m", f"Log in\n\n- with {SECRET}")
    assert (await refusal(work.prepare())).phrase is GitPhrase.SECRET


async def test_files_that_would_arrive_wrong_and_unfinished_merges_are_refused(work, git, commit):
    git(work.top, "config", "filter.crypt.clean", "rev")
    (work.top / ".gitattributes").write_text("*.key filter=crypt\n")
    (work.top / "a.key").write_text("in the clear\n")
    assert (await refusal(work.prepare())).phrase is GitPhrase.FILTERED
    (work.top / "a.key").unlink()
    (work.top / "video").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1\n")
    assert (await refusal(work.prepare())).phrase is GitPhrase.LFS
    git(work.top, "revert", "--no-commit", "HEAD")
    assert (await refusal(work.prepare())).phrase is GitPhrase.UNFINISHED


async def test_anothers_commits_are_merged_and_never_overwritten(work, bare, git, commit, someone_pushes, tmp_path):
    commit(work.top, "ours")
    pushed = await work.push()
    theirs = someone_pushes(BRANCH, "first")
    (work.top / "ours").write_text("edited\n")
    assert await work.take_in(pushed) == theirs and (work.top / "first").exists()

    later = someone_pushes(BRANCH, "second")
    assert (await refusal(work.push())).phrase is GitPhrase.BRANCH_TAKEN
    pushed = await work.push(theirs)
    assert git(bare, "rev-parse", BRANCH, f"{BRANCH}^2").split() == [pushed, later]

    git(work.top, "config", "merge.own.driver", f"touch {tmp_path}/ran")
    commit(work.top, ".gitattributes", "* merge=own\n")
    commit(work.top, "app/a.txt", "ours\n")
    theirs = someone_pushes(BRANCH, "app/a.txt")
    conflict = await refusal(work.push(pushed))
    assert (conflict.commit, conflict.paths) == (theirs, ["app/a.txt"])
    assert git(bare, "rev-parse", BRANCH) == theirs and not git(work.top, "status", "--porcelain")
    assert not (tmp_path / "ran").exists()
    git(work.top, "merge", "--strategy=ours", theirs)
    assert await work.push(pushed) == git(bare, "rev-parse", BRANCH) != theirs


async def test_a_rewritten_or_deleted_branch_is_not_pushed_to_unawares(work, bare, git, commit, someone_pushes):
    commit(work.top, "ours")
    first = await work.push()
    commit(work.top, "unwanted")
    pushed = await work.push(first)
    git(bare, "update-ref", "-d", f"refs/heads/{BRANCH}")
    with pytest.raises(BranchRewritten):
        await work.push(pushed)
    git(bare, "update-ref", f"refs/heads/{BRANCH}", first)
    theirs = someone_pushes(BRANCH, "theirs")
    for call in (work.push, work.take_in, work.push):
        with pytest.raises(BranchRewritten):
            await call(pushed)
    assert git(bare, "rev-parse", BRANCH) == theirs
    await work.push("")
    assert git(bare, "show", f"{BRANCH}:theirs") == "theirs"


async def test_an_amended_commit_is_pushed_without_force(work, bare, git, commit, someone_pushes):
    git(bare, "config", "receive.denyNonFastForwards", "true")
    commit(work.top, "ours", "draft\n")
    pushed = await work.push()
    someone_pushes(BRANCH, "theirs")
    (work.top / "ours").write_text("final\n")
    git(work.top, "commit", "--amend", "-am", "Final")
    await work.push(pushed)
    assert git(bare, "show", f"{BRANCH}:ours", f"{BRANCH}:theirs").split() == ["final", "theirs"]


@pytest.mark.parametrize("isolated", [True, False])
async def test_a_checkout_is_cleared_after_a_squash_unless_it_has_later_work(bare, room, env, git, commit, isolated):
    work = Work(room, await (room.worktree("ab12") if isolated else room.workspace()), env)
    (work.top / "ours").write_text("ours\n")
    pushed = await work.push()
    squashed = git(bare, "commit-tree", f"{pushed}^{{tree}}", "-p", "main", "-m", "Squashed")
    git(bare, "update-ref", "refs/heads/main", squashed)
    await work.fetch()
    (work.top / "later").write_text("later\n")
    assert not await work.checkout.clear(pushed)
    commit(work.top, "later")
    assert not await work.checkout.clear(pushed)
    git(work.top, "reset", "--hard", pushed)
    assert await work.checkout.clear(pushed)
    assert work.top.exists() != isolated
    assert git(room.checkout, "for-each-ref", "--format=%(objectname)", "refs/heads") == squashed


async def test_in_the_operators_own_folder_only_what_is_committed_is_pushed(bare, repo, room, env, git, commit):
    work = Work(room, repo, env)
    (repo / "stray").write_text("anyone's\n")
    assert (await refusal(work.prepare())).phrase is GitPhrase.NOT_COMMITTED
    commit(repo, "ours")
    pushed = await work.push()
    assert git(bare, "ls-tree", "--name-only", BRANCH).split() == ["app", "ours"]
    assert await work.checkout.clear(pushed) and git(repo, "rev-parse", "HEAD") == pushed


async def test_a_fetch_moves_only_origins_branch(bare, repo, room, env, git, commit, someone_pushes):
    work = Work(room, repo, env)
    local, theirs = git(repo, "rev-parse", "main"), someone_pushes("main", "theirs")
    await work.fetch()
    assert git(repo, "rev-parse", "main", "origin/main").split() == [local, theirs]
    assert (await room.worktree("ab12") / "theirs").exists()
    assert not await work.origin.has_diverged(await work.origin.read())
    commit(repo, "unpushed")
    assert await work.origin.has_diverged(await work.origin.read())


async def test_the_operators_unpushed_commits_are_told_apart(bare, repo, room, env, commit):
    commit(repo, "unpushed")
    work = Work(room, await room.worktree("ab12"), env)
    assert await work.prepare() is None
    commit(work.top, "ours")
    change = await work.prepare()
    assert ([each.subject for each in change.commits], change.inherited) == (["ours"], 1)


async def test_a_remote_that_an_agent_may_have_changed_is_refused(bare, repo, room, env, git, runtime):
    work = Work(room, repo, env)
    await work.origin.record_urls()
    git(repo, "remote", "set-url", "origin", "http://ana:hunter2@127.0.0.1:1/other.git")
    error = await refusal(work.origin.read())
    assert error.phrase is GitPhrase.REMOTE_CHANGED and "hunter2" not in str(error)
    (record,) = (work.state / "remotes").glob("*.url")
    assert str(record) in str(error)
    record.unlink()
    assert (await work.origin.read()).url == await origin_url(runtime, repo) == "http://127.0.0.1:1/other.git"


async def test_the_token_pushes_and_each_refusal_is_named(repo, room, env, git, commit, tmp_path, cleanup):
    forge = await FakeGitHub(tmp_path / "forge").open()
    cleanup.push_async_callback(forge.close)
    await forge.adopt(repo)
    top = await room.worktree("ab12")
    commit(top, "ours")

    def push(**settings):
        return Work(room, top, env, [ForgeSettings.model_validate(forge.settings(**settings))]).push()

    assert (await refusal(Work(room, top, env).push())).phrase is GitPhrase.BAD_CREDENTIALS
    helper = f"!echo username=ana; echo password={forge.token}; :"
    git(tmp_path, "config", "--global", "credential.helper", helper)
    assert (await refusal(push(token="not-the-token"))).phrase is GitPhrase.BAD_CREDENTIALS
    assert await Work(room, top, env).push(branch="by-the-operator") == forge.head_of("by-the-operator")
    forge.may_push = False
    assert (await refusal(push())).phrase is GitPhrase.NO_RIGHT
    forge.may_push, forge.is_down = True, True
    assert (await refusal(push())).phrase is GitPhrase.UNREACHABLE
    forge.is_down = False
    hook = forge.bare / "hooks/pre-receive"
    for words, phrase in (("Protected branch update failed", GitPhrase.PROTECTED), ("Too big", GitPhrase.REFUSED)):
        hook.write_text(f"#!/bin/sh\necho {words}; exit 1\n")
        hook.chmod(0o755)
        error = await refusal(push())
        assert error.phrase is phrase and words in str(error)
    hook.unlink()
    assert await push() == forge.head_of(BRANCH)


async def test_a_shallow_clone_with_another_default_branch_fetches_and_pushes(
    bare, room_of, env, git, commit, someone_pushes, tmp_path
):
    git(bare, "branch", "--move", "main", "release/1.x")
    someone_pushes("release/1.x", "second")
    git(tmp_path, "clone", "--depth=1", bare.as_uri(), "shallow")
    room, theirs = room_of("dm", tmp_path / "shallow"), someone_pushes("release/1.x", "third")
    await Work(room, room.info.top, env).fetch()
    work = Work(room, await room.worktree("ab12"), env)
    commit(work.top, "ours")
    someone_pushes("release/1.x", "fourth")
    assert (await work.prepare()).count == ChangeCount(1, 1, 0)
    assert git(bare, "rev-parse", f"{await work.push()}^") == theirs
