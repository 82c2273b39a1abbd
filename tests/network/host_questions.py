"""A host is asked for in the thread, through the real bridge and proxy. `test_closed.py` runs this file."""

import pytest

from tests.network.closed_network import CLIENT
from tests.network.rig import marker_server
from tests.support.bridge import make_repository, script
from tests.support.waiting import until

REACHED, REFUSED = "through-upstream", "was not approved"


class Threads:
    """One bridge, whose agent's `setup` needs a host while the file `in-setup` exists."""

    def __init__(self, slack, bridge):
        self.slack, self.bridge = slack, bridge
        self.client = f"python3 -IS {bridge.script_folder}/client.py"
        self._turns, self._answered = 0, []

    async def reach(self, *hosts, thread=None):
        """Start a turn. Return its thread, and the word that its reply ends with."""
        self._turns += 1
        targets = " ".join(f"{host}:443" for host in hosts)
        # In the background, since the scripted agent serves no other thread while a command runs.
        job = f"{self.client} {targets} > out; touch {self.bridge.script_folder}/gate-{self._turns}"
        steps = [
            ["command", "make", 0, "", True],
            ["shell", f"({job}) >/dev/null 2>&1 &"],
            ["gate", self._turns],
            ["shell", f"cat out; echo end-$((0+{self._turns}))."],
        ]
        sent = await self.slack.say(f"@coder {script(*steps)}", thread)
        return thread or sent, f"end-{self._turns}."

    async def answer(self, thread, host, words, by="ana"):
        def new_card():
            cards = (said.id for said in self.slack.replies(thread) if f"wants to reach `{host}`" in said.text)
            return next((card for card in cards if card not in self._answered), None)

        self._answered.append(await until(new_card, lambda: self.slack.texts(thread)))
        await self.slack.say(words, thread, by)

    async def result(self, thread, end):
        return (await self.slack.reply(thread, end)).text

    def questions(self, thread):
        return sum(any("!approve" in text for _, text in said.versions) for said in self.slack.replies(thread))


@pytest.fixture
async def threads(slack, new_bridge):
    async with marker_server(REACHED) as upstream:
        settings = {"isolation": "worktree", "autonomy": "confined"}
        bridge = new_bridge(slack, per_agent={"coder": settings}, env={"HTTPS_PROXY": upstream.url})
        threads = Threads(slack, bridge)
        in_setup = f"[ ! -e {bridge.script_folder}/in-setup ] || {threads.client} setup.test:443 | grep {REACHED}"
        settings["setup"] = ["sh", "-c", in_setup]
        make_repository(bridge.folder / "work")
        (bridge.script_folder / "client.py").write_text(CLIENT)
        await bridge.start()
        yield threads


async def test_an_answer_holds_for_its_turn_its_thread_or_for_good_and_setup_asks_too(threads):
    (first, first_end), (second, second_end) = [await threads.reach("a.test", "a.test") for _ in range(2)]
    await threads.slack.reply(second, "wants to reach")
    await threads.answer(first, "a.test", "!approve")
    assert (await threads.result(first, first_end)).count(REACHED) == 2
    await threads.answer(second, "a.test", "!deny")
    assert (await threads.result(second, second_end)).count(REFUSED) == 2
    assert (threads.questions(first), threads.questions(second)) == (1, 1)

    _, end = await threads.reach("a.test", "b.test", thread=first)
    await threads.answer(first, "a.test", "!approve thread")
    await threads.answer(first, "b.test", "!approve always", by="boss")
    assert (await threads.result(first, end)).count(REACHED) == 2

    await threads.bridge.restart()
    assert (await threads.result(*await threads.reach("a.test", "b.test", thread=first))).count(REACHED) == 2
    (in_setup := threads.bridge.script_folder / "in-setup").touch()
    third, end = await threads.reach("b.test", "a.test")
    await threads.answer(third, "setup.test", "!approve")
    await threads.answer(third, "a.test", "!deny")
    result = await threads.result(third, end)
    assert result.index(REACHED) < result.index(REFUSED) and threads.questions(third) == 2

    in_setup.unlink()
    steps = script(
        ["shell", f"{threads.client} late.test:443 >/dev/null 2>&1 &"], ["gate", "asked"], ["say", "gave up"]
    )
    fourth = await threads.slack.ask(f"@coder {steps}", "wants to reach")
    threads.bridge.open_gate("asked")
    await threads.slack.reply(fourth, "Not answered in time")
    prompts = threads.bridge.calls().count("session/prompt")
    await threads.answer(fourth, "late.test", "!approve")
    await until(lambda: threads.bridge.calls().count("session/prompt") > prompts, lambda: threads.slack.texts(fourth))
