"""Routines and triggers through failures, downtime and restores. Each story starts the program several times."""

from datetime import UTC, datetime

from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.key_values import KeyValueStore
from tests.scenarios.test_routines import DAY, confirm, go_to_next_nine
from tests.scenarios.test_triggers import prompts, trigger
from tests.store.story import back_up, restore
from tests.support.clock import WallClock
from tests.support.waiting import until


async def test_a_routine_pauses_when_it_keeps_failing_or_its_owner_loses_access(slack, new_bridge):
    bridge = new_bridge(slack, budgets=[{"person": slack.user("ana"), "turns": 1, "per": "month"}])
    clock = WallClock(bridge)
    now = datetime.now(UTC)
    clock.step(datetime(now.year + 1, 1, 2, 12, tzinfo=UTC).timestamp() - now.timestamp())
    await bridge.start()
    await confirm(slack, "!schedule every day at 9 report")
    await slack.ask("!unschedule 1", "or an admin", by="bob")
    for day in range(1, 5):  # The first run uses up the owner's budget.
        assert "paused" not in "".join(slack.texts(None))
        go_to_next_nine(bridge, clock)
        await until(lambda day=day: len(bridge.logged("turn ended")) == day, lambda: bridge.log)
    assert (await slack.reply(None, "last 3 runs failed")).notified == [slack.user("ana")]
    await slack.ask("!schedules", "paused")

    await slack.ask("!schedule resume 1", "Routine 1 goes on")
    bridge.settings["slack"]["users"].remove(slack.user("ana"))
    bridge.write()
    await slack.ask("!reload", "eloaded", by="boss")
    go_to_next_nine(bridge, clock)
    await slack.reply(None, "no longer reaches `@coder`")
    await slack.ask("!unschedule 1", "Routine 1 is removed", by="boss")
    assert len(bridge.events("prompt")) == 1
    actions = [record["action"] for record in bridge.command("audit", "--all")]
    assert [actions.count(f"routine {done}") for done in ("added", "paused", "resumed", "removed")] == [1, 2, 1, 1]


async def test_a_reminder_missed_in_downtime_runs_late_unless_a_restore_hides_whether_it_ran(slack, new_bridge):
    bridge = new_bridge(slack, routines={"timeZone": "Asia/Tokyo"})
    clock = WallClock(bridge)
    await bridge.start()
    missed, card = await confirm(slack, "!schedule in 2 hours missed")
    restored, _ = await confirm(slack, "!schedule in 3 hours restored")
    assert "(Asia/Tokyo)" in card
    await confirm(slack, "!schedule in 4 hours gone", by="bob")
    await bridge.stop()
    await slack.leave("bob")
    with open_database(bridge.settings.get("database") or bridge.folder / "state/state.db") as database:
        assert KeyValueStore(database).take("slack", "schedule routine 2")  # As a restore does.
    clock.step(DAY)
    await bridge.start()
    await slack.reply(missed, "again:\nmissed")
    await slack.reply(None, "Reminder 2 is paused: the state was restored")
    await slack.reply(None, "Reminder 3 is paused: Bob no longer reaches")
    assert len(bridge.events("prompt")) == 1
    await slack.ask("!schedule resume 2", "again:\nrestored", restored)


async def test_an_alert_since_the_backup_does_not_run_again_after_a_restore(slack, new_bridge):
    bridge = await new_bridge(slack, triggers=[trigger(slack, **{"from": slack.user("robot")})]).start()
    await slack.settle()
    backup = await back_up(bridge)
    alert = await slack.say_as_bot("FIRING")
    await slack.reply(alert, "echo: Find the cause.")
    await bridge.stop()
    restore(bridge, backup)
    await bridge.start()
    await slack.reply(alert, "may have had one already")
    assert len(prompts(bridge)) == 2
