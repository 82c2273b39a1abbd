"""An account for each agent, through the application service of a real Synapse."""

import asyncio
import signal
from io import BytesIO

import pytest
from PIL import Image

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.outgoing import Author, Content
from sidekicks_bridge.chat.port import AgentProfile, Refused
from sidekicks_matrix.appservice.profile import draw_avatar
from tests.support.adapter_host import AdapterHost
from tests.support.bridge import script
from tests.support.matrix import ENCRYPTION, MatrixTeam
from tests.support.waiting import LIMIT, until

AGENTS = {"coder": {"title": "Code Writer", "icon": "🤖"}, "reviewer": {}}
CODER, REVIEWER = Author("Coder", name="coder"), Author("Reviewer", name="reviewer")


@pytest.fixture
async def team(synapse, cleanup):
    """Encrypted, and with the bot's own login under Synapse's default limit."""
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    return await team.open(limited=True, encrypted=True, appservice=True)


async def until_agents(team, names, room=None):
    """Wait until just these agents are members, and give the members' profiles."""
    wanted = {team.bot_id, *map(team.agent, names)}
    async with asyncio.timeout(LIMIT):
        while set(filter(team.is_bridge, members := await team.members(room))) != wanted:
            await asyncio.sleep(0.05)
    return members


def sender(team, said):
    return team.ana.shown[said.id].sender


async def test_agents_are_members_that_come_and_go_and_have_direct_messages(team, new_bridge):
    private = await team.private_room()
    bridge = new_bridge(team, agents=AGENTS)
    bridge.settings["matrix"]["rooms"]["dev"] = [team.alias, private]
    await bridge.start()
    await until_agents(team, AGENTS, private)
    coder, reviewer = map((await until_agents(team, AGENTS)).get, map(team.agent, AGENTS))
    assert (coder["display_name"], reviewer["display_name"]) == ("Code Writer", "reviewer")
    assert None is not coder["avatar_url"] != reviewer["avatar_url"] is not None

    thread = await team.mention_agent("coder", "Code Writer", script(["gate", "typed"], ["say", "one"]))
    await until(lambda: team.ana.typing.get(team.room) == [team.agent("coder")])
    bridge.open_gate("typed")
    first = team.ana.shown[(await team.reply(thread, "one")).id]
    assert (first.sender, first.text, first.content["msgtype"]) == (team.agent("coder"), "one", "m.text")
    await team.mention_agent("reviewer", "reviewer", "two", thread)
    assert sender(team, await team.reply(thread, "echo: two")) == team.agent("reviewer")

    direct = await team.ana.create_room(
        preset="trusted_private_chat", is_direct=True, invite=[team.agent("reviewer")], initial_state=[ENCRYPTION]
    )
    await team.say("in private", room=direct)
    assert (await team.reply(None, "echo: in private", direct)).author == "reviewer"
    await team.say("@coder too", room=direct)
    assert (await team.reply(None, "echo: too", direct)).author == "🤖 Code Writer"

    await team.ask("!kick reviewer", "reviewer", by="boss")
    await until_agents(team, ["coder"], private)
    await team.ask("!invite reviewer", "reviewer", by="boss")
    await until_agents(team, AGENTS, private)

    bridge.sidekicks["agents"][0] |= {"name": "tester", "title": "Tester"}
    bridge.sidekicks["channels"][0]["agents"] = ["tester", "reviewer"]
    bridge.write()
    await team.ask("!reload", "", by="boss")
    await until_agents(team, ["tester", "reviewer"], private)
    assert (await team.reply(await team.ask("@tester new", "echo: new"), "new")).author == "Tester"

    await bridge.stop(signal.SIGKILL)
    await team.say("while it was down", room=direct)
    await bridge.start()
    assert (await team.reply(None, "echo: while it was down", direct)).author == "reviewer"
    assert team.ana.unread == []


async def test_switching_the_service_on_and_off_doubles_nothing_and_no_edit_goes_astray(team, tmp_path):
    host = AdapterHost(team, tmp_path)
    agents = [AgentProfile(author.name, author.title, "") for author in (CODER, REVIEWER)]
    thread = Thread("matrix", team.room, await team.say("the root"))

    async def repeat(adapter, content, key):
        return await adapter.find(thread, key) or await adapter.send(thread, content, key)

    team.appservice = False
    async with host.running(agents) as adapter:
        by_bot = await adapter.send(thread, Content("before", author=CODER), "first")

    team.appservice = True
    async with host.running(agents) as adapter:
        assert await repeat(adapter, Content("before", author=CODER), "first") == by_bot
        await adapter.edit(thread, by_bot, Content("before, edited", author=CODER), "edit")
        by_coder = await adapter.send(thread, Content("mine", author=CODER), "same")
        await adapter.send(thread, Content("and mine", author=REVIEWER), "same")
        for number in range(12):  # Past the limit, for the bot too.
            await adapter.edit(thread, by_bot, Content(f"before {number}", author=CODER), f"bot{number}")
            await adapter.edit(thread, by_coder, Content(f"mine {number}", author=CODER), f"coder{number}")
        await team.reply(thread.root, "mine 11")
        own = await adapter.send(thread, Content("last", author=CODER), "last")
        await team.reply(thread.root, "last")

    team.appservice = False
    async with host.running(agents) as adapter:
        assert await repeat(adapter, Content("last", author=CODER), "last") == own
        with pytest.raises(Refused):
            await adapter.edit(thread, own, Content("nobody would see this", author=CODER), "late")
        assert (await adapter.message(team.room, own)).from_bot
        assert [message.text for message in await adapter.history(thread, 10)][-1:] != ["last"]
        pill = await team.mention_agent("coder", "Coder", "still you?")
        assert (await host.heard(pill)).text == "@coder: still you?"

    said = [(sender(team, said), said.text) for said in team.replies(thread.root)]
    coder, reviewer = team.agent("coder"), team.agent("reviewer")
    assert said == [(team.bot_id, "before 11"), (coder, "mine 11"), (reviewer, "and mine"), (coder, "last")]


async def test_the_bot_speaks_for_a_banned_agent_and_needs_no_login_of_its_own(team, tmp_path):
    await team.ana.client.call("POST", "rooms", team.room, "ban", body={"user_id": team.agent("coder")})
    settings = {key: value for key, value in team.settings().items() if key != "accessToken"}
    team.settings = lambda: settings
    thread = Thread("matrix", team.room, await team.say("the root"))
    async with AdapterHost(team, tmp_path).running([AgentProfile("coder", "Coder", "")]) as adapter:
        await adapter.send(thread, Content("through the bot", author=CODER), "key")
    said = await team.reply(thread.root, "through the bot")
    assert (sender(team, said), said.author) == (team.bot_id, "Coder")


@pytest.mark.parametrize("icon", ["", "🤖", "not an emoji"])
def test_every_agent_gets_a_picture_of_its_own(icon):
    pictures = {draw_avatar(AgentProfile(name, "", icon)) for name in ("coder", "checker")}
    assert len(pictures) == 2
    assert all(Image.open(BytesIO(picture)).getcolors(1) is None for picture in pictures)
