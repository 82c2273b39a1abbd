from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from sidekicks_bridge.config.schema import schemas

IN_A_CONTAINER = "    runtime: {type: container, container: box}"


def test_an_agent_is_confined_and_has_four_processes_by_default(files):
    agent = files.load().agents["coder"]
    assert (agent.confined, agent.confine_read, agent.confine_write) == (True, (), ())
    assert agent.settings.max_processes == 4


@pytest.mark.parametrize(("value", "confined"), [("true", True), ("false", False), ("{}", True)])
def test_confinement_is_switched_on_and_off(files, value, confined):
    files.add(bridge=f"agents: {{coder: {{confine: {value}, maxProcesses: 2}}}}")
    agent = files.load().agents["coder"]
    assert (agent.confined, agent.settings.max_processes) == (confined, 2)


def test_a_local_agents_paths_start_from_home_or_the_file(files, tmp_path):
    files.add(bridge="agents: {coder: {confine: {read: [~/.rustup, ../sdk], write: [/var/cache/ccache]}}}")
    agent = files.load().agents["coder"]
    assert agent.confine_read == (tmp_path / "home/.rustup", tmp_path / "sdk")
    assert agent.confine_write == (Path("/var/cache/ccache"),)


def test_paths_in_a_container_are_its_own_and_must_be_absolute(files, tmp_path):
    files.add(bridge=f"agents: {{coder: {{confine: {{write: [{tmp_path}]}}}}}}", sidekicks=IN_A_CONTAINER)
    assert files.load().agents["coder"].confine_write == (tmp_path,)
    files.add(bridge="agents: {coder: {confine: {read: [~/.rustup]}}}", sidekicks=IN_A_CONTAINER)
    assert "agents.coder.confine.read[0]: ~/.rustup is not an absolute path" in files.problem()


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("confine: yes", "confine: is not a value that this key takes. Write true, false or {read:"),
        ("confine: [/opt]", "confine: is not a value that this key takes."),
        ("confine: {reed: [/opt]}", "confine.reed: is not a known key. Did you mean read?"),
        ("confine: {read: /opt}", "confine.read: must be a list."),
        ("confine: {write: ['']}", "confine.write[0]: is empty."),
        ("maxProcesses: 0", "maxProcesses: is too small. Write 1 or more"),
    ],
)
def test_a_wrong_value_is_explained(files, settings, problem):
    files.add(bridge=f"agents: {{coder: {{{settings}}}}}")
    assert files.problem().startswith(f"bridge.yaml:6: agents.coder.{problem}")


@pytest.mark.parametrize(
    ("access", "path", "problem"),
    [
        ("read", "../a/state", "would open the state folder"),
        ("read", "../a/state/matrix/keys.db", "would open the state folder"),
        ("read", "../link/matrix", "would open the state folder"),
        ("write", "../b/chat.db", "would open the database"),
        ("read", "../c/secrets.env", "would open the secrets file"),
        ("write", "../a", "contains the state folder"),
        ("write", "../b", "contains the database"),
        ("write", "../c", "contains the secrets file"),
        ("read", "..", None),
        ("write", "../a/state-of-another", None),
    ],
)
def test_no_path_opens_the_state_or_the_secrets(files, tmp_path, access, path, problem):
    files.write("../c/secrets.env", "")
    (tmp_path / "link").symlink_to(tmp_path / "a/state")
    private = "stateDir: ../a/state\ndatabase: sqlite:///../b/chat.db\nenvFile: ../c/secrets.env"
    files.add(bridge=f"agents: {{coder: {{confine: {{{access}: [{path}]}}}}}}\n{private}")
    if problem:
        assert files.problem().startswith(f"bridge.yaml:6: agents.coder.confine.{access}[0]: {problem}")
    else:
        assert files.load().agents["coder"].confined


def test_a_bridge_file_with_a_password_in_it_is_a_secrets_file(files):
    files.write("work/notes", "")
    lines = "  password: hunter2\nagents: {coder: {confine: {read: [bridge.yaml]}}}"
    files.add(bridge=lines, sidekicks="    workspace: work")
    assert "would open the secrets file bridge.yaml" in files.problem()


def test_the_schema_takes_the_same_values():
    validator = Draft202012Validator(schemas()["bridge.schema.json"])
    values = [True, False, {"read": ["/opt"]}, None, "yes", {"reed": []}]
    valid = [validator.is_valid({"version": 1, "agents": {"coder": {"confine": value}}}) for value in values]
    assert valid == [True, True, True, False, False, False]
