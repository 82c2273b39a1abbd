import time
from datetime import UTC, datetime, timedelta

from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.key_values import KeyValueStore


async def test_days_of_downtime_leave_no_backlog_but_a_run_that_was_only_just_missed_takes_place(slack, new_bridge):
    def daily(prompt, ago):
        cron = f"{datetime.now(UTC) - timedelta(seconds=ago):%S %M %H} * * *"
        return {"cron": cron, "room": "dev", "agent": "coder", "prompt": prompt, "owner": slack.user("bob")}

    bridge = await new_bridge(slack, schedules=[daily("long missed", 120), daily("just missed", 1)]).start()
    await slack.settle()
    await bridge.stop()
    with open_database(bridge.settings.get("database") or bridge.folder / "state/state.db") as database:
        facts = KeyValueStore(database)
        last_runs = facts.take("slack", "schedule ")
        for key in last_runs:
            facts.set("slack", f"schedule {key}", repr(time.time() - 3 * 86_400))
    assert (len(last_runs), slack.texts(None)) == (2, [])
    await bridge.start()
    await slack.reply((await slack.reply(None, "just missed")).id, "echo: just missed")
    await slack.settle()
    assert [text.rpartition("> ")[2] for text in slack.texts(None)] == ["just missed"]
