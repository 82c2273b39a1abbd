"""`!pr`, through the real program."""

import signal

from tests.pull_requests.conftest import SECRET
from tests.support.bridge import script
from tests.support.forges.site import git
from tests.support.forges.story import count_is


async def test_it_opens_a_pull_request_from_the_work_and_updates_it_around_peoples_edits(project):
    team, site = project.team, project.site
    thread = await team.ask("@coder hello", "echo: hello")
    await team.ask("!pr", "no change", thread)
    await team.say("our customer in Lyon is about to leave", thread, by="bob")
    await project.work("sed -i s/1/2/ app.py", thread)
    await team.ask("!pr", "Opened pull request", thread)
    pull = site.stored[-1]
    assert (pull.title, pull.base, pull.draft) == ("Change app.py", "main", False)
    assert "> Done." in pull.body and "No check was run." in pull.body and "Lyon" not in pull.body
    assert await git(site.bare, "log", "-1", "--format=%an", pull.branch) == "coder for Ana"

    await site.edit(pull.number, f"Closes #7.\n{pull.body}")
    await project.work("touch more.py", thread)
    await team.ask("!pr Raise the limit", "🔀 Pushed", thread)
    assert site.stored[-1] is pull and pull.title == "Raise the limit"
    assert pull.body.startswith("Closes #7.") and "more.py" in pull.body


async def test_an_agent_can_only_propose_and_the_approval_is_for_what_the_card_showed(project):
    team, site, before = project.team, project.site, len(project.site.stored)
    thread = await project.work(says="Done.\n!pr Raise the limit")
    assert "app.py" in (await team.reply(thread, "`!approve`")).text
    await team.ask("!approve", "Only Ana or an admin", thread, by="bob")
    await project.work("echo LIMIT = 9 | tee app.py", thread)
    assert len(site.stored) == before
    await team.ask("!approve", "Opened pull request", thread)
    assert (site.stored[-1].title, await project.file(site.stored[-1])) == ("Raise the limit", "LIMIT = 2")


async def test_four_eyes_hold_although_another_agent_and_another_person_worked_last(project):
    team, site, before = project.team, project.site, len(project.site.stored)
    thread = await project.work(agent="guarded")
    await project.work("touch more.py", thread, agent="coder")
    await team.ask("@coder !pr", "`!approve`", thread)
    await team.ask("!approve", "Someone other than the requester", thread)
    await team.ask("!deny", "Denied by Bob", thread, by="bob")
    assert len(site.stored) == before

    thread = await project.work(agent="guarded")
    await team.ask("!pr", "Opened pull request", thread, by="bob")
    head = site.pull(before + 1).head
    entries = [entry for entry in project.bridge.command("audit") if head in entry["detail"]]
    assert {(entry["action"], entry["person"]) for entry in entries} == {("approved", team.user("bob")), ("pushed", "")}


async def test_a_failed_check_makes_a_draft_until_it_passes(project):
    thread, pull = await project.opened(command="echo TODO | tee -a app.py", agent="checked")
    assert pull.draft and "❌ `sh check.sh` failed." in pull.body and "It is a draft" in project.said(thread)
    await project.work(thread=thread, agent="checked")
    await project.team.ask("!pr", "🔀 Pushed", thread)
    assert not pull.draft and "✅ `sh check.sh` passed." in pull.body


async def test_a_known_secret_stops_it(project):
    branches = await git(project.site.bare, "branch")
    thread = await project.work(f"printf %s%s {SECRET[:9]} {SECRET[9:]} > key.txt")
    await project.team.ask("!pr", "a known secret is in `key.txt`", thread)
    assert await git(project.site.bare, "branch") == branches


async def test_without_a_forge_it_pushes_and_names_the_branch(project):
    thread = await project.work(agent="plain")
    await project.team.ask("!pr Raise the limit", "No forge is configured", thread)
    remote = project.bridge.folder / "plain.git"
    branch = await git(remote, "branch", "--list", "sidekicks/raise-the-limit-*")
    assert f"`{branch}`" in project.said(thread) and await git(remote, "show", f"{branch}:app.py") == "LIMIT = 2"


async def test_each_failure_has_its_line_and_a_repeat_completes_the_work(project):
    team, site = project.team, project.site
    thread, token = await project.work(), site.token
    site.token = "another"
    await team.ask("!pr", "did not accept the bridge’s login", thread)
    site.token, site.may_push = token, False
    await team.ask("!pr", "lacks the right", thread)
    site.may_push, site.loses_answers = True, True
    await team.ask("!pr", "is pushed, and `!pr` tries the rest again", thread)
    site.loses_answers, opened = False, len(site.stored)
    await team.ask("!pr", "Opened pull request", thread)
    assert len(site.stored) == opened and await project.file(site.stored[-1]) == "LIMIT = 2"


async def test_it_waits_for_a_running_turn_and_does_not_outlive_a_stop_or_a_crash(project):
    team, bridge, before = project.team, project.bridge, len(project.site.stored)

    async def waiting(gate):
        thread = await team.say(f"@coder {script(['gate', gate], ['shell', 'touch late.py'])}")
        await bridge.event("gate", name=gate)
        return await team.ask("!pr", "goes on when the agent has finished", thread)

    await team.ask("!stop", "did not finish its turn", await waiting("stopped"))
    thread = await waiting("crashed")
    await bridge.restart(signal.SIGKILL)
    await count_is(team, thread, "The bridge stopped during `!pr`", 1)
    assert len(project.site.stored) == before
    thread = await waiting("opened")
    bridge.open_gate("opened")
    await team.reply(thread, "Change late.py")


async def test_a_turn_of_ones_own_gives_no_right_to_push_anothers_work(project):
    team, before = project.team, len(project.site.stored)
    for command, agent in (("true", "careful"), ("touch more.py", "coder")):
        thread = await project.work()
        await project.work(command, thread, agent=agent, by="bob")
        await team.ask(f"@{agent} !pr", "`!approve`", thread, by="bob")
        await team.ask("!approve", "Only Ana or an admin", thread, by="bob")
        await team.ask("!deny", "Denied by Ana", thread)
    assert len(project.site.stored) == before


async def test_what_was_said_elsewhere_in_the_room_stays_there(project):
    await project.team.ask("@coder our buyer in Nantes has stopped paying", "echo: our buyer", by="bob")
    commits = [
        f"git -c user.name=a -c user.email=a@example.org commit --allow-empty -m '{subject}'"
        for subject in ("Since our buyer in Nantes has gone", "Tidy up")
    ]
    says = "The buyer in Nantes has stopped.\nThe limit is higher."
    _, pull = await project.opened(command="; ".join([*commits, "touch more.py"]), says=says)
    assert pull.title == "Tidy up" and "The limit is higher." in pull.body and "Nantes" not in pull.body
