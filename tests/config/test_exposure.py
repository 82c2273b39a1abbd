import pytest


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("stateDir: state", "stateDir"),
        ("stateDir: .", "stateDir"),
        ("database: sqlite:///chat.db", "database"),
        ("envFile: secrets.env", "envFile"),
        ("  password: hunter2", "matrix.password"),
        ("  password: hunter2${CHAT_TOKEN}", "matrix.password"),
    ],
)
def test_secrets_and_state_are_refused_inside_a_workspace_and_accepted_beside_it(files, line, key):
    files.write("secrets.env", "")
    files.add(bridge=line)
    assert files.problem().startswith(f"bridge.yaml:6: {key}: ")
    assert "lies inside the workspace of coder" in files.problem()

    (files.folder / "work").mkdir()
    files.add(bridge=line, sidekicks="    workspace: work")
    assert files.load().agents["coder"].workspace == files.folder / "work"


def test_the_default_state_folder_is_refused_when_home_is_a_workspace(files):
    files.write("../home/notes", "")
    files.add(sidekicks='    workspace: "~"')
    assert "Set stateDir to a folder outside it" in files.problem()


def test_a_sqlite_url_does_not_make_the_bridge_file_a_secret(files, tmp_path):
    files.add(bridge=f"database: sqlite:///{tmp_path}/project-state/chat.db")
    assert files.load().database == tmp_path / "project-state/chat.db"


@pytest.mark.parametrize(
    ("link", "target", "state"), [("door", "project", "../door/state"), ("project/door", ".", "door/state")]
)
def test_a_link_into_or_out_of_a_workspace_counts(files, tmp_path, link, target, state):
    (tmp_path / link).symlink_to(tmp_path / target)
    files.add(bridge=f"stateDir: {state}")
    assert "lies inside the workspace of coder" in files.problem()


def test_no_variable_may_hand_an_agent_a_chat_secret(files, monkeypatch):
    monkeypatch.setenv("COPY", files.token)
    monkeypatch.setenv("FORGE_TOKEN", "something else")
    files.add(
        bridge="agents: {coder: {passEnv: [CHAT_TOKEN, FORGE_TOKEN, COPY]}}",
        sidekicks=f"    env: {{HEADER: Bearer {files.token}, MODE: fast}}",
    )
    assert files.problems() == [
        "bridge.yaml:6: agents.coder.passEnv[0]: CHAT_TOKEN would give the agent "
        "one of the bridge's secrets. Remove it",
        "bridge.yaml:6: agents.coder.passEnv[2]: COPY would give the agent one of the bridge's secrets. Remove it",
        "sidekicks.yaml:5: agents[0].env.HEADER: would give the agent one of the bridge's secrets. Remove it",
    ]


def test_a_short_password_inside_another_word_is_not_taken_for_the_secret(files, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "bot")
    files.add(sidekicks="    env: {MODE: robot}")
    assert files.load().agents["coder"].env == {"MODE": "robot"}
