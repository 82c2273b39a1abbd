import sys
from pathlib import Path

import platformdirs
import pytest

from sidekicks_bridge.config.confine import ConfineSettings
from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.problems import ConfigError


def test_the_smallest_files_get_the_defaults(files):
    config = files.load()
    bridge, coder = config.bridge, config.agents["coder"]
    assert (bridge.follow_up, bridge.approval_timeout, bridge.catch_up) == ("auto", 600, 3600)
    assert (bridge.drain_timeout, bridge.turn_silence, bridge.retention) == (10, 900, 720 * 3600)
    assert config.sidekicks.limits.model_dump() == {"max_running_agents": 2, "stop_idle_agents_after": 600}
    assert (coder.title, coder.command, coder.workspace, coder.place.kind) == ("coder", "goose", files.folder, "local")
    assert {key: value for key, value in coder.settings if value} == {
        "confine": ConfineSettings(),
        "max_processes": 4,
        "max_concurrent_turns": 8,
        "max_sessions": 50,
        "after_stop_timeout": 30,
        "isolation": "none",
        "max_background_time": 3600,
        "chat_tools": True,
        "autonomy": "ask",
        "check_timeout": 900,
        "max_fix_attempts": 2,
    }
    assert (coder.settings.users, coder.settings.approvers) == (None, None)
    assert (bridge.max_handoffs, bridge.budgets, config.schedules) == (4, [], ())
    assert config.state_dir == platformdirs.user_state_path("sidekicks-bridge")
    assert config.database == config.state_dir / "state.db"
    assert config.files == (files.bridge, files.sidekicks)


def test_paths_start_from_their_own_file_and_keep_their_links(files):
    files.add(bridge="sidekicks: team/agents.json\nstateDir: ~/state\ndatabase: sqlite:///data/chat.db")
    files.write(
        "team/agents.json",
        '{"version": 1, "agents": [{"name": "coder", "command": "./python", "args": ["./agent.py", "${HOME}"],'
        ' "afterStop": ["../unload", "./model"], "workspace": "work"}]}',
    )
    team = files.folder / "team"
    (team / "work").mkdir()
    (team / "python").symlink_to(sys.executable)
    config = files.load()
    coder = config.agents["coder"]
    assert (coder.command, coder.args) == (str(team / "python"), ("./agent.py", "${HOME}"))
    assert (coder.after_stop, coder.workspace) == ((str(files.folder / "unload"), "./model"), team / "work")
    assert (config.state_dir, config.database) == (Path.home() / "state", files.folder / "data/chat.db")


def test_without_a_path_the_current_folder_comes_before_the_users(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match="name it with -c"):
        load(None)
    personal = platformdirs.user_config_path("sidekicks-bridge") / "bridge.yaml"
    files.write(personal, f"{files.bridge.read_text()}sidekicks: {files.sidekicks}")
    assert load(None).files[0] == personal
    monkeypatch.chdir(files.folder)
    assert load(None).files[0] == files.bridge


@pytest.mark.parametrize(("text", "seconds"), [("1h30m", 5400), ("0.5s", 0.5), ("250ms", 0.25), ("0", 0), ('"0"', 0)])
def test_a_duration_becomes_seconds(files, text, seconds):
    files.add(sidekicks=f"limits: {{stopIdleAgentsAfter: {text}}}")
    assert files.load().sidekicks.limits.stop_idle_agents_after == seconds


def test_matrix_rooms_become_lists_and_ids_keep_their_case(files):
    files.add(
        bridge='  rooms: {dev: "#dev:example.org", ops: ["!AbC", "!abc", "!x:example.org"]}',
        sidekicks="channels: [{name: dev}, {name: ops}]",
    )
    files.write("bridge.yaml", files.bridge.read_text().replace("matrix.example.org", "[::1]:8008/chat/"))
    _, matrix = files.load().platforms["matrix"]
    assert matrix.rooms == {"dev": ["#dev:example.org"], "ops": ["!AbC", "!abc", "!x:example.org"]}
    assert matrix.homeserver == "https://[::1]:8008/chat"


def test_a_variable_comes_from_the_environment_then_from_the_env_file(files):
    files.add(bridge="  password: ${CHAT_PASSWORD}\nenvFile: ../secrets.env")
    env_file = files.write("../secrets.env", "\ufeffCHAT_PASSWORD=é${HOME}x\r\nexport CHAT_TOKEN='overridden'\r\n")
    config = files.load()
    assert config.secrets == {files.token, "é${HOME}x"}
    assert config.env_file_values == {"CHAT_PASSWORD": "é${HOME}x", "CHAT_TOKEN": "overridden"}
    assert config.environment["CHAT_TOKEN"] == files.token
    assert config.files[2] == env_file.resolve()
    assert files.token not in repr(config)


def test_an_unset_or_empty_variable_is_named(files, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "")
    assert files.problem().startswith("bridge.yaml:5: matrix.accessToken: the variable CHAT_TOKEN is empty.")
    monkeypatch.delenv("CHAT_TOKEN")
    assert files.problem().startswith("bridge.yaml:5: matrix.accessToken: the variable CHAT_TOKEN is not set.")
