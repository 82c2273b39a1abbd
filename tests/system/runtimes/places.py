"""Each place where an agent can run, with the scripted agent installed in it."""

import getpass
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.bridge import AGENT, PROGRAM, Bridge, make_repository
from tests.support.waiting import until

ENGINE = str(Path(__file__).with_name("engine.py"))
PYTHON = "/usr/bin/python3"
BOXED = {"type": "container", "container": "box", "workspacePath": "/workspace"}
POD = {"namespace": "agents", "target": "statefulset/box", "container": "agent"}


def need(program, package):
    return shutil.which(program, path="/usr/sbin:/usr/bin") or pytest.fail(f"Install Debian's {package}")


def write_program(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


class BridgeWithOwnAccounts(Bridge):
    """Runs in a mount namespace where the test's `passwd` is the machine's."""

    def launch(self):
        mount = f'mount --bind {self.folder}/passwd /etc/passwd && exec "$@"'
        line = shlex.join(["unshare", "--mount", "sh", "-c", mount, "sh", PROGRAM])
        write_program(self.folder / "bridge", f'exec {line} "$@"')
        with patch("tests.support.bridge.PROGRAM", str(self.folder / "bridge")):
            super().launch()


class Place:
    """`work` and `home` are the workspace and the account's HOME as the test sees them.

    `inner` and `inner_home` are the same folders as the agent sees them.
    """

    def __init__(self, kind, folder):
        self.kind, self.folder, self.server = kind, folder, None
        self.work = self.inner = folder / "work"
        self.home = self.inner_home = folder / "account"
        self.definition, self.settings = {"command": "scripted", "args": []}, {}
        make_repository(self.work)
        shutil.copy(AGENT, folder / "agent.py")
        for name in ("bin", "inside", "engine", "account", "script"):
            (folder / name).mkdir()
        getattr(self, f"_as_{kind}")()

    def bridge(self, team, settings=None, env=None, **definition):
        agents, per_agent = {"coder": self.definition | definition}, {"coder": self.settings | (settings or {})}
        folders = ["inside", "system"] if self.kind == "account" else ["bin"]
        env = {"PATH": ":".join(str(self.folder / name) for name in folders), **(env or {})}
        bridge = BridgeWithOwnAccounts if self.kind == "account" else Bridge
        return bridge(self.folder, team, agents=agents, per_agent=per_agent, env=env)

    def give_to(self, user):
        (self.folder / "script/agents.jsonl").touch()
        subprocess.run(["chown", "-R", user, self.work, self.home, self.folder / "script"], check=True)

    def calls(self):
        return [json.loads(line) for line in (self.folder / "engine/calls.jsonl").read_text().splitlines()]

    async def start(self):
        if self.kind == "ssh":
            self.server = subprocess.Popen([need("sshd", "openssh-server"), "-D", "-f", self.folder / "sshd_config"])
            await until(lambda: socket.socket().connect_ex(("127.0.0.1", self.port)) == 0)
        elif self.kind != "account":
            self.server = subprocess.Popen(self._namespace())
            await until((self.folder / "engine/box").exists)

    def stop(self):
        if self.server:
            self.server.kill()
            self.server.wait()
        (self.folder / "engine/box").unlink(missing_ok=True)

    def _namespace(self):
        log = self.folder / "script"
        write_program(self.folder / "inside/scripted", f'exec {PYTHON} -IS /opt/agent.py "$@"')
        links = [word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", f"/{name}")]
        return [
            *(need("bwrap", "bubblewrap"), "--unshare-pid", "--unshare-net", "--die-with-parent", "--clearenv"),
            *("--ro-bind", "/usr", "/usr", *links, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *("--dir", "/opt", "--dir", self.folder, "--dir", "/home", "--bind", self.home, self.inner_home),
            *("--bind", self.work, self.inner, "--bind", log, log, "--bind", self.folder / "engine", "/run"),
            *("--ro-bind", self.folder / "inside", "/opt/bin", "--ro-bind", AGENT, "/opt/agent.py"),
            *("--ro-bind", ENGINE, "/opt/engine.py", PYTHON, "-IS", "/opt/engine.py", "serve", "/run/box"),
        ]

    def _with_tool(self, tool, inner="/workspace"):
        self.inner = Path(inner)
        self.inner_home = Path("/home/inside")
        client = shlex.join([sys.executable, "-IS", ENGINE, tool, str(self.folder / "engine")])
        write_program(self.folder / "bin" / tool, f'exec {client} "$@"')

    def _as_docker(self):
        self._with_tool("docker")
        self.definition["runtime"] = BOXED

    def _as_podman(self):
        self._with_tool("podman")
        self.definition["runtime"] = BOXED

    def _as_written(self):
        self._with_tool("docker")
        self.definition = {"command": "docker", "args": ["exec", "-i", "-w", "/tmp", "box", "scripted"]}
        self.definition["runtime"] = BOXED

    def _as_launcher(self):
        self._with_tool("docker")
        write_program(self.folder / "enter.sh", 'exec docker exec -i $SIDEKICKS_EXEC_FLAGS box scripted "$@"')
        self.definition |= {"command": "./enter.sh", "runtime": BOXED}
        self.settings["hostLauncher"] = True

    def _as_sbx(self):
        self._with_tool("sbx", self.work)
        self.definition["runtime"] = {"type": "sbx", "sandbox": "box"}

    def _as_kubernetes(self):
        self._with_tool("kubectl")
        self.definition["workspace"] = "/workspace"
        self.settings["remote"] = {"kubernetes": POD}

    def _as_ssh(self):
        folder = self.folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        # The greeting is what a talkative login script would print.
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host_key\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {folder}/user_key.pub\nPasswordAuthentication no\nUsePAM no\nLogLevel QUIET\n"
            f"SetEnv HOME={self.home} PATH={folder}/inside:/usr/bin:/bin\n"
            'ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"\n'
        )
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host_key.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"Host box\nHostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\n"
            f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known_hosts\n"
        )
        write_program(folder / "bin/ssh", f'exec {need("ssh", "openssh-client")} -F {folder}/ssh_config "$@"')
        self._install_here()
        self.definition["workspace"] = "nowhere"
        self.settings["remote"] = {"ssh": "box", "workspacePath": str(self.work)}

    def _as_account(self):
        if os.geteuid():
            pytest.skip("Only root can lend a test another account")
        self._install_here()
        self.give_to("nobody")
        accounts = re.sub(r"(?m)^(nobody:(?:[^:]*:){4})[^:]*", rf"\1{self.home}", Path("/etc/passwd").read_text())
        (self.folder / "passwd").write_text(accounts)
        (self.folder / "system").symlink_to("/usr/bin")
        self.settings["runAs"] = "nobody"

    def _install_here(self):
        write_program(self.folder / "inside/scripted", f'exec {PYTHON} -IS {self.folder}/agent.py "$@"')
        self.definition["command"] = str(self.folder / "inside/scripted")
