"""What goes wrong on the way in: streams that are cut, places that hang or change, and sudo."""

import os
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import anyio
import pytest

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes import shell
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime
from sidekicks_bridge.workspace.exchange import FileExchange
from tests.system.runtimes.places import need, write_program
from tests.system.runtimes.test_runtimes import as_root, running

LIMITS = CommandLimits(10**7, 30)
AS_DAEMON = """
import os, sys, anyio
from pathlib import Path
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime
from sidekicks_bridge.runtimes.child import ChildProcess

async def main():
    await anyio.to_thread.run_sync(int)
    os.setgid(1), os.setuid(1)
    runtime = ShellRuntime(AgentLocation("account", "nobody"), {"PATH": "/usr/bin"}, {})
    tool = f"(env -i sh -c 'sleep 300; : {os.environ['TAG']}' &); echo $(id -un) $OWN; exec cat"
    variables = {"OWN": "a b", "SIDEKICKS_PROCESS": "m"}
    child = await ChildProcess.spawn(runtime, runtime.command(["sh", "-c", tool], Path("/"), variables), "m")
    await child.stdout.readuntil(b"nobody a b\\n")
    print(runtime.exec_command[0], await child.tree.got_variables())
    await child.end(3)

anyio.run(main)
"""


@pytest.fixture
def through(tmp_path, cleanup):
    """A runtime whose tool is this script. Like `docker exec`, it exits with 0 whatever became of the stream."""

    def make(script):
        write_program(tmp_path / "tool", f"{script}; exit 0")
        runtime = ShellRuntime(
            AgentLocation("container", "box", as_written=(str(tmp_path / "tool"),)), {"PATH": os.defpath}, {}
        )
        cleanup.callback(runtime.close)
        return runtime

    return make


async def test_a_stream_that_is_cut_is_no_success(through, tmp_path):
    runtime = through('"$@" | dd bs=1 count=300000 2>/dev/null')
    exchange = FileExchange(runtime, tmp_path, "ab12")
    exchange.prepare()
    (exchange.outbox / "large").write_bytes(b"x" * 400_000)
    with pytest.raises(RuntimeUnreachable):
        list(exchange.collect(10**6))
    assert (exchange.outbox / "large").exists()
    with pytest.raises(RuntimeUnreachable):
        await run(runtime, ["cat", "large"], exchange.outbox, {}, LIMITS)
    assert (await run(runtime, ["sh", "-c", "printf a; exit 3"], tmp_path, {}, LIMITS)).status == 3


async def test_a_name_that_leads_to_several_machines_is_refused(through, tmp_path):
    write_program(tmp_path / "bin/uname", "echo pod-$POD")
    runtime = through(f'PATH={tmp_path}/bin:$PATH POD=$$ "$@"')
    runtime.check(tmp_path, "sh")
    with pytest.raises(RuntimeUnreachable, match="more than one machine"):
        await run(runtime, ["true"], tmp_path, {}, LIMITS)


async def test_a_place_that_hangs_is_not_waited_for_twice(through, tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "_ENTRY_LIMIT", 0.2)
    runtime = through(f"echo >> {tmp_path}/entered; cat >/dev/null")
    for _ in range(3):
        with pytest.raises(RuntimeUnreachable, match="no answer"):
            await runtime.tree("m").look()
    assert (tmp_path / "entered").read_text() == "\n"


async def test_a_look_that_fails_inside_is_the_places_fault(through, tmp_path):
    write_program(tmp_path / "bin/grep", "kill -9 $PPID")
    with pytest.raises(RuntimeUnreachable, match="cannot be listed"):
        await through(f'PATH={tmp_path}/bin:$PATH "$@"').tree("m").look()


@as_root
async def test_a_bridge_that_is_not_root_needs_only_the_documented_sudo_rule(tmp_path):
    need("sudo", "sudo")
    (rule := tmp_path / "sudoers").write_text("daemon ALL=(nobody) NOPASSWD: /bin/sh\n")
    rule.chmod(0o440)
    # The rule holds only in a mount namespace of the test's own.
    confined = ["unshare", "--mount", "sh", "-c", f'mount --bind {rule} /etc/sudoers && exec "$@"', "sh"]
    env = {"PATH": "/usr/bin", "TAG": (tag := uuid4().hex)}
    with anyio.fail_after(45):
        done = await anyio.run_process(
            [*confined, sys.executable, "-c", AS_DAEMON], env=env, stderr=subprocess.STDOUT, check=False
        )
    assert (done.stdout.decode(), running(tag)) == ("sudo True\n", [])
    assert Path("/etc/sudoers").read_text() != rule.read_text()
