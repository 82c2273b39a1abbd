"""A confined program starts, is found, and stops like any other."""

import asyncio
import fcntl
import os
import signal
import subprocess
from contextlib import suppress
from uuid import uuid4

import pytest

from sidekicks_bridge.runtimes.child import ChildProcess
from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.run import CommandLimits, run
from tests.confinement.rig import LIMITS, PATH, markers, shell, write
from tests.support.waiting import until


async def start(runtime, script, cwd):
    marker = uuid4().hex
    child = await ChildProcess.spawn(runtime, runtime.command(["sh", "-c", script], cwd, {MARKER: marker}), marker)
    await child.stdout.readuntil(b"ready\n")
    return child, marker


@pytest.mark.parametrize("odd", [{}, {"odd.name": "kept"}])
async def test_the_rooms_variables_win_and_the_operators_folders_are_left_out(confine, tmp_path, odd):
    operators = {"HOME": "/operator", "XDG_CONFIG_HOME": "/a", "XDG_RUNTIME_DIR": "/b", "TMP": "/c", "LANG": "C.UTF-8"}
    runtime = confine({"XDG_CACHE_HOME": "/own"}, operators)
    given = {"HOME": "/caller", "KEY": "a b", "LD_LIBRARY_PATH": "/libraries", **odd}
    assert "LD_LIBRARY_PATH" not in runtime.command(["env"], tmp_path, given).env
    printed = (await run(runtime, ["env"], tmp_path / "room", given, LIMITS)).data.decode()
    seen = dict(line.split("=", 1) for line in printed.splitlines() if not line.startswith((MARKER, "PWD")))
    own = {"HOME": f"{tmp_path}/room", "TMPDIR": f"{tmp_path}/room/tmp", "XDG_CACHE_HOME": "/own"}
    assert seen == {"PATH": PATH, "LANG": "C.UTF-8", **given, **own}


@pytest.mark.parametrize(("ending", "status"), [("exit 3", 3), ("kill -9 $$", -9), ("kill -PIPE $$", -signal.SIGPIPE)])
async def test_the_exit_status_or_the_signal_is_reported(confine, tmp_path, ending, status):
    child, _ = await start(confine(), f"echo ready; {ending}", tmp_path / "room")
    await child.end(10)
    assert child.status == status


async def test_a_stop_closes_stdin_then_terminates_then_kills(confine, tmp_path):
    stubborn = "setsid env -i sh -c 'trap \"\" TERM; echo ready; exec sleep 60' &"
    script = f"trap 'sleep 0.2; echo term >> log; exit' TERM; {stubborn} cat; echo eof >> log; sleep 60 & wait"
    child, _ = await start(confine(), script, tmp_path / "room")
    assert await child.tree.memory() > 0
    await child.end(0.5)
    assert (tmp_path / "room/log").read_text() == "eof\nterm\n"
    assert not await child.tree.look()


async def test_a_later_bridge_finds_the_program_by_its_marker(confine, tmp_path):
    runtime = confine()
    child, marker = await start(runtime, "echo ready; exec sleep 60", tmp_path / "room")
    assert await child.tree.got_variables()
    await runtime.base.tree(marker).end()
    assert not await child.tree.look()
    await child.end(0)


async def test_a_program_that_closes_its_stdout_is_seen_to(confine, tmp_path):
    child, _ = await start(confine(), "echo ready; exec sleep 600 >&-", tmp_path / "room")
    assert await child.stdout.read() == b""
    await child.end(0)


async def test_a_command_past_its_limit_leaves_nothing(confine, tmp_path):
    with pytest.raises(TimeoutError):
        await run(confine(), ["flock", "lock", "sleep", "60"], tmp_path / "room", {}, CommandLimits(100, 1))
    with (tmp_path / "room/lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


async def test_an_inherited_lock_lasts_as_long_as_the_program_and_leads_nowhere(confine, tmp_path):
    markers(tmp_path, "other/marker")
    runtime, room = confine(), tmp_path / "room"
    script = "cat /proc/self/fd/*/../other/marker; touch started; until [ -e done ]; do sleep 0.02; done"

    def is_free():
        with runtime.open(room) as folder, suppress(BlockingIOError):
            return fcntl.flock(*folder.descriptors, fcntl.LOCK_EX | fcntl.LOCK_NB) is None

    with runtime.open(room) as folder:
        fcntl.flock(*folder.descriptors, fcntl.LOCK_EX)
        running = asyncio.create_task(run(runtime, ["sh", "-c", script], room, {}, LIMITS, folder.descriptors))
        await until((room / "started").exists)
    assert not is_free()
    (room / "done").touch()
    assert (await running).data == b""
    await until(is_free)


def test_a_program_can_use_a_terminal_but_not_type_into_it(confine, tmp_path):
    program = "import fcntl, termios; print(input().upper()); fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    spec = confine().command(["python3", "-IS", "-c", program], tmp_path / "room", {})
    controller, terminal = os.openpty()
    with os.fdopen(controller, "wb", 0) as keyboard, os.fdopen(terminal, "rb", 0) as stdin:
        keyboard.write(b"typed\n")
        argv = ["setsid", "--ctty", "--wait", *spec.argv]
        done = subprocess.run(argv, cwd=spec.cwd, env=spec.env, stdin=stdin, capture_output=True, timeout=30)
    assert done.stdout == b"TYPED\n" and b"Operation not permitted" in done.stderr


async def test_a_program_that_cannot_start_is_named(confine, tmp_path):
    write(tmp_path, {"room/data": "text", "other/tool": "#!/bin/sh"})
    runtime, room = confine(), tmp_path / "room"
    with pytest.raises(FileNotFoundError, match="No such file or directory: 'absent'"):
        runtime.command(["absent"], room, {})
    with pytest.raises(PermissionError, match="data"):
        runtime.command(["./data"], room, {})
    with pytest.raises(PermissionError, match="outside the agent's confinement"):
        runtime.check(room, str(tmp_path / "other/tool"))
    assert await shell(runtime, "id -u") == [str(os.getuid())]
