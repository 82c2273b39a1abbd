"""The connection is lost at any moment, and the bridge goes on as if it had not been."""

import asyncio
import os
import random
import select
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import date

import pytest
from sqlalchemy import text

from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.pause import PausableLoop
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from tests.support.bridge import Bridge, script
from tests.support.postgres import PASSWORD, name_of
from tests.support.waiting import alive, until

THREAD = Thread("p", "!r", "$m")
PAUSED = "the bridge is paused"


def pausable(test):
    """Run the decorated function at once, on the kind of loop that the bridge has."""
    with asyncio.Runner(loop_factory=PausableLoop) as runner:
        runner.run(test())


@contextmanager
def unreliable_proxy(port, cuts):
    """Yield a port that leads to the server. Where `cuts()` says so, a packet is dropped and its client cut off.

    The server is not told, so the old session keeps its lock and its open transaction, as after a network failure.
    """
    stopped = threading.Event()
    peers, clients, abandoned = {}, set(), []

    def forward(source):
        target = peers[source]
        with suppress(OSError):
            data = source.recv(65_536)
            if data and not cuts():
                target.sendall(data)
                return
        client, server = (source, target) if source in clients else (target, source)
        del peers[client], peers[server]
        client.close()
        abandoned.append(server)

    def serve():
        while not stopped.is_set():
            for ready in select.select([listener, *peers], [], [], 0.05)[0]:
                if ready is listener:
                    client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    for end in (client, server):
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    peers.update({client: server, server: client})
                    clients.add(client)
                elif ready in peers:
                    forward(ready)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            stopped.set()
            thread.join()
            for connection in (*peers, *abandoned):
                connection.close()


def ask(store, number, durable):
    """One transaction whose later writes use the ids that the earlier ones returned."""
    with store.transaction(durable=durable):
        store.usage.add(0, "@a", "dev", "coder", turns=1)
        entry = store.transcript.add_message(THREAD, Message("!r", f"${number}", "@a", "A", str(number)), allowed=True)
        store.turns.add(turn := TurnRow(THREAD, "coder", "@a", "A", entry, str(number)))
        store.turns.set_state(turn, "running")
    return turn.id, entry, str(number), "running"


def assert_stored_once(store, asked):
    assert [(turn.id, turn.entry, turn.prompt, turn.state) for turn in store.turns.unfinished()] == asked
    assert [(entry.id, entry.text) for entry in store.transcript.since(THREAD, 0, 999)] == [row[1:3] for row in asked]
    assert store.usage.total(date.min).turns == len(asked)


def test_wherever_the_connection_is_cut_each_transaction_is_stored_once_with_its_ids(postgres):
    chance, risk, cuts = random.Random(1), [0], []

    def cut():
        cuts.append(chance.random() < risk[0])
        return cuts[-1]

    with unreliable_proxy(postgres.port, cut) as port:

        @pausable
        async def _():
            with open_database(postgres.new_database().replace(str(postgres.port), str(port))) as db:
                store, asked = Store(db), []
                risk[0] = 0.02
                for number in range(80):
                    asked.append(ask(store, number, durable=number % 3 == 0))
                    with suppress(KeyError), store.transaction():
                        store.usage.add(0, "@a", "dev", "coder", turns=1)
                        raise KeyError
                assert_stored_once(store, asked)

    assert sum(cuts) > 15


def test_commits_that_a_crash_of_the_server_lost_are_made_again(postgres):
    url = postgres.new_database()

    @pausable
    async def _():
        with open_database(url) as db:
            store = Store(db)
            asked = [ask(store, 0, durable=True)]
            ((writer,),) = postgres.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
            os.kill(writer, signal.SIGSTOP)  # Now nothing writes the log but a durable commit.
            asked += [ask(store, number, durable=False) for number in range(1, 6)]
            postgres.process.send_signal(signal.SIGQUIT)
            os.kill(writer, signal.SIGKILL)
            postgres.stop(crash=True)
            postgres.start()
            assert postgres.sql("SELECT count(*) FROM turns", name_of(url)) < [(6,)]
            asked.append(ask(store, 6, durable=True))
            assert_stored_once(store, asked)


def test_a_long_run_of_commits_that_are_not_durable_is_flushed_now_and_then(postgres):
    with open_database(postgres.new_database()) as db:
        modes = []
        for _ in range(202):
            with db.transaction(durable=False):
                modes.append(db.run(text("SHOW synchronous_commit")).scalar())
        assert modes.count("on") == 2


def test_a_server_that_has_lost_a_durable_commit_ends_the_bridge(postgres):
    url = postgres.new_database()

    @pausable
    async def _():
        with open_database(url) as db:
            ask(store := Store(db), 0, durable=True)
            ask(store, 1, durable=True)
            postgres.sql("UPDATE facts SET value = replace(value, ' 2', ' 1')", name_of(url))
            postgres.end_session(url)
            for _ in range(2):
                with pytest.raises(StateError, match="gone back in time"):
                    ask(store, 2, durable=True)


@pytest.mark.parametrize("has_left", [False, True])
def test_the_bridge_ends_if_another_has_the_lock_or_has_written_meanwhile(postgres, has_left):
    url = postgres.new_database()

    @pausable
    async def _():
        with open_database(url) as db, ExitStack() as others:
            ask(Store(db), 0, durable=True)
            postgres.end_session(url)
            other = others.enter_context(open_database(url))
            if has_left:
                Store(other).values.set("p", "k", "theirs")
                others.close()
            with pytest.raises(StateError, match="Another bridge has used" if has_left else "Another bridge is using"):
                await db.watch()
            with pytest.raises(StateError):
                Store(db).values.set("p", "k", "ours")
        assert postgres.sql("SELECT value FROM facts WHERE key = 'k'", name_of(url)) == [("theirs",)] * has_left


@pytest.mark.parametrize("crash", [False, True], ids=["restart", "crash"])
async def test_twenty_running_turns_go_on_through_a_restart_of_the_server(slack, on_postgres, new_bridge, crash):
    bridge = await new_bridge(slack, per_agent={"coder": {"maxConcurrentTurns": 20}}).start()
    steps = script(["say", "Half"], ["gate", "go"], ["say", " and all"])
    threads = [await slack.say(f"@coder {steps}") for _ in range(20)]
    await until(lambda: len(bridge.events("prompt")) == 20)
    await asyncio.to_thread(on_postgres.stop, crash)
    bridge.open_gate("go")
    await asyncio.to_thread(on_postgres.start)
    for thread in threads:
        await slack.reply(thread, "Half and all")
    await slack.settle()
    assert [len(slack.texts(thread)) for thread in threads] == [1] * 20
    assert (len(bridge.events("started")), len(bridge.events("prompt"))) == (1, 21)
    assert bridge.logged("the bridge goes on")


async def test_an_idle_bridge_takes_its_lock_again_and_keeps_a_second_one_out(slack, on_postgres, new_bridge, tmp_path):
    bridge = await new_bridge(slack).start()
    url = bridge.settings["database"]
    for times in (1, 2):
        on_postgres.end_session(url)
        await until(lambda: len(bridge.logged("the bridge goes on")) == times)  # noqa: B023
    second = Bridge(tmp_path / "second", slack, database=url)
    second.launch()
    assert (await second.exited(), "Another bridge is using PostgreSQL" in second.log) == (1, True)
    await slack.ask(f"@coder {script(['say', f'It is {PASSWORD}.'])}", "It is •••.")


@pytest.mark.parametrize("stops", [False, True], ids=["goes on", "is stopped"])
async def test_a_long_outage_pauses_the_bridge_and_no_agent_counts_as_silent(slack, on_postgres, new_bridge, stops):
    bridge = await new_bridge(slack, turnSilence="3s").start()
    thread = await slack.ask(f"@coder {script(['say', 'Half'], ['gate', 'go'], ['say', ' and all'])}", "Half")
    await asyncio.to_thread(on_postgres.stop)
    try:
        await until(lambda: bridge.logged(PAUSED))
        meanwhile = await slack.say("@coder meanwhile")
        await asyncio.sleep(2)
        if stops:
            assert await bridge.stop() == 1
            assert not alive(bridge.events("started")[0]["pid"])
            assert "Traceback" not in bridge.log
        assert len(bridge.logged(PAUSED)) == 1
    finally:
        await asyncio.to_thread(on_postgres.start)
    if stops:
        await bridge.start()
    else:
        await until(lambda: bridge.logged("the bridge goes on"))
        await asyncio.sleep(0.2)
        bridge.open_gate("go")
    await slack.reply(thread, "Interrupted" if stops else "Half and all")
    await slack.reply(meanwhile, "echo: meanwhile")
