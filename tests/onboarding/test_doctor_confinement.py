import shutil

import pytest

from tests.onboarding.machine import NO_LANDLOCK, doctor, path_with_bwrap
from tests.support.backends import path_for

# It passes the bridge's own trial, and then shows every file.
LEAKS_LATER = f"""
case "$*" in *denied/marker*) exec {shutil.which("bwrap")} "$@" ;; esac
while [ "$1" != -- ]; do shift; done; shift; exec "$@"
"""


def with_secrets(bridge):
    for name in ("home", "private"):
        (bridge.folder / name).mkdir()
    (bridge.folder / "private/secrets.env").touch(0o600)
    bridge.settings["envFile"] = "private/secrets.env"
    bridge.write()
    return bridge


@pytest.mark.parametrize("backend", ["bubblewrap", "Landlock"])
async def test_it_proves_confinement_names_what_is_out_of_reach_and_leaves_nothing(
    slack, new_bridge, tmp_path, backend
):
    for name in ("key.json", "granted.json", "server.toml", "data/tool", "data/notes"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch(0o755 if name == "data/tool" else 0o644)
    variables = {"KEY": f"{tmp_path}/key.json", "GRANTED": f"{tmp_path}/granted.json", "DATA": f"{tmp_path}/data"}
    variables |= {"OWN": "~/own.toml", "URL_PATH": "/no-such/v1"}
    server = {"name": "docs", "command": f"{tmp_path}/data/tool", "env": {"CONFIG": f"{tmp_path}/server.toml"}}
    bridge = with_secrets(
        new_bridge(
            slack,
            agents={"coder": {"env": variables}},
            per_agent={"coder": {"confine": {"read": [variables["GRANTED"]]}, "mcpServers": [server]}},
            env={"PATH": path_for(backend, tmp_path / "fake")},
        )
    )
    (bridge.folder / "home/own.toml").touch()
    before = set(tmp_path.rglob("*"))
    done = await doctor(bridge)

    assert done.status == 0, done.text
    places = "in the state folder, beside the secrets file, in your HOME or in another room"
    assert f"confined by {backend}: it reads a marker in its own room, and none {places}." in done.text
    unreachable = [line.partition("cannot reach ")[2] for line in done.text.splitlines() if "cannot reach " in line]
    assert unreachable == [
        f"{tmp_path}/key.json, which its variable KEY names.",
        f"{tmp_path}/data, which its variable DATA names.",
        "~/own.toml, which its variable OWN names.",
        f"{tmp_path}/server.toml, which its MCP server docs names.",
    ]
    (started,) = bridge.events("started")
    assert started["env"]["SIDEKICKS_CONFINEMENT"] == backend
    assert started["env"]["HOME"].startswith(f"{bridge.folder}/state/doctor-")
    assert set(tmp_path.rglob("*")) == before


async def test_markers_that_can_be_read_are_a_failure(slack, new_bridge, tmp_path):
    path_for("bubblewrap", tmp_path)
    done = await doctor(with_secrets(new_bridge(slack, env={"PATH": path_with_bwrap(tmp_path / "fake", LEAKS_LATER)})))
    places = "in the state folder, beside the secrets file, in your HOME and in another room"
    assert done.status == 1 and f"bubblewrap does not confine it: it can read a marker {places}." in done.text, (
        done.text
    )
    assert "It is confined" not in done.text


async def test_a_folder_that_the_operator_granted_is_only_a_warning(slack, new_bridge):
    done = await doctor(with_secrets(new_bridge(slack, per_agent={"coder": {"confine": {"read": ["private"]}}})))
    assert done.status == 0 and "warning It can read a marker beside the secrets file" in done.text, done.text
    assert "none in the state folder, in your HOME or in another room." in done.text


async def test_with_no_backend_it_fails_names_the_fix_and_starts_nothing(slack, new_bridge, tmp_path):
    bridge = new_bridge(slack, env={"PATH": path_with_bwrap(tmp_path / "fake")})
    done = await doctor(bridge, prefix=NO_LANDLOCK)
    assert done.status == 1 and "FAILED  The bridge refuses to run it." in done.text, done.text
    assert "No permissions" in done.text and "no Landlock" in done.text and "Fix: Install bubblewrap" in done.text
    assert not bridge.events("started")
