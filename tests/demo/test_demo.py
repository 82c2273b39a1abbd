import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from sidekicks_bridge.config.load import load
from sidekicks_bridge.demo.files import STATE, agents_for, write_files
from sidekicks_bridge.demo.logins import prepare_logins
from tests.onboarding.machine import machine
from tests.support.bridge import PROGRAM

__all__ = ["machine"]

MATRIX = {"matrix": {"homeserver": "http://127.0.0.1:1", "user": "@b:x", "accessToken": "${T}", "admins": ["@a:x"]}}


def test_with_no_terminal_it_plays_one_exchange_and_leaves_nothing(tmp_path):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "TMPDIR": str(tmp_path), "LANG": "C.UTF-8"}
    (own := tmp_path / "secrets.py").write_text("raise SystemExit('a file of the project was imported')")
    command = [PROGRAM, "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    marks = [
        "Agents are confined by",
        "password",
        "you │ @shell",
        "asks for permission",
        "you │ !approve",
        "shell │ ",
        "│ step 3",
        "Exit status 0.",
    ]
    positions = [done.stdout.index(mark) for mark in marks]
    assert positions == sorted(positions)
    assert list(tmp_path.iterdir()) == [own]
    processes = (process.info for process in psutil.process_iter(["cwd", "cmdline"]))
    assert [info for info in processes if str(tmp_path) in str(info)] == []


def test_it_offers_the_known_agents_that_are_installed(tmp_path, monkeypatch):
    for name in ("goose", "gptme-acp"):
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [agent["name"] for agent in agents_for(tmp_path, None)] == ["goose", "shell"]


def test_with_a_configuration_it_uses_those_agents_as_they_are_defined(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"T": "token-of-the-test", "HOME": str(tmp_path)})
    own, demo = tmp_path / "own", tmp_path / "demo"
    for folder in (own, demo / "scratch"):
        folder.mkdir(parents=True)
    boxed = {"name": "boxed", "command": "./run", "afterStop": ["./end"], "runtime": {"type": "sbx", "sandbox": "s"}}
    local, confine = {"name": "own", "command": "x"}, {"confine": {"read": ["../tools"]}}
    (own / "sidekicks.yaml").write_text(json.dumps({"version": 1, "agents": [boxed, local]}))
    (own / "bridge.yaml").write_text(
        json.dumps(
            {"version": 1, "agents": {"boxed": {"passEnv": ["X"], "hostLauncher": True}, "own": confine}, **MATRIX}
        )
    )
    theirs = load(own / "bridge.yaml")
    ours = load(write_files(demo, agents_for(demo / "scratch", theirs), MATRIX, theirs))
    assert ours.agents["boxed"] == theirs.agents["boxed"]
    assert list(ours.agents) == ["boxed", "own", "shell"]
    assert ours.agents["own"].confine_read == theirs.agents["own"].confine_read
    assert ours.state_dir != theirs.state_dir
    ours = load(write_files(demo, agents_for(demo / "scratch", theirs), MATRIX, theirs, can_confine=False))
    assert [name for name, agent in ours.agents.items() if agent.confined] == ["boxed"]


async def test_a_login_outlasts_the_demo(machine, tmp_path, monkeypatch):
    machine.install("goose")
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in {**machine.env, "T": "token-of-the-test"}.items():
        monkeypatch.setenv(name, value)

    async def demo(login):
        with TemporaryDirectory(dir=tmp_path) as name:
            (scratch := Path(name, "scratch")).mkdir()
            bridge = write_files(Path(name), agents_for(scratch, None), MATRIX, None)
            return await prepare_logins(bridge, Path(name, STATE), None, login)

    (advice,) = await demo(None)
    assert "`sidekicks-bridge demo --login goose`" in advice and machine.files() == {}
    assert await demo("goose") == await demo(None) == []
    assert (machine.home / ".local/state/sidekicks-bridge/logins/goose/secrets.yaml").is_file()
