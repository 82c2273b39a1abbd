import math
import sqlite3
from contextlib import closing
from datetime import date

import pytest
from sqlalchemy import delete, update

from sidekicks_bridge.store import tables
from sidekicks_bridge.store.audit import Audit
from sidekicks_bridge.store.database import StateError, open_database
from sidekicks_bridge.store.reading import read_database
from sidekicks_bridge.store.usage import Total, Usage

DAY = 86400


@pytest.fixture
def db(tmp_path):
    with open_database(tmp_path / "state.db") as db:
        yield db


def test_usage_adds_up_from_a_day_in_utc_for_any_subject(db):
    usage = Usage(db)
    usage.add(DAY - 1, "ana", "dev", "coder", turns=1, cost=9, currency="USD")
    usage.add(DAY, "ana", "dev", "coder", turns=1, cost=1, currency="usd")
    usage.add(DAY, "ana", "dev", "coder", turns=1, cost=2, currency="USD")
    usage.add(2 * DAY, "bo", "ops", "coder", turns=1, cost=4)
    since = date(1970, 1, 2)
    assert usage.total(since, agent="coder") == Total(3, {"USD": 3, "": 4})
    assert usage.total(since, person="ana") == usage.total(since, channel="dev") == Total(2, {"USD": 3})
    assert usage.total(since, person="ana", channel="ops") == Total(0, {})


def test_small_costs_add_up_exactly_and_impossible_ones_not_at_all(db):
    usage = Usage(db)
    for cost in [*[0.1] * 10, -5, math.nan, math.inf]:
        usage.add(0, "ana", "dev", "coder", turns=1, cost=cost, currency="USD")
    assert usage.total(date.min) == Total(13, {"USD": 1})


@pytest.mark.parametrize("change", [delete(tables.audit), update(tables.audit).values(person="bo")])
def test_an_audit_record_cannot_be_changed_or_deleted(db, change):
    Audit(db).add("ana", "approved")
    with pytest.raises(StateError, match="append-only"):
        db.run(change)
    assert [record.person for record in Audit(db).latest()] == ["ana"]


def test_the_trail_is_read_newest_first_across_pages(db, monkeypatch):
    monkeypatch.setattr("sidekicks_bridge.store.audit._PAGE", 2)
    audit = Audit(db)
    for number in range(8):
        audit.add("ana", "denied" if number % 2 else "asked", detail=str(number))
    assert "".join(record.detail for record in audit.latest(5)) == "76543"
    assert "".join(record.detail for record in audit.latest(action="asked")) == "6420"
    assert list(audit.latest(person="bo")) == []


def test_half_a_character_does_not_keep_a_record_out_of_the_trail(db):
    Audit(db).add("ana", "approved", detail="echo \ud83d")
    assert next(Audit(db).latest()).detail == r"echo \ud83d"


def test_a_reader_sees_the_state_during_and_after_a_run_and_cannot_write(tmp_path):
    path = tmp_path / "odd ?#%41 é" / "state.db"
    with open_database(path) as db, read_database(path) as reader:
        Audit(db).add("ana", "asked")
        assert len(list(Audit(reader).latest())) == 1
    with read_database(path) as reader:
        assert len(list(Audit(reader).latest())) == 1
        with pytest.raises(StateError, match="readonly"):
            Audit(reader).add("ana", "asked")


@pytest.mark.parametrize(("version", "told"), [("9999", "newer version"), ("0000", "older version"), ("", "no state")])
def test_a_reader_leaves_state_of_another_version_untouched(tmp_path, version, told):
    path = tmp_path / "state.db"
    with closing(sqlite3.connect(path)) as other:
        other.executescript(f"CREATE TABLE alembic_version AS SELECT '{version}' AS version_num")
    before = path.read_bytes()
    with pytest.raises(StateError, match=told), read_database(path):
        pass
    assert path.read_bytes() == before


def test_a_reader_explains_a_file_that_is_no_database(tmp_path):
    (path := tmp_path / "state.db").write_text("something else" * 100)
    with pytest.raises(StateError, match="cannot be read"), read_database(path):
        pass
