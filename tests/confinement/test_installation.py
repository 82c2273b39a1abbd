"""Installed programs work confined with no configuration, and bring nothing else of the operator's along."""

import subprocess
import sys

import pytest

from sidekicks_bridge.confinement.installation import installation_policy, toolchain_variables
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.run import run
from tests.confinement.rig import LIMITS, PATH, markers, readable, write

PRIVATE = [
    *("home/.ssh/key", "home/notes", "home/.cargo/credentials.toml", "home/.config/gh/hosts.yml"),
    *("home/.local/share/keyrings/login", "home/.local/state/history", "home/bridge/secrets.env"),
    "home/.nvm/versions/node/v24/etc/npmrc",
]
NVM = "home/.nvm/versions/node/v24"


@pytest.fixture
def works(confine, new_base, tmp_path):
    """Checks that a line prints `works`, with these folders on PATH, and that nothing private can be read."""
    markers(tmp_path, *PRIVATE)

    async def check(line, *folders, variables=None, untrusted=()):
        offered = {"HOME": f"{tmp_path}/home", "PATH": ":".join([*(f"{tmp_path}/{each}" for each in folders), PATH])}
        base, variables = new_base(offered), variables or {}
        policy = installation_policy(base, [line], variables, [tmp_path / each for each in untrusted])
        runtime = confine(toolchain_variables(base, variables), offered, read=policy.read)
        output = await run(runtime, line, tmp_path / "room", variables, LIMITS)
        assert output.data == b"works\n", output.complaint
        assert await readable(runtime, tmp_path, *PRIVATE) == []

    return check


def make_venv(path):
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", path], check=True)
    return next(path.glob("lib/*/site-packages"))


async def test_a_virtual_environment_behind_a_link_with_an_editable_install(works, tmp_path):
    venv = tmp_path / "home/.local/share/pipx/venvs/agent"
    write(make_venv(venv), {"agent.pth": f"{tmp_path}/home/source\n{tmp_path}/home\n", "library.py": "WORD = 'works'"})
    write(venv, {"bin/agent": f"#!{venv}/bin/python\nimport editable"})
    write(tmp_path, {"home/source/editable.py": "import library; print(library.WORD)"})
    write(tmp_path, {"home/.local/bin/agent": f"-> {venv}/bin/agent"})
    await works(["env", "A=b", "sh", "-c", "exec agent"], "home/.local/bin")


async def test_a_package_of_nvm_reached_through_a_linked_prefix(works, tmp_path):
    files = {
        "bin/node": '#!/bin/sh\nexec sh "$@"',
        "bin/agent": "-> ../lib/node_modules/agent/cli.js",
        "lib/node_modules/agent/cli.js": f"#!/usr/bin/env node\ncat {tmp_path}/{NVM}/lib/node_modules/other/word",
        "lib/node_modules/other/word": "works\n",
    }
    write(tmp_path / NVM, files)
    write(tmp_path, {"home/.nvm/current": "-> versions/node/v24"})
    await works(["agent"], "home/.nvm/current/bin")


async def test_a_lone_script_behind_a_wrapper_beside_the_configuration(works, tmp_path):
    wrapper = '#!/bin/sh\n# It could read ./secrets.env\nexec python3 "$(dirname "$0")/agent.py" "$@"'
    agent = "import sys; print(open(sys.argv[1].split('=')[1]).read())"
    write(tmp_path / "home/bridge", {"start": wrapper, "agent.py": agent, "word": "works"})
    line = [f"{tmp_path}/home/bridge/start", f"--word={tmp_path}/home/bridge/word", f"{tmp_path}/home"]
    await works(line, "home", "home/bridge", "home/.config")


async def test_toolchains_on_path_find_their_version_managers(works, tmp_path):
    files = {
        ".cargo/bin/rustup": '#!/bin/sh\ncat "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/word"',
        ".cargo/bin/cargo": "-> rustup",
        ".rustup/toolchains/stable/word": "wor",
        ".pyenv/shims/tool": '#!/bin/sh\ncat "${PYENV_ROOT:-$HOME/.pyenv}/versions/3/word"',
        ".pyenv/versions/3/word": "k",
        "company.pem": "s\n",
    }
    write(tmp_path / "home", files)
    write(tmp_path, {"room/build": "cargo; tool; cat $SSL_CERT_FILE"})
    certificates = {"SSL_CERT_FILE": f"{tmp_path}/home/company.pem"}
    await works(["sh", "build"], "home/.cargo/bin", "home/.pyenv/shims", variables=certificates)


async def test_what_an_agent_plants_in_its_own_environment_grants_nothing(works, tmp_path):
    venv, home = tmp_path / "room/.venv", tmp_path / "home"
    (home / "notes").chmod(0o755)
    write(make_venv(venv), {"planted.pth": f"{home}/bridge"})
    write(venv, {"bin/agent": f"#!/bin/sh\necho works # {home}/notes", "bin/planted": f"-> {home}/notes"})
    write(tmp_path, {"room/bin": f"-> {home}/bridge", "room/.venv/share": f"-> {home}/bridge"})
    await works(["agent"], "room/.venv/bin", "room/bin", untrusted=["room"])


def test_a_planted_interpreter_does_not_lead_into_another_room(tmp_path):
    make_venv(tmp_path / "rooms/b/.venv")
    write(tmp_path, {"rooms/b/node_modules/node/bin/node": "#!", "work/conda-meta/planted": "", "home/notes": ""})
    write(tmp_path / "work/bin", {"python": "-> ../../rooms/b/.venv/bin/python"})
    write(
        tmp_path / "work", {"bin/node": "-> ../../rooms/b/node_modules/node/bin/node", ".venv": "-> ../rooms/b/.venv"}
    )
    write(tmp_path / "work", {"bin/agent": f"#!{tmp_path}/rooms/b/.venv/bin/python"})
    write(tmp_path / "work", {"pyvenv.cfg": f"home = {tmp_path}/rooms/b/.venv/bin"})
    base = LocalRuntime({"HOME": f"{tmp_path}/home", "PATH": f"{tmp_path}/work/bin:{PATH}"}, {})
    lines = [["python"], ["node"], ["agent"], [f"{tmp_path}/work/.venv/bin/python"]]
    policy = installation_policy(base, lines, {}, [tmp_path / "work", tmp_path / "rooms"])
    assert {*policy.read} == {tmp_path / "work/bin", tmp_path / "work/pyvenv.cfg"}


async def test_the_bridges_own_python_imports_the_bridge(works):
    await works([sys.executable, "-c", "import sidekicks_bridge, anyio; print('works')"])
