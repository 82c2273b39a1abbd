"""`python -m tests.store.make_state`: dumps a state of this version into `states/`, for every later one to open."""

import asyncio
import signal
import sqlite3
import tempfile
from contextlib import AsyncExitStack, closing
from pathlib import Path

from sidekicks_bridge.store.migrations import HEAD
from sidekicks_matrix.demo.synapse import LocalSynapse
from tests.support.bridge import Bridge, script
from tests.support.matrix import MatrixTeam
from tests.support.slack import SlackTeam
from tests.support.waiting import until


async def work(bridge, matrix, slack):
    """Leaves a row in every table, and work at every stage."""
    await matrix.ask("@coder hello", "echo: hello")
    thread = await slack.attach("@coder read this", "notes.txt", b"notes")
    await slack.reply(thread, "echo: read this")
    await slack.ask("!model large", "large", thread)
    await slack.ask(f"@coder {script(['say', 'Half'], ['gate', 'never'])}", "Half", thread)
    await slack.ask("@coder queued", "Queued", thread, by="bob")
    await slack.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
    slack.fake.fail("chat.postMessage", "hang", 9)
    await slack.say(f"@coder {script(['say', 'long ', 7000])}")
    await until(lambda: len(bridge.logged("turn ended")) == 3)
    slack.fake.fail("users.info", "hang", 9)
    await slack.say("@coder not yet handled", by="boss")
    await until(lambda: len(slack.fake.faults["users.info"]) < 9)
    await bridge.stop(signal.SIGKILL)


async def main(folder):
    synapse, agents = LocalSynapse(folder / "synapse"), {"coder": {"options": {"capable": True}}}
    async with AsyncExitStack() as stack:
        stack.enter_context(synapse.running())
        await synapse.ready()
        teams = [MatrixTeam(synapse), SlackTeam()]
        for team in teams:
            stack.push_async_callback(team.close)
            await team.open()
        bridge = Bridge(folder, *teams, agents=agents)
        stack.push_async_callback(bridge.close)
        await work(await bridge.start(), *teams)
    with closing(sqlite3.connect(folder / "state" / "state.db")) as state:
        dump = "\n".join(state.iterdump()).replace(str(folder), "/srv/example")
    (Path(__file__).with_name("states") / f"{HEAD}.sql").write_text(f"{dump}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
