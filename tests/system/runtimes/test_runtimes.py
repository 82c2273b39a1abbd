"""Agents in every kind of place, through the real program. sshd and accounts are real; the engines are stand-ins."""

import json
import os
import shutil
import signal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import psutil
import pytest

from tests.support.bridge import script
from tests.support.waiting import until
from tests.system.runtimes.places import Place, write_program

KINDS = ["docker", "podman", "written", "launcher", "sbx", "kubernetes", "ssh", "account"]
AWKWARD = ["", "a b", "it's", '"$HOME"', "`id`; *", "back\\slash\\", "two\nlines\n", "-x", "é!"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can lend a test another account")


@pytest.fixture
async def place(request, cleanup):
    folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="sk"))).resolve()
    folder.chmod(0o755)  # pytest's own folders are closed to other accounts.
    place = Place(request.param, folder)
    cleanup.callback(place.stop)
    await place.start()
    return place


@pytest.fixture
def serve(place, slack, cleanup):
    def start(confine=True, settings=None, **more):
        bridge = place.bridge(slack, {"confine": confine, **(settings or {})}, **more)
        cleanup.push_async_callback(bridge.close)
        return bridge.start()

    return start


def in_places(*kinds):
    return pytest.mark.parametrize("place", kinds or KINDS, indirect=True)


def running(word):
    """Processes of any namespace with this on their command line."""
    everyone = psutil.process_iter(["cmdline"])
    return [process for process in everyone if any(word in part for part in process.info["cmdline"] or ())]


def stubborn_tools(tag):
    """One ignores SIGTERM, one has left the session and cleared its environment, one has lost its parent."""
    wait = f"while :; do sleep 1; done; : {tag}"
    alone = {"start_new_session": True}
    return script(
        ["spawn", f"trap '' TERM; {wait}"],
        ["spawn", wait, {"with": {**alone, "env": {}}}],
        ["spawn", f"sh -c '{wait}' &", {"with": alone}],
        ["say", "spawned"],
        ["sleep", 300],
    )


@in_places()
async def test_files_and_worktrees_work_inside(place, serve, slack):
    await check_files_and_worktrees(place, serve, slack, is_confined=place.kind != "launcher")


@in_places("docker", "ssh", "account")
async def test_they_lie_in_the_workspace_without_confinement(place, serve, slack):
    await check_files_and_worktrees(place, partial(serve, confine=False), slack, is_confined=False)


async def check_files_and_worktrees(place, serve, slack, is_confined):
    bridge = await serve(settings={"isolation": "worktree", "setup": ["sh", "-c", "echo $HOME > ready"]})
    data = os.urandom(3_000_000)
    inboxes = "$SIDEKICKS_FILES/.sidekicks/files" if is_confined else ".sidekicks/files"
    work = f"cp {inboxes}/*/inbox/log.bin $OUTBOX/copy.bin; echo 'LIMIT = 2' > app.py"
    thread = await slack.attach(f"@coder {script(['shell', f'{work}; echo in $PWD'])}", "log.bin", data)
    await slack.reply(thread, f"in {place.inner_home}/" if is_confined else f"in {place.inner}/.sidekicks/worktrees/")
    await until(lambda: bridge.logged("turn ended"))
    await slack.ask("!diff", "+LIMIT = 2", thread)
    assert await slack.uploads(thread) == [("copy.bin", data)]
    top = place.home if is_confined else place.work
    assert not list(top.rglob("outbox"))
    (ready,) = top.rglob(".sidekicks/worktrees/*/ready")
    assert ready.read_text().strip() == bridge.events("started")[0]["env"]["HOME"] != bridge.env["HOME"]
    assert (place.work / "app.py").read_text() == "LIMIT = 1\n"


@in_places("ssh", "account", "written")
@pytest.mark.parametrize("backend", ["bubblewrap", "Landlock"])
async def test_a_room_reaches_neither_another_room_nor_the_account(place, serve, slack, backend):
    if backend == "Landlock":
        write_program(place.folder / "inside/bwrap", "exit 1")
    elif place.kind == "written":
        pytest.skip("As in a real container, bubblewrap cannot run in the stand-in")
    (place.home / "notes").write_text("marker of the account")
    bridge, direct = await serve(), await slack.direct_room()
    leave = "for f in $HOME/memory $TMPDIR/scratch work; do echo marker of $f > $f; done; echo left"
    await slack.attach(f"@coder {script(['shell', leave])}", "file", b"marker attached", room=direct)
    await slack.reply(None, "left", direct)
    markers = [path for path in place.home.rglob("*") if path.is_file() and path.read_bytes().startswith(b"marker ")]
    assert sorted(path.name for path in markers) == ["file", "memory", "notes", "scratch", "work"]
    inside = " ".join(str(place.inner_home / path.relative_to(place.home)) for path in markers)
    look = f"@coder {script(['shell', f'echo read $(cat {inside} 2>/dev/null | grep -o marker | wc -l) files'])}"
    await slack.say(look, room=direct)
    await slack.reply(None, "read 4 files", direct)
    await slack.ask(look, "read 0 files")
    assert [line["by"] for line in bridge.logged("agents are confined")] == [backend]


@in_places("launcher", "account")
async def test_where_nothing_confines_it_an_agent_serves_no_direct_message(place, serve, slack):
    shutil.rmtree(place.home)
    await serve()
    await slack.settle()
    reason = "plain `docker exec" if place.kind == "launcher" else "kept in HOME"
    direct = await slack.direct_room()
    await slack.say("@coder hi", room=direct)
    await slack.reply(None, reason, direct)


@in_places()
async def test_values_stay_off_command_lines_and_arguments_survive(place, serve, slack):
    secret, tag = f"s3 '\"$x\\\n{uuid4().hex}", uuid4().hex
    args = [*place.definition["args"], tag, *AWKWARD]
    outer = {"PASSED": "yes", "NOT_PASSED": "no"}
    bridge = await serve(args=args, env=outer, settings={"passEnv": ["PASSED"]})
    bridge.sidekicks["agents"][0]["env"]["OWN"] = secret
    await bridge.restart()
    await slack.settle()
    env = bridge.events("started")[0]["env"]
    assert (env["OWN"], env["PASSED"], "NOT_PASSED" in env) == (secret, "yes", False)
    (agent,) = [process for process in running(tag) if process.cmdline()[2].endswith("agent.py")]
    assert Path(f"/proc/{agent.pid}/cmdline").read_text().split("\0")[4:-1] == AWKWARD
    assert running(secret[-32:]) == []
    new = next(each["message"] for each in bridge.events("heard") if each["message"]["method"] == "session/new")
    assert new["params"]["cwd"] == str(place.inner)
    if place.kind not in ("ssh", "account"):
        assert secret[-32:] not in json.dumps(place.calls())


@in_places()
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
async def test_stopping_and_recovery_end_all_that_is_inside(serve, slack, how):
    bridge, tag = await serve(options={"linger": 300}), uuid4().hex
    await slack.ask(f"@coder {stubborn_tools(tag)}", "spawned")
    await until(lambda: len(running(tag)) >= 3)
    await bridge.stop(how)
    if how == signal.SIGKILL:
        assert running(tag)
        await bridge.start()
    assert running(tag) == []


@in_places("docker", "sbx", "kubernetes", "ssh")
async def test_what_is_missing_is_named_and_nothing_runs_on_the_host(place, serve, slack):
    write_program(place.folder / "bin/scripted", f"echo > {place.folder}/ran")
    bridge = await serve()
    place.stop()
    thread = await slack.ask("@coder hi", "Connection refused" if place.kind == "ssh" else "No such container")
    assert "box`, which cannot be used now" in slack.texts(thread)[0]
    (tool,) = {path for path in (place.folder / "bin").iterdir() if path.name != "scripted"}
    tool.rename(hidden := place.folder / "hidden")
    await slack.ask("@coder hi", f"{tool.name} cannot be started on the bridge's machine")
    assert not bridge.events("started") and not (place.folder / "ran").exists()
    hidden.rename(tool)
    await place.start()
    await slack.ask("!retry", "echo: hi", thread)


@in_places("docker")
async def test_a_missing_folder_or_program_is_named(place, serve, slack):
    bridge = await serve(command="absent")
    await slack.ask("@coder hi", "absent is not found there")
    bridge.sidekicks["agents"][0]["runtime"] = {"type": "container", "container": "box"}
    await bridge.restart()
    await slack.ask("@coder hi", f"The folder {place.work} is missing")


@in_places("docker")
async def test_a_container_that_restarts_costs_only_the_running_turn(place, serve, slack):
    await serve()
    thread = await slack.ask(f"@coder {script(['say', 'working'], ['sleep', 300])}", "working")
    place.stop()
    await slack.reply(thread, "`!retry`")
    await place.start()
    await slack.ask("@coder again", "echo: again", thread)


@in_places("docker")
async def test_an_agent_that_could_not_be_reached_is_ended_before_the_next_starts(place, serve, slack):
    bridge, tag = await serve(options={"linger": 300}), uuid4().hex
    await slack.ask(f"@coder {stubborn_tools(tag)}", "spawned")
    await bridge.stop(signal.SIGKILL)
    (place.folder / "engine/box").rename(place.folder / "engine/away")
    await bridge.start()
    assert running(tag)
    (place.folder / "engine/away").rename(place.folder / "engine/box")
    await slack.settle()
    assert running(tag) == []


@in_places("written")
async def test_a_written_launcher_gains_only_names_and_the_bridge_enters_as_it_does(place, serve, slack):
    bridge = await serve(confine=False)
    bridge.sidekicks["agents"][0]["env"]["HTTPS_PROXY"] = "http://127.0.0.1:1"
    await bridge.restart()
    await slack.settle()
    shell, agent = (next(call for call in place.calls() if (call[-1] == "scripted") == is_agent) for is_agent in (0, 1))
    assert shell[:8] == ["docker", "exec", "-i", "-w", "/tmp", "box", "sh", "-c"]
    names = ["SCRIPT_LOG", "SCRIPT_NAME", "SCRIPT_OPTIONS", "HTTPS_PROXY", "SIDEKICKS_PROCESS"]
    assert agent == ["docker", "exec", *(word for name in names for word in ("-e", name)), *shell[2:6], "scripted"]
    place.stop()
    await until(lambda: bridge.logged("agent ended"))
    await slack.ask("@coder hi", "No such container: box")


@in_places("launcher")
async def test_an_agent_that_asks_by_a_variable_is_refused_if_that_is_lost(place, serve, slack):
    bridge = await serve(options={"name": "OpenCode"})
    await slack.settle()
    own = "-e SCRIPT_LOG -e SCRIPT_OPTIONS"
    write_program(place.folder / "enter.sh", f"exec docker exec -i {own} box scripted")
    await bridge.restart()
    await slack.ask("@coder hi", "does not hand that on")


@in_places("ssh")
async def test_so_is_one_behind_a_tool_inside_that_drops_variables(place, serve, slack):
    shutil.copy("/bin/sh", place.folder / "inside/doas")
    args = ["-c", f"{place.definition['command']}; :"]
    await serve(command=str(place.folder / "inside/doas"), args=args, options={"name": "OpenCode"})
    await slack.ask("@coder hi", "does not hand that on")


@as_root
@in_places("launcher")
async def test_with_run_as_files_and_stops_are_those_of_the_agents_user(place, serve, slack):
    write_program(place.folder / "enter.sh", "exec docker exec -i -u 1234 $SIDEKICKS_EXEC_FLAGS box scripted")
    place.give_to("1234")
    bridge, tag = await serve(settings={"runAs": "1234"}), uuid4().hex
    await slack.ask(f"@coder {stubborn_tools(tag)}", "spawned")
    assert (place.work / ".sidekicks").stat().st_uid == 1234
    await bridge.stop()
    assert running(tag) == []


@in_places("ssh")
async def test_a_setup_whose_connection_drops_is_ended(place, serve, slack):
    tag = uuid4().hex
    bridge = await serve(settings={"isolation": "worktree", "setup": ["sh", "-c", f"sleep 300; : {tag}"]})
    thread = await slack.say("@coder hi")
    await until(lambda: running(tag))
    max(psutil.Process(bridge.process.pid).children(), key=lambda child: (child.create_time(), child.pid)).kill()
    await slack.reply(thread, "was cut off")
    assert running(tag) == []


@in_places("docker", "ssh")
async def test_after_stop_runs_beside_a_container_but_on_a_remote_host(place, serve, slack):
    bridge = await serve(afterStop=["/bin/sh", "-c", "echo $HOME > after"])
    await slack.settle()
    await bridge.stop()
    assert (place.work / "after").read_text() == f"{place.home if place.kind == 'ssh' else bridge.env['HOME']}\n"


@in_places("docker")
async def test_memory_is_weighed_inside(serve, slack):
    bridge = await serve(settings={"maxMemory": "100MB"})
    await slack.settle()
    await slack.settle()
    assert len(bridge.events("started")) == 1
    grow = "python3 -c \"import time; x = b'x' * 150_000_000; open('grown', 'w'); time.sleep(300)\""
    await slack.ask(f"@coder {script(['spawn', grow], ['shell', 'until [ -e grown ]; do :; done; echo big'])}", "big")
    await bridge.event("ended")


@in_places("docker")
async def test_only_an_admin_may_approve_an_edit_to_the_configuration_by_its_inner_path(place, serve, slack):
    bridge = await serve()
    bridge.sidekicks["agents"][0]["workspace"] = "."
    (place.work / "sidekicks.yaml").write_text(json.dumps(bridge.sidekicks))
    bridge.settings["sidekicks"] = "work/sidekicks.yaml"
    await bridge.restart()
    call = {"title": "Edit", "kind": "edit", "locations": [{"path": "/workspace/sidekicks.yaml"}]}
    await slack.ask(f"@coder {script(['ask', call])}", "admin")


@in_places("account")
async def test_another_account_cannot_read_the_bridges_state_or_environment(place, serve, slack):
    bridge = await serve(confine=False, env={"CHAT_TOKEN": "hidden"})
    look = f"id -un; ls {place.folder}/state 2>&1; cat /proc/{bridge.process.pid}/environ 2>&1; echo end"
    said = await slack.reply(await slack.say(f"@coder {script(['shell', look])}"), "end")
    assert said.text.startswith("nobody") and said.text.count("Permission denied") == 2
