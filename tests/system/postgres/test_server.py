"""A server that is missing, wrong, pooled, or hung."""

import os
import signal
import socket
import sys
import traceback
from urllib.parse import quote

import anyio
import pytest
from sqlalchemy import text

from sidekicks_bridge.store import postgres as backend
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.read_only import read_database
from sidekicks_bridge.store.store import Store
from tests.support.postgres import PASSWORD, free_port, name_of, program, wait_for

WRITTEN = quote(PASSWORD, safe="")


def refusal(url, opened=open_database):
    with pytest.raises(StateError) as caught, opened(url):
        pass
    return "".join(traceback.format_exception(caught.value, limit=0))


async def test_a_command_that_loses_its_connection_fails_and_never_connects_again(postgres):
    with open_database(url := postgres.new_database()) as db:
        postgres.end_session(url)
        with pytest.raises(StateError, match="cannot be used"):
            await db.watch()
        for _ in range(3):
            with pytest.raises(StateError):
                Store(db).values.set("p", "k", "v")


async def test_watching_the_connection_never_makes_the_drivers_reads_block(postgres):
    with open_database(postgres.new_database()) as db:
        with anyio.CancelScope(deadline=anyio.current_time()):
            await db.watch()
        assert not os.get_blocking(db.backend._driver.fileno())


def test_the_kernel_watches_an_idle_connection_and_the_server_lets_it_be(postgres):
    url = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {name_of(url)} SET idle_session_timeout = '1h'")
    with open_database(url) as db, socket.socket(fileno=os.dup(db.backend._driver.fileno())) as ours:
        assert ours.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        ((servers,),) = db.rows(text("SHOW tcp_user_timeout"))
        assert 0 < ours.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) < int(servers)
        assert db.rows(text("SHOW idle_session_timeout")) == [("0",)]


@pytest.mark.parametrize("writing", [True, False])
def test_no_wait_for_a_server_that_hangs_is_endless(postgres, writing):
    with open_database(url := postgres.new_database()) as db:
        db.backend._driver.time_limit = 0
        os.kill(session := postgres.session_of(url), signal.SIGSTOP)
        try:
            with pytest.raises(StateError, match="did not answer"):
                Store(db).values.set("p", "k", "v") if writing else Store(db).values.get("p", "k")
        finally:
            os.kill(session, signal.SIGCONT)
    with open_database(url):
        pass


def test_a_server_that_accepts_and_says_nothing_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timeout expired" in refusal(f"postgresql://a@127.0.0.1:{silent.getsockname()[1]}/b?connect_timeout=2")


def test_every_spelling_of_the_url_connects_and_commits_are_flushed_whatever_the_default(postgres):
    url = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {name_of(url)} SET synchronous_commit = off")
    rest, show = url.removeprefix("postgresql"), text("SHOW synchronous_commit")
    for spelled in (
        f"postgres{rest}",
        f"postgresql+psycopg{rest}",
        f"{url.replace(':' + WRITTEN, '')}?password={WRITTEN}",
    ):
        with open_database(spelled) as db:
            with db.transaction(durable=False):
                assert db.run(show).scalar() == "off"
            assert db.run(show).scalar() == "on"


def test_a_wrong_url_gives_its_cause_and_no_part_of_the_password(postgres):
    url = postgres.new_database()
    for wrong, told in {
        url.replace(WRITTEN, "s3cr-other"): "password authentication failed",
        url.replace(WRITTEN, PASSWORD): "write @ as %40",
        url.replace(WRITTEN, "a@s3cr"): "write @ as %40",
        url.replace(WRITTEN, "s3cr/a"): "/ as %2F",
        url.replace(WRITTEN, "s3cr%zz"): "% as %25",
        url.replace(WRITTEN, "s3cr%ff"): "% as %25",
        url.replace(WRITTEN, "s3cr").replace(name_of(url), "other") + "?s3cr=1": "unknown parameter",
        "postgresql://127.0.0.1:s3cr/name": "not a URL",
        url.replace(name_of(url), "absent"): '"absent" does not exist',
        url.replace(name_of(url), "postgres"): "permission denied for schema public",
        url.replace(str(postgres.port), str(free_port())): "Connection refused",
        postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0"): "ENCODING 'UTF8'",
    }.items():
        assert told in (message := refusal(wrong))
        assert "s3cr" not in message


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, backend.__name__)
    monkeypatch.delattr("sidekicks_bridge.store.postgres")
    assert "the `postgres` extra" in refusal("postgresql://127.0.0.1:1/none")


def test_the_audit_trail_cannot_be_truncated(postgres):
    with open_database(postgres.new_database()) as db, pytest.raises(StateError, match="append-only"):
        db.run(text("TRUNCATE audit"))


def test_a_pooler_serves_in_session_mode_and_is_refused_in_transaction_mode(postgres):
    url, port = postgres.new_database(), free_port()
    target = f"host=127.0.0.1 port={postgres.port} dbname={name_of(url)} user=bridge password='{PASSWORD}'"
    modes = "".join(f"{mode} = {target} pool_mode={mode}\n" for mode in ("session", "transaction"))
    settings = f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
    (postgres.folder / "pgbouncer.ini").write_text(f"[databases]\n{modes}[pgbouncer]\n{settings}")
    pooler, pooled = (
        postgres.launch([program("pgbouncer", "pgbouncer"), "pgbouncer.ini"]),
        f"postgresql://127.0.0.1:{port}",
    )
    try:
        wait_for(f"{pooled}/session", pooler)
        for opened in (open_database, read_database):
            assert "transaction mode" in refusal(f"{pooled}/transaction", opened)
        with open_database(f"{pooled}/session") as db:
            Store(db).values.set("p", "k", "v")
            assert "Another bridge" in refusal(url)
        with open_database(url) as db:
            assert Store(db).values.get("p", "k") == "v"
    finally:
        pooler.terminate()
        pooler.wait(30)
