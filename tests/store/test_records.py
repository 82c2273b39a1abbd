import math
from datetime import date

import pytest
from sqlalchemy import delete, update

from sidekicks_bridge.store import tables
from sidekicks_bridge.store.audit import AuditLog
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.usage import UsageStore, UsageTotal

DAY = 86400


def test_usage_adds_up_from_a_day_in_utc_for_any_subject(db):
    usage = UsageStore(db)
    usage.add(DAY - 1, "ana", "dev", "coder", turns=1, cost=9, currency="USD")
    usage.add(DAY, "ana", "dev", "coder", turns=1, cost=1, currency="usd")
    usage.add(DAY, "ana", "dev", "coder", turns=1, cost=2, currency="USD")
    usage.add(2 * DAY, "bo", "ops", "coder", turns=1, cost=4)
    since = date(1970, 1, 2)
    assert usage.total(since, agent="coder") == UsageTotal(3, {"USD": 3, "": 4})
    assert usage.total(since, person="ana") == usage.total(since, channel="dev") == UsageTotal(2, {"USD": 3})
    assert usage.total(since, person="ana", channel="ops") == UsageTotal(0, {})


def test_small_costs_add_up_exactly_and_impossible_ones_not_at_all(db):
    usage = UsageStore(db)
    for cost in [*[0.1] * 10, -5, math.nan, math.inf]:
        usage.add(0, "ana", "dev", "coder", turns=1, cost=cost, currency="USD")
    assert usage.total(date.min) == UsageTotal(13, {"USD": 1})


@pytest.mark.parametrize("change", [delete(tables.audit), update(tables.audit).values(person="bo")])
def test_an_audit_record_cannot_be_changed_or_deleted(db, change):
    AuditLog(db).add("ana", "approved")
    with pytest.raises(StateError, match="append-only"):
        db.run(change)
    assert [record.person for record in AuditLog(db).latest()] == ["ana"]


def test_the_trail_is_read_newest_first_across_pages(db, monkeypatch):
    monkeypatch.setattr("sidekicks_bridge.store.audit._PAGE", 2)
    audit = AuditLog(db)
    for number in range(8):
        audit.add("ana", "denied" if number % 2 else "asked", detail=str(number))
    assert "".join(record.detail for record in audit.latest(5)) == "76543"
    assert "".join(record.detail for record in audit.latest(action="asked")) == "6420"
    assert list(audit.latest(person="bo")) == []


def test_half_a_character_does_not_keep_a_record_out_of_the_trail(db):
    AuditLog(db).add("ana", "approved", detail="echo \ud83d")
    assert next(AuditLog(db).latest()).detail == r"echo \ud83d"
