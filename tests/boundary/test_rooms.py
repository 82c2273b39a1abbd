"""Where each kind of room works, and what its own processes cost."""

import signal
from pathlib import Path

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.supervisor.keys import files_name, worktree_name
from sidekicks_bridge.workspace.exchange import FileExchange
from sidekicks_bridge.workspace.worktrees import ensure_worktree
from tests.support.bridge import make_repository, script
from tests.support.waiting import alive, until


async def run(team, command, room, thread=None, *, direct=False):
    """Returns what the agent's shell prints."""
    before = len(team.texts(None if direct else thread, room))
    sent = await team.say(f"@coder {script(['shell', f'{{ {command}; }} 2>&1; echo over'])}", thread, room=room)
    where = None if direct else thread or sent
    texts = await until(
        lambda: [t for t in team.texts(where, room)[before:] if "over" in t], lambda: team.texts(where, room)
    )
    return texts[0].rpartition("over")[0].strip()


async def test_a_private_room_leaves_the_workspace_once_another_room_shares_it(team, new_bridge):
    private, other = await team.private_room(), await team.new_room()
    bridge = new_bridge(team)
    bridge.settings[team.platform]["rooms"] = {"dev": [private]}
    make_repository(work := bridge.folder / "work")
    await bridge.start()
    assert await run(team, "pwd", private) == str(work)

    await team.ask("!bind dev", "now reaches", by="boss", room=other)
    assert await run(team, "pwd", other) == str(work)
    own = Path(await run(team, f"echo LIMIT = 2 > app.py; touch {work}/leak 2>/dev/null; pwd", private))
    assert own.is_relative_to(bridge.room_folder(team, private))
    assert sorted(path.name for path in work.iterdir()) == [".git", "app.py"]
    await team.ask("!diff", "+LIMIT = 2", room=private)
    await team.ask("!diff", "No changes", room=other)


async def test_a_direct_message_reads_a_plain_workspace_and_writes_in_a_folder_of_its_own(slack, new_bridge):
    bridge = await new_bridge(slack).start()
    (bridge.folder / "work/notes").write_text("for all")
    direct = await slack.direct_room()
    command = f"cat {bridge.folder}/work/notes; touch {bridge.folder}/work/leak 2>/dev/null; touch mine; echo; ls"
    assert (await run(slack, command, direct, direct=True)).split("\n") == ["for all", "mine"]
    assert [path.name for path in (bridge.folder / "work").iterdir()] == ["notes"]


async def test_rooms_take_turns_at_max_processes_and_after_stop_waits_for_the_last(slack, new_bridge):
    rooms = [slack.room, await slack.new_room(), await slack.new_room()]
    agents = {"coder": {"afterStop": ["sh", "-c", "echo ran >> stops"], "options": {"places": 2, "session_id": "1"}}}
    bridge = new_bridge(slack, agents=agents, limits={"maxRunningAgents": 1}, per_agent={"coder": {"maxProcesses": 2}})
    bridge.settings["slack"]["rooms"] = {"dev": rooms}
    await bridge.start()
    threads = []
    for number, room in enumerate(rooms[:2]):
        threads.append(await slack.ask(f"@coder {script(['say', 'Busy'], ['gate', str(number)])}", "Busy", room=room))
    waiting = await slack.ask("@coder third", "number 1 in line", room=rooms[2])
    bridge.open_gate("1")
    await slack.reply(waiting, "echo: third", rooms[2])
    assert [alive(event["pid"]) for event in bridge.events("started")] == [True, False, True]
    assert not (bridge.folder / "work/stops").exists()

    await slack.ask("again", "echo: again", threads[1], room=rooms[1])  # Every room's session has the same id.
    assert bridge.calls()[-2:] == ["session/resume", "session/prompt"]
    await bridge.stop()
    assert ((bridge.folder / "work/stops").read_text(), bridge.events("over the cap")) == ("ran\n", [])


async def test_added_paths_are_reached_and_a_reload_takes_them_away(slack, new_bridge, tmp_path):
    for name in ("tools", "cache"):
        (tmp_path / name).mkdir()
    (tmp_path / "tools/version").write_text("7")
    bridge = await new_bridge(slack, per_agent={"coder": {"confine": {"read": ["tools"], "write": ["cache"]}}}).start()
    command = f"cd {tmp_path}; {{ cat tools/version; touch cache/made tools/made; }} 2>/dev/null"
    assert await run(slack, command, slack.room) == "7"
    assert [path.parent.name for path in tmp_path.glob("*/made")] == ["cache"]
    del bridge.settings["agents"]["coder"]["confine"]
    bridge.write()
    bridge.process.send_signal(signal.SIGHUP)
    await until(lambda: bridge.logged("the configuration is reloaded"))
    assert await run(slack, command, slack.room) == ""


async def test_retention_empties_the_home_of_an_agent_that_never_idles(slack, new_bridge):
    bridge = await new_bridge(slack, retention="2s", limits={"stopIdleAgentsAfter": "0"}).start()
    transcript = Path(await run(slack, 'echo said > "$HOME/transcript"; ls "$HOME/transcript"', slack.room))
    assert transcript.is_relative_to(bridge.room_folder(slack))
    await until(lambda: not transcript.exists(), lambda: bridge.log)


async def test_a_thread_from_before_rooms_had_folders_keeps_its_work_and_no_other_room_sees_it(slack, new_bridge):
    private = await slack.private_room()
    root = await slack.say("an old thread", room=private)
    bridge = new_bridge(slack, per_agent={"coder": {"isolation": "worktree"}})
    bridge.settings["slack"]["rooms"] = {"dev": [slack.room, private]}
    make_repository(work := bridge.folder / "work")
    thread, runtime = Thread("slack", private, root), LocalRuntime({"PATH": "/usr/bin:/bin"}, {})
    old = await ensure_worktree(runtime, work, worktree_name(thread), None)
    (old / "app.py").write_text("LIMIT = 99\n")
    FileExchange(runtime, old, files_name(thread, "coder")).put("plan.txt", b"LIMIT = 98")
    (bridge.folder / "state").mkdir()
    with open_database(bridge.settings.get("database") or bridge.folder / "state/state.db") as database:
        Store(database).turns.add(TurnRow(thread, "coder", slack.user("ana"), "Ana", 1, "old", state="done"))
    await bridge.start()

    assert await run(slack, f"grep -rhs 'LIMIT = 9' {work} .", slack.room) == ""
    assert (
        await run(slack, "cat app.py; find $SIDEKICKS_FILES -name plan.txt | wc -l", private, root) == "LIMIT = 99\n1"
    )
    assert not old.exists()


NO_MORE_RULES = """
import ctypes, os, struct
MAKE_BLOCK, REFER = 1 << 11, 1 << 13
call = ctypes.CDLL(None).syscall
ctypes.CDLL(None).prctl(38, 1, 0, 0, 0)
for _ in range(16):
    rules = call(444, struct.pack("Q", MAKE_BLOCK | REFER), 8, 0)
    call(445, rules, 1, struct.pack("=Qi", REFER, os.open("/", os.O_PATH)), 0)
    call(446, rules, 0)
"""
"""Uses up the kernel's 16 layers of Landlock, under which nothing can be mounted either."""


async def test_where_nothing_can_confine_an_agent_is_refused_with_the_fix_unless_it_is_exempt(
    slack, new_bridge, tmp_path
):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(NO_MORE_RULES)
    agents, settings = {"coder": {}, "free": {}}, {"free": {"confine": False}}
    bridge = await new_bridge(slack, agents=agents, per_agent=settings, env={"PYTHONPATH": f"{tmp_path}/site"}).start()
    refusal = await slack.reply(await slack.say("@coder hello"), "cannot be confined on the bridge’s machine")
    assert all(words in refusal.text for words in ("Landlock:", "Install bubblewrap", "confine: false"))
    await slack.settle("free")
    assert [event["agent"] for event in bridge.events("started")] == ["free"]
