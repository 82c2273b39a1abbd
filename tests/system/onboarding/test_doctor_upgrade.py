import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from sidekicks_bridge.config.load import load
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.onboarding.doctor.state import ReadOnlyAdapterHost, running_agents
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.workspace.worktrees import ensure_worktree
from tests.onboarding.machine import doctor
from tests.store.test_earlier_states import STATES
from tests.support.bridge import make_repository

UPGRADE = "The upgrade from 0.1.0"


def git(folder, *words):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True)


async def test_each_step_is_named_until_it_is_taken(slack, new_bridge):
    bridge = new_bridge(slack, agents={"coder": {}, "other": {}})
    make_repository(work := bridge.folder / "work")
    old = await ensure_worktree(LocalRuntime(bridge.env, {}), work, "0123456789ab", None)
    git(old, "commit", "--allow-empty", "-m", "Private")
    git(work, "gc")
    done = await doctor(bridge)
    assert done.status == 0 and done.of[UPGRADE].count("when it next starts") == 1, done.text
    assert old.exists()

    await bridge.start()
    await slack.ask("@coder hello", "echo: hello")
    rooms = list((bridge.folder / "state/rooms").iterdir())
    done = await doctor(bridge)
    assert done.status == 0 and "when it next starts" not in done.text, done.text
    assert f"{bridge.folder}/state/unclaimed" in done.of[UPGRADE] and "gc --prune=now" in done.of[UPGRADE]
    assert list((bridge.folder / "state/rooms").iterdir()) == rooms

    git(work, "gc", "--prune=now")
    shutil.rmtree(bridge.folder / "state/unclaimed")
    assert UPGRADE not in (await doctor(bridge)).of

    (work / ".sidekicks/files/0123456789ab").mkdir(parents=True)
    done = await doctor(bridge)
    assert done.status == 1 and "has not moved them" in done.of[UPGRADE], done.text


async def test_a_workspace_that_the_bridge_would_refuse_is_refused_with_the_real_record(slack, new_bridge, tmp_path):
    bridge = new_bridge(slack)
    await bridge.start()
    await slack.ask("@coder hello", "echo: hello")
    make_repository(tmp_path / "elsewhere")
    (bridge.folder / "work/.git").write_text(f"gitdir: {tmp_path}/elsewhere/.git\n")
    done = await doctor(bridge)
    assert done.status == 1 and f"deleting {bridge.folder}/state/workspaces/" in done.text, done.text


async def test_a_login_of_the_operators_is_named_until_the_agent_has_its_own(machine, on_slack):
    machine.install("goose")
    (tokens := machine.home / ".config/goose/chatgpt_codex/tokens.json").parent.mkdir(parents=True)
    tokens.write_text(json.dumps({"access_token": "made-by-the-test"}))
    await machine.run("init", *on_slack)
    assert "Fix: Run `sidekicks-bridge login goose`." in (await machine.run("doctor")).text
    assert (await machine.run("login", "goose")).status == 0
    done = await machine.run("doctor")
    assert done.status == 0 and "warning" not in done.text, done.text


async def test_an_older_state_is_a_note_and_is_read_but_not_migrated(slack, new_bridge):
    bridge = new_bridge(slack)
    (bridge.folder / "state").mkdir(0o700)
    with closing(sqlite3.connect(state := bridge.folder / "state/state.db")) as database:
        database.executescript((STATES / "0001.sql").read_text())
    before = state.read_bytes()
    done = await doctor(bridge)
    assert done.status == 0 and "note    An older version wrote the state." in done.text, done.text

    config = load(bridge.folder / "bridge.yaml")
    host = ReadOnlyAdapterHost("slack", config, Masker(), may_write=True)
    assert (host.recall("room #dev"), running_agents(config)) == ("C6AD61A95B0", {"coder"})
    assert not host.keep("login", "new") and state.read_bytes() == before
