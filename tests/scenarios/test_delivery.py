"""One message that cannot be delivered holds up nothing else, and is not lost."""

import json
import signal

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.relay.draft_store import DraftStore
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store
from tests.status.visitor import ANY_PORT, scrape
from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.waiting import until, until_async

WRITE_FILE = ["shell", 'echo figures > "$OUTBOX/report.txt"; echo Saved']


async def test_an_upload_that_keeps_failing_is_set_aside_and_the_thread_goes_on(team, new_bridge, cleanup):
    faults = await faults_for(team, cleanup)
    bridge = await new_bridge(team).start()
    faults.fail("upload", "error", 1000)
    thread = await team.ask(f"@coder {script(WRITE_FILE)}", "Saved")
    long_request = await team.say(f"@coder {script(['ask', 'x ' * 2500])}")
    await team.ask("@coder next", "echo: next", thread)
    assert "keeps failing on the file `report.txt`" in team.texts(thread)[1]
    await team.reply(long_request, "answer=x-no")
    await team.reply(long_request, "could not be attached")
    assert "attached above" not in "".join(team.texts(long_request))

    await bridge.stop()
    faults.clear()
    await bridge.start()
    assert await until_async(lambda: team.uploads(thread)) == [("report.txt", b"figures\n")]
    assert len(team.texts(thread)) == 3


async def test_a_lookup_that_keeps_failing_is_explained_and_the_thread_goes_on(slack, new_bridge):
    bridge = new_bridge(slack)
    bridge.settings["slack"]["users"] = ["members"]
    await bridge.start()
    thread = await slack.ask("@coder hello", "echo: hello")
    slack.fake.fail("users.info", 500, 1000)
    await slack.say("@coder me too", thread, by="bob")
    await slack.ask("@coder and then", "echo: and then", thread)
    assert "Please send it again" in slack.texts(thread)[1]


async def test_a_reply_waits_for_the_right_to_post_and_no_turn_runs_unseen(team, new_bridge):
    bridge = await new_bridge(team, status=ANY_PORT).start()
    thread = await team.ask(f"@coder {script(['say', 'Begun'], ['gate', 'go'], ['say', ' and ended'])}", "Begun")
    await team.forbid_posting()
    bridge.open_gate("go")
    await until(lambda: bridge.logged("the bot may not post") and bridge.logged("turn ended"), lambda: bridge.log)
    unseen = await team.say("@coder unseen")
    await until(lambda: bridge.command("status")["counts"]["waiting"] == 1)
    assert [turn["state"] for turn in bridge.command("status")["recent"]] == ["undelivered"]
    assert (await scrape(bridge))("undelivered") >= 1

    await bridge.restart(signal.SIGKILL)
    await until(lambda: bridge.command("status")["counts"]["waiting"] == 1)
    assert len(bridge.events("prompt")) == 1
    await team.allow_posting()
    await team.reply(unseen, "echo: unseen")
    await team.reply(thread, "Begun and ended")
    assert team.texts(thread) == ["Begun and ended"]


async def test_an_undeliverable_reply_is_given_up_after_retention(slack, new_bridge):
    bridge = await new_bridge(slack, retention="1s").start()
    thread = await slack.ask(f"@coder {script(['say', 'Begun'], ['gate', 'go'], ['say', ', too late'])}", "Begun")
    await slack.forbid_posting()
    bridge.open_gate("go")
    await until(lambda: bridge.logged("a message was not delivered within retention"), lambda: bridge.log)
    await slack.allow_posting()
    await slack.settle()
    assert slack.texts(thread) == ["Begun"]


@pytest.mark.parametrize("ending", [["gate", "never"], ["end", "end_turn"]])
async def test_stop_ends_the_posting_of_a_long_reply_and_the_rest_is_one_file(ending, slack, new_bridge):
    bridge = new_bridge(slack)
    bridge.settings["slack"]["postsPerSecond"] = 1
    await bridge.start()
    thread = await slack.ask(f"@coder {script(['count', 'w', 40_000, 100_000, 0], ending)}", "w.0 ")
    await bridge.event("gate" if ending[0] == "gate" else "done")
    await slack.ask("!stop", "The rest of this reply is attached", thread)
    ((name, rest),) = await until_async(lambda: slack.uploads(thread))
    words = [word for word in " ".join([*slack.texts(thread), rest.decode()]).split() if word.startswith("w.")]
    assert (name, words) == ("reply.md", [f"w.{number}" for number in range(40_000)])
    assert len(rest) > 200_000


async def test_no_stored_item_stops_a_start(slack, new_bridge):
    root = await slack.say("a thread")
    bridge = new_bridge(slack)
    (bridge.folder / "state").mkdir()
    thread = Thread("slack", slack.room, root)
    with open_database(bridge.settings.get("database") or bridge.folder / "state/state.db") as database:
        store = Store(database)
        with store.transaction():
            store.posts.save("slack", "damaged", 0, json.dumps({"draft": 7}))
            fatal = PostDraft(thread, agent="coder", open=False, text="It killed the bridge.", fatal_starts=2)
            DraftStore("slack", store).save(fatal)
    await bridge.start()
    assert await until_async(lambda: slack.uploads(root)) == [("reply.md", b"It killed the bridge.")]
    await slack.settle()
