"""Several agents, files, and a checkout for each thread."""

import base64
import re
import subprocess
from pathlib import Path
from uuid import uuid4

from tests.support.bridge import script
from tests.support.waiting import until

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")


async def test_from_an_alert_to_a_reviewed_change(chat):
    thread = await chat.say_as_bot("ALERT: requests are refused")
    await chat.say("looking too", thread, by="bob")
    edit = {
        "kind": "edit",
        "title": "Edit app.py",
        "content": [{"type": "diff", "path": "app.py", "oldText": "LIMIT = 1", "newText": "LIMIT = 9"}],
    }
    look = script(["shell", "cat app.py"])
    steps = script(["ask", edit], ["shell", "echo 'LIMIT = 9' > app.py"], ["say", f"\nFixed.\n@checker {look}"])
    await chat.attach(f"@fixer {steps}", "server.log", b"limit of 1 reached", thread)
    card = await chat.reply(thread, "+LIMIT = 9")
    assert card.notified == [chat.user("bob")]
    (prompt,) = chat.bridge.events("prompt", message=steps)
    assert "> ALERT: requests are refused" in prompt["text"]
    assert Path(re.search("server.log: saved as (.*)", prompt["text"])[1]).read_bytes() == b"limit of 1 reached"
    await chat.ask("!approve", "not among this agent’s approvers", thread)
    await chat.ask("!approve", "Approved by Bob", thread, by="bob")
    review = await until(lambda: [said for said in chat.replies(thread) if said.author == "checker"])
    assert review[0].text.strip() == "LIMIT = 9"
    assert "> Fixed." in chat.bridge.events("prompt", message=look)[-1]["text"]
    await chat.ask("!diff", "-LIMIT = 1\n+LIMIT = 9\ndiff --git a/ready", thread)
    repository = chat.bridge.folder / "repository"
    assert (repository / "app.py").read_text() == "LIMIT = 1\n"
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=repository) == b""


async def test_threads_with_worktrees_run_side_by_side(chat):
    gate = uuid4().hex
    first = await chat.ask(
        f"@checker {script(['shell', 'echo one > app.py; echo wrote'], ['gate', gate], ['shell', 'cat app.py'])}",
        "wrote",
    )
    second = await chat.ask(f"@checker {script(['shell', 'cat app.py; seq 5000 > app.py'])}", "LIMIT = 1")
    chat.bridge.open_gate(gate)
    await chat.reply(first, "wrote\none")
    await chat.ask("!diff", "The patch is attached", second)
    ((name, patch),) = await chat.uploads(second)
    assert (name, patch.endswith(b"+5000\n")) == ("changes.diff", True)
    await chat.ask("@coder !diff", "not in a git checkout")


async def test_handovers_work_with_one_slot_and_end_at_the_limit_or_at_stop(team, new_bridge):
    agents, closed = {"a": {}, "b": {}, "private": {}}, {"private": {"users": [team.user("bob")]}}
    bridge = await new_bridge(
        team, agents=agents, limits={"maxRunningAgents": 1}, maxHandoffs=2, per_agent=closed
    ).start()
    chain = "the end"
    for agent in "bab":
        chain = script(["say", f"@private no\n@{agent} {chain}"])
    thread = await team.ask(f"@a {chain}", "limit of 2 handovers")
    assert [event["agent"] for event in bridge.events("prompt")] == ["a", "b", "a"]
    assert f'on behalf of "Ana" ({team.user("ana")})' in bridge.events("prompt")[1]["text"]
    thread = await team.ask(f"@a {script(['say', '@b go on'], ['gate', 'never'])}", "@b go on")
    await team.ask("!stop", "Stopped", thread)
    await team.settle("a")
    assert not bridge.events("prompt", message="go on")


async def test_aliases_then_weak_aliases_choose_the_agent_when_only_the_bot_is_mentioned(chat):
    for text, author in (
        ("a Code Review, please", "reviewer"),
        ("review this", "capable"),
        ("preview this", chat.author("🤖", "Coder")),
    ):
        assert (await chat.reply(await chat.mention_bot(text), f"echo: {text}")).author == author


async def test_images_reach_an_agent_that_takes_them_as_content_and_others_as_files(chat):
    for agent, name in (("capable", "a.png"), ("coder", "../a.png"), ("coder", "../a.png")):
        mark = uuid4().hex
        await chat.reply(await chat.attach(f"@{agent} {mark}", name, PNG, mime="image/png"), mark)
        (prompt,) = chat.bridge.events("prompt", message=mark)
        if agent == "capable":
            assert prompt["blocks"][0] == {
                "type": "image",
                "mimeType": "image/png",
                "data": base64.b64encode(PNG).decode(),
            }
        else:
            saved = Path(re.search("saved as (.*)", prompt["text"])[1])
            assert (saved.parent.name, saved.read_bytes()) == ("inbox", PNG)


async def test_a_file_over_25_mb_is_refused_and_its_turn_does_not_run(chat):
    mark = uuid4().hex
    await chat.reply(await chat.attach(f"@coder {mark}", "big.bin", bytes(25 * 2**20 + 1)), "`big.bin` is over 25 MB")
    assert not chat.bridge.events("prompt", message=mark)


async def test_images_and_the_outbox_are_uploaded_masked_but_no_link_is_followed(chat):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    save = (
        'cd "$OUTBOX"; echo key=$MY_API_KEY > report.txt; ln -s ../../../../../bridge.yaml link; truncate -s 26M huge'
    )
    steps = script(
        ["update", {"sessionUpdate": "agent_message_chunk", "content": image}], ["shell", save], ["say", "Here."]
    )
    thread = await chat.ask(f"@coder {steps}", "`link` was not passed on")
    await chat.reply(thread, "`huge` is over 25 MB")
    await chat.ask("more", "echo: more", thread)
    assert await chat.uploads(thread) == [("image.png", PNG), ("report.txt", b"key=" + b"*" * 20 + b"\n")]
    assert chat.texts(thread)[-1] == "echo: more"
