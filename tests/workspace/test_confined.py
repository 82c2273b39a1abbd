"""Two rooms behind real walls."""

# ruff: noqa: F401, F811
import pytest

from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.worktrees import changes
from tests.confinement.conftest import backend, bubblewrap


async def shell(room, folder, script):
    output = await run(room.runtime, ["sh", "-ec", script], folder, room.runtime.variables, CommandLimits(10**6, 30))
    return output.status, output.data.decode(errors="replace")


async def test_a_room_commits_on_its_own_and_reaches_nothing_of_another(repo, git, room_of):
    one, two = room_of("one"), room_of("two")
    for folder in (await one.workspace(), await one.worktree("ab12")):
        assert (await shell(one, folder, "echo PRIVATE $$ > work; git add work; git commit -m work"))[0] == 0
    assert "+PRIVATE" in (await changes(one.runtime, folder, 9999)).patch

    everything = "git log --all -p; git cat-file --batch-all-objects --batch"
    assert "PRIVATE" in (await shell(one, folder, everything))[1]
    other = await two.worktree("cd34")
    status, seen = await shell(two, other, everything)
    assert status == 0 and "+one" in seen and "PRIVATE" not in seen
    for script in (f"cat '{folder}/work'", f"git -C '{one.checkout}' log", f"git -C '{repo}' branch planted"):
        assert (await shell(two, other, script))[0] != 0
    assert git(repo, "branch", "--format=%(refname)") == "refs/heads/main"


async def test_a_diff_does_not_follow_a_pointer_to_another_room(git, commit, room_of):
    one, two = room_of("one"), room_of("two")
    commit(await one.worktree("ab12"), "PRIVATE")
    folder = await two.worktree("cd34")
    (folder / ".git").write_text(f"gitdir: {one.checkout}/.git/worktrees/ab12\n")
    with pytest.raises(WorkspaceError):
        await changes(two.runtime, folder, 9999)


@pytest.mark.parametrize("workspace", ["", "app", "linked", "linked/app"])
async def test_the_write_paths_are_enough_to_commit_in_the_workspace_itself(repo, git, backend, room_of, workspace):
    git(repo, "worktree", "add", "linked")
    room = room_of("open", repo / workspace)
    info = room.info
    policy = Policy(read=info.in_place_read_paths, write=info.write_paths, protected=info.protected_paths)
    room.runtime = ConfinedRuntime(room.trusted, backend, policy, {})
    assert (await shell(room, repo / workspace, "echo new > new; git add new; git commit -am new"))[0] == 0
    assert git(repo / workspace, "show", "--format=", "--shortstat") == "1 file changed, 1 insertion(+)"
