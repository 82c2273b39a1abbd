"""What happens to an open pull request, through the real program."""

import json
import signal

from tests.support.forges.site import git
from tests.support.forges.story import count_is, steps_for
from tests.workspace.test_attach import attach


async def test_fixes_end_at_the_limit_and_one_that_fails_the_check_is_not_pushed(project):
    team, site = project.team, project.site
    thread, pull = await project.opened(agent="careful")
    await site.report(pull.number, "failed", steps_for("echo LIMIT = 3 | tee app.py"))
    await project.pushes(thread, 1)
    await site.report(pull.number, "failed", steps_for("echo LIMIT = 4 | tee app.py"))
    await team.reply(thread, "No agent is woken, since `maxFixAttempts` is 1")
    await site.review(pull.number, "wren", steps_for("echo TODO | tee -a app.py"))
    await team.reply(thread, "The fix is not pushed")
    assert await project.file(pull) == "LIMIT = 3"


async def test_a_fix_takes_no_other_work_along_without_an_approval(project):
    thread, pull = await project.opened()
    await project.work("touch unapproved.py", thread)
    await project.site.review(pull.number, "wren", steps_for("echo LIMIT = 3 | tee app.py"))
    assert "unapproved.py" in (await project.team.reply(thread, "`!approve`")).text
    await project.work("touch later.py", thread)
    await project.team.reply(thread, "later.py      |")
    assert await project.file(pull) == "LIMIT = 2"
    await project.team.ask("!approve", "🔀 Pushed", thread)
    assert await project.file(pull) == "LIMIT = 3"


async def test_someone_elses_commits_are_kept_and_a_conflict_is_named(project, tmp_path):
    team, site = project.team, project.site
    thread, pull = await project.opened()
    theirs = await site.commit(tmp_path / "clone", pull.branch, "theirs.py", "4\n", start=f"origin/{pull.branch}")
    await site.report(pull.number, "failed", steps_for("cp theirs.py app.py"))
    await project.pushes(thread, 1)
    assert await project.file(pull) == "4" and theirs in await git(site.bare, "rev-list", pull.branch)

    theirs = await site.commit(tmp_path / "clone", pull.branch, "app.py", "5\n", start=f"origin/{pull.branch}")
    await project.work("echo 6 | tee app.py", thread)
    await team.ask("!pr", "conflict with this thread’s in `app.py`", thread)
    assert site.head_of(pull.branch) == theirs
    pull.conflicts = True
    await team.reply(thread, "conflicts with `main`")
    await site.close_pull(pull.number)
    await team.reply(thread, "checkout is kept")
    assert "closed without a merge" in project.said(thread)


async def test_after_a_crash_in_a_fix_nothing_is_done_twice_and_a_retry_is_pushed(project):
    team, site, bridge = project.team, project.site, project.bridge
    thread, pull = await project.opened()
    await site.report(pull.number, "failed", f"STEPS {json.dumps([['gate', 'fix'], ['shell', 'touch fix.py']])}")
    await bridge.event("gate", name="fix")
    await team.reply(thread, "CI failed")
    await bridge.restart(signal.SIGKILL)
    await team.reply(thread, "Interrupted")
    await project.polls(pull)
    bridge.open_gate("fix")
    await team.ask("!retry", "🔀 Pushed", thread)
    assert project.said(thread).count("CI failed") == 1 and await project.file(pull, "fix.py") == ""


async def test_a_bad_token_is_told_once_and_a_merge_meanwhile_is_found_and_followed_by_a_new_one(project):
    team, site = project.team, project.site
    thread, pull = await project.opened(command="touch first.py")
    token, site.token = site.token, "another"
    await team.reply(thread, "does not accept the bridge’s token")
    await site.merge(pull.number)
    site.token = token
    await team.reply(thread, "cleaned up")
    assert project.said(thread).count("does not accept") == 1

    await project.work("cp first.py second.py", thread)
    await team.say("!pr", thread)
    await count_is(team, thread, "Opened pull request", 2)
    assert await git(site.bare, "diff", "--name-only", f"main...{site.stored[-1].branch}") == "second.py"


async def test_commits_that_were_taken_off_the_branch_come_back_only_by_a_card(project):
    team, site = project.team, project.site
    thread, pull = await project.opened()
    first = site.head_of(pull.branch)
    await project.work("touch unwanted.py", thread)
    await team.ask("!pr", "🔀 Pushed", thread)
    await git(site.bare, "update-ref", f"refs/heads/{pull.branch}", first)
    await site.report(pull.number, "failed", steps_for("echo LIMIT = 3 | tee app.py"))
    await team.reply(thread, "taken commits off the branch")
    assert site.head_of(pull.branch) == first
    await team.say("!approve", thread)
    await project.pushes(thread, 2)
    assert await project.file(pull) == "LIMIT = 3"


async def test_edits_in_a_terminal_are_not_pushed_as_part_of_a_fix(project, cleanup):
    team, bridge = project.team, project.bridge
    thread, pull = await project.opened()
    await project.site.report(pull.number, "failed", f"STEPS {json.dumps([['gate', 'edited']])}")
    await bridge.event("gate", name="edited")
    await bridge.restart(signal.SIGKILL)
    await team.reply(thread, "Interrupted")
    _, terminal = await attach(team, bridge, thread, cleanup)
    terminal.type("touch by_hand.py; exit\n")
    await terminal.exited()
    bridge.open_gate("edited")
    await team.say("!retry", thread)
    await team.reply(thread, "by_hand.py |")
    assert "🔀 Pushed" not in project.said(thread)
