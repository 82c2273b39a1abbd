"""A durable commit is on the disk when it returns. A kill cannot show that, since the kernel keeps what was written."""

import re
import shutil
import subprocess
import sys

import pytest
from sqlalchemy import text

from sidekicks_bridge.store.database import open_database

FULL, NORMAL = 2, 1
COMMITS = """
import os, sys
from pathlib import Path
from sidekicks_bridge.chat.events import Message
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store

with open_database(Path(sys.argv[1])) as db:
    store = Store(db)
    store.values.set("p", "k", "The first commit creates the journal.")
    for number, kind in enumerate(sys.argv[2:]):
        os.write(1, b"begin")
        with store.transaction(durable=kind == "durable"):
            store.inbox.add("p", Message("!r", f"${number}", "@a", "A", "hi"))
        os.write(1, b"end")
"""


def test_sqlite_is_told_to_flush_each_durable_commit_and_no_other(tmp_path):
    with open_database(tmp_path / "state.db") as db:
        for durable in (True, False, True, True, False):
            with db.transaction(durable=durable):
                db.run(text("DELETE FROM facts"))
                assert db.rows(text("PRAGMA synchronous")) == [(FULL if durable else NORMAL,)]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_the_last_thing_that_a_durable_commit_does_to_the_journal_is_a_flush(tmp_path):
    kinds = ["durable", "lazy", "durable", "durable", "lazy"]
    strace = ["strace", "-y", "-o", tmp_path / "calls", "-e", "trace=write,pwrite64,fsync,fdatasync"]
    subprocess.run([*strace, sys.executable, "-c", COMMITS, tmp_path / "state.db", *kinds], check=True)
    commits = re.findall(r'"begin"(.*?)"end"', (tmp_path / "calls").read_text(), re.DOTALL)
    last_calls = [re.findall(r"(\w+)\(\d+<[^>]*-wal>", commit)[-1] for commit in commits]
    assert ["durable" if "sync" in call else "lazy" for call in last_calls] == kinds
