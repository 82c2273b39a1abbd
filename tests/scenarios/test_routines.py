import signal
import time
from datetime import UTC, datetime

from tests.support.clock import HOUR, WallClock

DAY = 24 * HOUR


async def confirm(team, command, by="ana", room=None, is_direct=False):
    """Return the thread, and the card as it was before the answer."""
    sent = await team.say(command, by=by, room=room)
    thread = None if is_direct else sent
    card = (await team.reply(thread, "`!approve`", room)).text
    await team.say("!approve", thread, by, room)
    await team.reply(thread, " is set", room)
    return thread, card


def go_to_next_nine(bridge, clock):
    """Step to just after 9:00 UTC. The reload has the scheduler look at the clock at once."""
    clock.step((9 * HOUR - time.time() - clock.offset - 60) % DAY + 61)
    bridge.process.send_signal(signal.SIGHUP)


def at_noon(bridge):
    clock = WallClock(bridge)
    clock.step((12 * HOUR - time.time()) % DAY)
    return clock


async def test_a_reminder_is_confirmed_and_then_pings_its_owner_in_its_thread(chat):
    thread = await chat.ask("@coder !schedule in 1s water the *plants*.", "Set this reminder?")
    await chat.ask("!approve", "Only", thread, by="bob")
    await chat.ask("!approve", " is set", thread)
    assert (await chat.reply(thread, "Reminder for")).notified == [chat.user("ana")]
    await chat.reply(thread, "do not schedule it again:\nwater the")
    assert "plants" not in "".join(chat.texts(await chat.ask("!schedules", "")))


async def test_what_is_denied_or_past_a_limit_is_not_set(shared_slack):
    chat = shared_slack
    thread = await chat.ask("@coder !schedule */30 * * * * look around", "`*/30 * * * *`")
    await chat.ask("@coder !schedule every 30 minutes look around", "waits to be confirmed")
    await chat.ask("!deny", "Denied", thread)
    assert "look around" not in "".join(chat.texts(await chat.ask("!schedules", "")))
    for words, refusal in {
        "every 5 minutes look": "at least 15 min apart",
        "0,1 9 * * MON look": "at least 15 min apart",
        "soon look": "Write when, and then",
        "in 2h": "Say what",
        f"in 2h {'a' * 2001}": "longer than 2000",
    }.items():
        await chat.ask(f"@coder !schedule {words}", refusal)
    await chat.ask("@guarded !schedule in 2h look", "not open to you")


async def test_a_routine_stays_in_its_direct_message_or_private_room_and_outlasts_a_crash(team, new_bridge):
    private, direct = await team.private_room(), await team.direct_room()
    yearly = {"cron": "0 3 1 1 *", "agent": "coder", "prompt": "filed", "owner": team.user("bob")}
    bridge = new_bridge(team, routines={"maxPerPerson": 2})
    rooms = bridge.settings[team.platform]["rooms"]
    bridge.settings["schedules"] = [yearly | {"room": rooms["dev"]}]
    rooms["dev"] = [rooms["dev"], private]
    clock = at_noon(bridge)
    await bridge.start()
    _, card = await confirm(team, "!schedule every day at 9 whisper-one", room=private)
    tomorrow = datetime.fromtimestamp(time.time() + clock.offset + DAY, UTC)
    assert f"{tomorrow:%a %Y-%m-%d} 09:00" in card
    assert (card.count("09:00"), "(UTC)" in card) == (3, True)
    await confirm(team, "!schedule `0 9 * * *` whisper-two", room=direct, is_direct=True)
    refused = await team.ask("!schedule in 2h one more", "limit of 2")
    listed = await team.ask("!schedules", "filed")
    removed = await team.ask("!unschedule 1", "Give a number", by="boss")

    await bridge.restart(signal.SIGKILL)
    go_to_next_nine(bridge, clock)
    for room, word, other in ((private, "whisper-one", "whisper-two"), (direct, "whisper-two", "whisper-one")):
        run = await team.reply(None, f"Scheduled for `@coder`:\n> {word}", room)
        await team.reply(run.id, f"again:\n{word}", room)
        await team.say("!schedules", run.id, room=room)
        listing = (await team.reply(run.id, "**Routine 1**", room)).text
        assert (word in listing, other in listing, "filed" in listing) == (True, False, False)
    await team.settle()
    assert "whisper" not in str([team.texts(thread) for thread in (None, refused, listed, removed)])
    heard = {}
    for event in bridge.events("heard"):
        heard.setdefault(event["pid"], set()).update(w for w in ("whisper-one", "whisper-two") if w in str(event))
    assert sorted(map(sorted, heard.values())) == [[], ["whisper-one"], ["whisper-two"]]
