import shutil
import sys
from contextlib import suppress

import pytest

from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.cli.backup import backup as backup_command
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.adapter_host import StoredAdapterHost
from sidekicks_bridge.store.backup import back_up
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.state_dir import hold_state
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from tests.store.story import Story, restore
from tests.support.faults import faults_for

THREAD = Thread("p", "!r", "$m")


def ask(store, entry=1):
    store.turns.add(TurnRow(THREAD, "coder", "@a", "A", entry, "hi"))


def serve(folder, database):
    """What a start does. Gives how many turns it would run."""
    with hold_state(folder, database), open_database(database) as db:
        StoredAdapterHost("p", folder, store := Store(db), Masker())
        return len(store.turns.unfinished())


async def test_after_a_restore_no_turn_runs_twice_and_nothing_is_said_twice(slack, new_bridge, cleanup):
    await faults_for(slack, cleanup)
    bridge = await new_bridge(slack).start()
    story = Story(slack, bridge)
    backup = await story.until_the_loss()
    assert [file.stat().st_mode & 0o777 for file in backup.parent.iterdir()] == [0o600]
    restore(bridge, backup)
    await bridge.start()
    await story.after_the_restore()


@pytest.mark.parametrize(
    ("place", "told"),
    [
        ("bridge.yaml", "overwrites nothing"),
        ("dangling", "overwrites nothing"),
        ("work", "inside the workspace of coder"),
        ("link/copy.db", "inside the workspace of coder"),
        ("nowhere/", "no folder"),
        ("copy.db", "no state"),
    ],
)
async def test_a_backup_is_refused_with_its_reason_and_leaves_nothing(slack, new_bridge, capsys, place, told):
    bridge = new_bridge(slack)
    bridge.write()
    (bridge.folder / "link").symlink_to("work")
    (bridge.folder / "dangling").symlink_to("absent")
    before = set(bridge.folder.rglob("*"))
    with pytest.raises(SystemExit):
        backup_command(f"{bridge.folder}/{place}", config=bridge.folder / "bridge.yaml")
    assert told in capsys.readouterr().err
    assert set(bridge.folder.rglob("*")) == before


def test_a_restore_overwrites_nothing_and_takes_no_damaged_file(database, tmp_path):
    with open_database(tmp_path / "other.db") as db:
        ask(Store(db))
    whole = (tmp_path / "other.db").read_bytes()
    for damaged in (b"", b"text", whole[: len(whole) // 2]):
        (tmp_path / "restore.db").write_bytes(damaged)
        with pytest.raises(StateError, match=r"restore\.db"):
            serve(tmp_path, database)
    with open_database(database) as db:
        ask(Store(db))
    (tmp_path / "restore.db").write_bytes(whole)
    with pytest.raises(StateError, match="nothing is overwritten"):
        serve(tmp_path, database)
    assert (tmp_path / "restore.db").read_bytes() == whole


def test_a_restored_state_gives_out_no_id_that_is_still_referred_to(database, tmp_path):
    with open_database(tmp_path / "restore.db") as db:
        ask(Store(db), entry=70)  # Retention has taken the entry.
    with hold_state(tmp_path, database), open_database(database) as db:
        ask(store := Store(db))
        assert [turn.id for turn in store.turns.unfinished()] == [1, 2]
        assert store.transcript.add_message(THREAD, Message("!r", "$m", "@a", "A", "hi"), allowed=True) == 71


def test_a_queued_turn_survives_a_kill_between_the_seals_but_not_a_folder_of_another_moment(
    database, tmp_path, monkeypatch
):
    seal = tmp_path / "p.seal"
    serve(tmp_path, database)
    for lost in (True, False):
        with open_database(database) as db:
            ask(Store(db))
        for _ in range(2):
            with monkeypatch.context() as killed, suppress(TypeError):
                killed.setattr("sidekicks_bridge.store.restore_detection.new_file", None)
                serve(tmp_path, database)
        old = seal.read_text()
        assert serve(tmp_path, database) == 1
        seal.unlink() if lost else seal.write_text(old)
        assert serve(tmp_path, database) == 0


def test_a_kill_right_after_the_seal_is_written_is_no_restore(database, tmp_path, monkeypatch):
    serve(tmp_path, database)
    with open_database(database) as db:
        ask(Store(db))
    word = (tmp_path / "p.seal").read_text()
    with monkeypatch.context() as killed, pytest.raises(SystemExit):
        killed.setattr("sidekicks_bridge.store.atomic_write.flush", lambda path: path == tmp_path and sys.exit())
        serve(tmp_path, database)
    assert (tmp_path / "p.seal").read_text() != word
    assert serve(tmp_path, database) == 1


def test_a_backup_is_known_as_one_even_when_it_is_put_in_the_states_place(tmp_path):
    serve(tmp_path, state := tmp_path / "state.db")
    with open_database(state) as db:
        ask(Store(db))
    back_up(state, [], tmp_path / "copy.db")
    shutil.copy(tmp_path / "copy.db", state)
    assert serve(tmp_path, state) == 0
