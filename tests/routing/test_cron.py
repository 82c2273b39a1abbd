from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidekicks_bridge.routing.cron import next_run

PARIS = "Europe/Paris"


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "after", "due"),
    [
        ("0 9 * * *", "2027-01-04T08:59:59.9+01", "2027-01-04T09:00+01"),
        ("0 9 * * *", "2027-01-04T09:00+01", "2027-01-05T09:00+01"),
        ("*/20 * * * * *", "2027-01-04T09:00:20.5+01", "2027-01-04T09:00:40+01"),
        ("0 9 * * *", "2027-03-27T09:00+01", "2027-03-28T09:00+02"),
    ],
)
def test_the_next_run_is_strictly_later_by_the_local_clock(cron, after, due):
    assert next_run(cron, PARIS, at(after)) == at(due)


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
def test_a_fixed_time_runs_once_on_the_days_that_skip_or_repeat_it(cron):
    assert next_run(cron, PARIS, at("2027-03-28T01:00+01")) == at("2027-03-28T03:00+02")
    assert next_run(cron, PARIS, at("2027-03-28T03:00+02")) == at("2027-03-29T02:30+02")
    assert next_run(cron, PARIS, at("2027-10-31T02:00+02")) == at("2027-10-31T02:30+02")
    for after in ("2027-10-31T02:30+02", "2027-10-31T02:10+01"):
        assert next_run(cron, PARIS, at(after)) == at("2027-11-01T02:30+01")


@settings(deadline=None)
@given(
    change=st.sampled_from(
        [
            (PARIS, "2027-03-28T01:00Z"),
            (PARIS, "2027-10-31T01:00Z"),
            ("America/Santiago", "2027-04-04T03:00Z"),
            ("America/Santiago", "2027-09-05T04:00Z"),
        ]
    ),
    offset=st.integers(-7200, 7200),
    hour=st.sampled_from(["*", "0", "2", "3", "23"]),
)
def test_an_interval_follows_the_clock_through_a_change(change, offset, hour):
    zone, after = change[0], int(at(change[1])) + offset
    quarters = range(after - after % 900 + 900, after + 3 * 86400, 900)
    due = next(q for q in quarters if hour in ("*", str(datetime.fromtimestamp(q, ZoneInfo(zone)).hour)))
    assert next_run(f"*/15 {hour} * * *", zone, after) == due


def test_a_day_that_never_comes_has_no_run():
    assert next_run("0 0 */20 * MON#2", "UTC", 0) is None
