import json
import re
import subprocess
import sys

from tests.support.bridge import make_repository


def check(files, *python_options):
    command = [sys.executable, *python_options, "-m", "sidekicks_bridge", "check", "-c", str(files.bridge)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_a_valid_configuration_is_summarised(files):
    files.add(
        bridge='  users: ["*:example.org"]\n  rooms: {dev: "#dev:example.org"}',
        sidekicks=f"    args: [acp, two words]\n    env: {{PATH: {files.folder}}}\n"
        "channels: [{name: dev, agents: [coder]}]",
    )
    files.write("goose", "").chmod(0o755)
    result = check(files)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"@coder: goose acp 'two words'  (in {files.folder})" in result.stdout
    assert "  dev: @coder\n    matrix: #dev:example.org\n" in result.stdout


def test_problems_exit_with_2(files):
    files.add(bridge="catchUp: soon", sidekicks="    title: 7")
    result = check(files)
    assert (result.returncode, result.stdout) == (2, "")
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == [f"{files.bridge}:6", f"{files.sidekicks}:5"]


def test_what_leaves_other_agents_working_is_only_a_warning(files, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    files.write(
        "sidekicks.yaml",
        "version: 1\nagents:\n- {name: lost, command: ./gone}\n"
        "- {name: boxed, command: /in/qwen, args: [é], runtime: {type: sbx, sandbox: box}}",
    )
    result = check(files)
    lost, boxed, no_acp, nobody = result.stderr.splitlines()
    assert result.returncode == 0
    assert lost.startswith(f"warning: @lost: {files.folder}/gone is not found")
    assert boxed.startswith("warning: @boxed: sbx is not found")
    assert "given on stdin to: sbx exec -i box sh -c" in result.stdout
    assert no_acp.startswith("warning: @boxed: Qwen Code serves ACP when started as `qwen --acp`.")
    assert nobody.startswith("warning: matrix: users and admins are empty")


def test_checking_imports_no_sdk(files):
    imported = {line.split("|")[-1].strip() for line in check(files, "-X", "importtime").stderr.splitlines()}
    assert "sidekicks_matrix.settings" in imported
    assert not imported & {"nio", "acp", "aiohttp", "sqlalchemy"}


def test_budgets_and_next_runs_are_listed(files):
    files.add(
        bridge="  rooms: {dev: '!a'}\n"
        "budgets: [{person: '*', turns: 20, cost: 2.5, per: day}, {agent: coder, turns: 1, per: month}]\n"
        "schedules: [{cron: 0 9 1 1 *, timeZone: Asia/Tokyo, room: dev, agent: coder, prompt: Hi, owner: '@a:b'}]",
        sidekicks="channels: [{name: dev}]",
    )
    result = check(files)
    assert "  each person: 20 turns and 2.5 USD a day\n  agent coder: 1 turn a month\n" in result.stdout
    assert re.search(r"@coder in !a, next \w+ \d{4}-01-01 09:00:00 \(Asia/Tokyo\)", result.stdout)
    assert "warning: schedules[0]: @coder is not in the channel dev" in result.stderr


def test_what_each_agent_can_reach_is_listed_and_no_state_is_made(files, monkeypatch, tmp_path):
    home = tmp_path / "own-home"
    for name in ("tool/bin", "tool/lib", "data", "cache", "plain", "tmp"):
        (home / name).mkdir(parents=True)
    (home / "tool/bin/agent").touch(0o755)
    make_repository(home / "project")
    for name, value in {"HOME": home, "TMPDIR": home / "tmp", "PATH": "/usr/bin:/bin"}.items():
        monkeypatch.setenv(name, str(value))
    workspaces = {"shared": "plain", "trees": "project", "free": "plain", "far": "plain"}
    agents = [{"name": name, "command": "~/tool/bin/agent", "workspace": f"~/{at}"} for name, at in workspaces.items()]
    settings = {
        "shared": {"confine": {"read": ["~/data", "~/missing"], "write": ["~/cache"]}},
        "trees": {"isolation": "worktree"},
        "free": {"confine": False},
        "far": {"runAs": "other", "confine": {"read": ["/srv/data"]}},
    }
    files.add(bridge=f"agents: {json.dumps(settings)}")
    files.write("sidekicks.yaml", json.dumps({"version": 1, "agents": agents}))
    before = set(tmp_path.rglob("*"))
    result = check(files)

    assert result.returncode == 0, result.stderr
    shared, trees, free, far = result.stdout.split("\n  @")[1:]
    assert shared.splitlines()[1:] == [
        "    reads: the system, ~/data, ~/tool/{bin,lib}",
        "    writes: its room's HOME, temporary folder and attachments, ~/cache",
        "    in an open room, or the only room with this workspace: writes ~/plain",
        "    in a direct message or another private room: reads ~/plain; writes a folder of its own",
    ]
    assert "in every room: reads ~/project; writes that room's worktrees" in trees and "~/data" not in trees
    assert "NOT CONFINED" in free and "reads:" not in free
    assert "confined if account other allows it" in far and "/srv/data" in far
    assert set(tmp_path.rglob("*")) == before
