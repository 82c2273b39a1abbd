import json
import os
import subprocess
import sys
import time

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store

NASTY = "[red]x[/red] \x1b[2J\x9b\u202e\nnext é"


def command(files, *words, **variables):
    line = [sys.executable, "-m", "sidekicks_bridge", *words, "-c", str(files.bridge)]
    return subprocess.run(line, capture_output=True, text=True, timeout=60, env=os.environ | variables)


@pytest.fixture
def store(files):
    """Holds the state, as a running bridge does."""
    with open_database(files.load().database) as db:
        yield Store(db)


def test_usage_shows_this_month_with_each_currency_apart(files, store):
    store.usage.add(time.time(), "@a", "dev", "coder", turns=1, cost=1.5, currency="USD")
    store.usage.add(time.time(), "@b", "dev", "writer", turns=12, cost=0.002, currency="EUR")
    store.usage.add(0, "@a", "dev", "coder", turns=100)
    assert command(files, "usage").stdout.splitlines()[1:] == [
        "AGENT   TURNS  COST",
        "writer     12  0.0020 EUR",
        "coder       1  1.50 USD",
        "Total      13  0.0020 EUR + 1.50 USD",
    ]
    result = command(files, "usage", "--by", "person", "--until", "1970-01-01", "--json")
    assert json.loads(result.stdout) == [{"person": "@a", "turns": 100, "costs": {}}]


def test_audit_shows_the_latest_first_and_stored_text_as_text(files, store):
    store.audit.add("@a", "asked")
    store.audit.add("@a", "asked", agent="coder", thread=Thread("matrix", "!r", "$t"), detail=NASTY)
    store.audit.add("@b", "approved")
    _, latest, before = command(files, "audit", "-n", "2").stdout.splitlines()
    assert "approved" in latest
    assert before.endswith(r"[red]x[/red] \x1b[2J\x9b\u202e\nnext é")
    assert command(files, "audit", PYTHONIOENCODING="ascii").returncode == 0
    [record] = json.loads(command(files, "audit", "--agent", "coder", "--since", "1h", "--json").stdout)
    assert (record["detail"], record["thread"]) == (NASTY, {"platform": "matrix", "room": "!r", "root": "$t"})
    assert json.loads(command(files, "audit", "--since", "2999-01-01", "--json").stdout) == []


@pytest.mark.parametrize("name", ["usage", "audit"])
def test_without_state_a_report_says_so_and_creates_none(files, name):
    result = command(files, name)
    assert (result.returncode, result.stdout) == (1, "")
    assert "There is no state" in result.stderr
    assert not files.load().state_dir.exists()


@pytest.mark.parametrize("words", ["audit --since soon", "usage --period day --since 2027-01-01"])
def test_a_period_that_makes_no_sense_is_refused(files, words):
    result = command(files, *words.split())
    assert result.returncode == 2
    assert "--since" in result.stderr
