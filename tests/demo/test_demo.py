import json
import os
import subprocess

import psutil

from sidekicks_bridge.config.load import load
from sidekicks_bridge.demo.files import agents_for, write_files
from tests.support.bridge import PROGRAM

MATRIX = {"matrix": {"homeserver": "http://127.0.0.1:1", "user": "@b:x", "accessToken": "${T}", "admins": ["@a:x"]}}


def test_with_no_terminal_it_plays_one_exchange_and_leaves_nothing(tmp_path):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "TMPDIR": str(tmp_path), "LANG": "C.UTF-8"}
    (own := tmp_path / "secrets.py").write_text("raise SystemExit('a file of the project was imported')")
    command = [PROGRAM, "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    marks = ["password", "you │ @shell", "asks for permission", "you │ !approve", "│ step 3", "Exit status 0."]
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
    (own / "sidekicks.yaml").write_text(json.dumps({"version": 1, "agents": [boxed]}))
    (own / "bridge.yaml").write_text(
        json.dumps({"version": 1, "agents": {"boxed": {"passEnv": ["X"], "hostLauncher": True}}, **MATRIX})
    )
    theirs = load(own / "bridge.yaml")
    ours = load(write_files(demo, agents_for(demo / "scratch", theirs), MATRIX, theirs))
    assert ours.agents["boxed"] == theirs.agents["boxed"]
    assert list(ours.agents) == ["boxed", "shell"]
    assert ours.state_dir != theirs.state_dir
