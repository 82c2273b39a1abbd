import json

import pytest

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.problems import ConfigError

AGENT = {"name": "coder", "command": "goose", "title": "Rédacteur", "icon": "🤖"}
JSON = {"version": 1, "agents": [AGENT]}
YAML = "version: 1\nagents:\n- name: coder\n  command: goose\n  title: Rédacteur\n  icon: 🤖\n"


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n"),
        f"---\n{YAML}...\n",
        json.dumps(JSON, indent="\t"),
        json.dumps(JSON, separators=(",", ":"), ensure_ascii=False),
        "\ufeff" + json.dumps(JSON, indent=2).replace("\n", "\r\n"),
    ],
)
def test_how_a_file_was_saved_changes_nothing(files, text):
    files.write("sidekicks.yaml", text)
    coder = files.load().agents["coder"]
    assert (coder.title, coder.icon) == ("Rédacteur", "🤖")


@pytest.mark.parametrize("title", ["no", "On", "2027-01-02", "2027-13-45", "12:30", "="])
def test_a_title_that_older_yaml_would_convert_stays_text(files, title):
    files.add(sidekicks=f"    title: {title}")
    assert files.load().agents["coder"].title == title


def test_written_keys_win_over_merged_ones(files):
    files.write("sidekicks.yaml", "version: 1\nagents:\n- &a {name: a, command: goose}\n- {name: b, <<: *a}")
    assert {name: agent.command for name, agent in files.load().agents.items()} == {"a": "goose", "b": "goose"}


def bomb(shape: str) -> str:
    levels = (f"a{n + 1}: &a{n + 1} " + shape % ",".join([f"*a{n}"] * 9) for n in range(12))
    return "\n".join(["a0: &a0 {x: y}", *levels])


@pytest.mark.parametrize(
    ("content", "start"),
    [
        pytest.param("", ":1: is empty.", id="empty"),
        pytest.param("# later\n", ":1: is empty.", id="comment"),
        pytest.param("- coder\n", ":1: is not made of `key: value` lines.", id="list"),
        pytest.param(YAML.replace("🤖", "x").encode("cp1252"), ":5: is not UTF-8 text.", id="cp1252"),
        pytest.param(YAML.encode("utf-16"), ":1: is not UTF-8 text.", id="utf-16"),
        pytest.param(YAML + "\x07", ":7: holds a control character.", id="control"),
        pytest.param(YAML.replace(": 1", ":1"), ":1: this is not `key: value`.", id="no space"),
        pytest.param(YAML.replace(": 1", ":\xa01"), ":1: version: a no-break space", id="no-break space"),
        pytest.param(YAML + "---\n" + YAML, ":7: a second document", id="two documents"),
        pytest.param(f"```yaml\n{YAML}```\n", ":1: a Markdown fence", id="fence"),
        pytest.param('{\n  // ours\n  "version": 1\n}', ":2: neither JSON nor YAML has //", id="JSON comment"),
        pytest.param("%YAML 1.9\n---\n" + YAML, ": is not valid YAML", id="future YAML"),
        pytest.param(YAML + "#" * 2**20, ": is larger than 1 MB.", id="large"),
        pytest.param(bomb("[%s]"), ":1: holds too many values", id="alias bomb"),
        pytest.param(bomb("{<<: [%s]}"), ":1: holds too many values", id="merge bomb"),
        pytest.param("a: &a [*a]", ":1: holds too many values", id="alias loop"),
        pytest.param("&a {<<: *a}", ":1: holds too many values", id="merge loop"),
        pytest.param("- " * 5000, ":1: holds too many values", id="deep"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(files, content, start):
    files.write("sidekicks.yaml", content)
    assert files.problem().startswith(f"sidekicks.yaml{start}")


def test_a_folder_or_nothing_in_place_of_a_file_says_so(files):
    files.sidekicks.unlink()
    assert files.problem().startswith("bridge.yaml:1: sidekicks: sidekicks.yaml cannot be found.")
    files.sidekicks.mkdir()
    assert files.problem() == "sidekicks.yaml: is a folder. Give the path of a file"
    files.bridge.unlink()
    assert files.problem().startswith("bridge.yaml: does not exist.")


def test_a_file_under_another_name_is_pointed_to(files, monkeypatch):
    monkeypatch.chdir(files.folder)
    with pytest.raises(ConfigError, match=r"sidekicks\.yaml: is a Sidekicks file\. Name the bridge\.yaml"):
        load(files.sidekicks)
    files.sidekicks.rename("sidekicks.yml")
    assert files.problem().endswith("Set sidekicks to sidekicks.yml, or rename it")
    files.bridge.rename("bridge.yaml.txt")
    with pytest.raises(ConfigError, match=r"Name bridge\.yaml\.txt with -c"):
        load(None)
    (files.folder / "bridge.yaml.txt").unlink()
    with pytest.raises(ConfigError, match="Run `sidekicks-bridge init`"):
        load(None)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('KEY="sk-secret', "is not NAME=value"),
        ("KEY: sk-secret", "is not NAME=value"),
        ("set KEY=sk-secret", "is not NAME=value"),
        ("sk-secret", "is not NAME=value"),
        ("KEY=“sk-secret”", "is in curly quotes"),
    ],
)
def test_a_line_of_the_env_file_is_never_dropped_in_silence(files, line, problem):
    path = files.write("../secrets.env", f"# Ours\r\nexport PASSWORD = a$b\r\n\r\n{line}\r\nLAST=1\r\n")
    files.add(bridge="  password: ${PASSWORD}\nenvFile: ../secrets.env")
    assert f"secrets.env:4: {problem}" in files.problem() and "sk-secret" not in files.problem()
    path.write_text(path.read_text().replace(line, ""))
    assert files.load().env_file_values == {"PASSWORD": "a$b", "LAST": "1"}


def test_a_token_loses_its_line_end_and_a_dollar_that_is_text_stays(files, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", f"{files.token}\r\n")
    files.add(
        bridge="  password: $ecret1\nagents: {coder: {mcpServers: [{name: a, command: sh, args: [-c, $HOME/a]}]}}"
    )
    files.write("sidekicks.yaml", f"{YAML}  workspace: ../work")
    files.write("../work/file", "")
    assert files.load().secrets == {files.token, "$ecret1"}
    monkeypatch.setenv("CHAT_TOKEN", f"Bearer {files.token}")
    assert "matrix.accessToken: holds a space" in files.problem()
