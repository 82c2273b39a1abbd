"""Runs the bridge until it is told to stop."""

import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import anyio
import structlog

from sidekicks_bridge.app.bridge import Bridge
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.reload import hide_secrets
from sidekicks_bridge.status.collector import StatusCollector
from sidekicks_bridge.status.serve import serve_status
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.history import TurnHistory
from sidekicks_bridge.store.retention import enforce_retention
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.triggers.webhooks import WebhookReceiver

log = structlog.get_logger()


async def serve(initial: Config, mask: Masker) -> None:
    """Serve until SIGTERM or SIGINT. SIGHUP reloads the configuration."""
    hide_secrets(initial, mask)
    config = LiveConfig(initial)
    with open_database(initial.database) as db, _receiving_signals() as signals:
        store = Store(db)
        async with anyio.create_task_group() as agents:
            supervisor = Supervisor(initial, store.processes, mask, agents)
            async with anyio.create_task_group() as tasks:
                bridge = Bridge(config, store, supervisor, mask, tasks)
                collector = StatusCollector(bridge, config, supervisor, TurnHistory(db), mask, tasks)
                await tasks.start(serve_status, collector, WebhookReceiver(config, bridge.triggers, mask))
                await supervisor.end_leftovers()
                agents.start_soon(supervisor.run)
                tasks.start_soon(bridge.start)
                tasks.start_soon(db.watch)
                tasks.start_soon(store.seals.keep_fresh)
                tasks.start_soon(
                    enforce_retention,
                    db,
                    lambda: config.current.bridge.retention,
                    lambda: max((trigger.settings.per for trigger in config.current.triggers), default=0),
                )
                while await anext(signals) == signal.SIGHUP:
                    if bridge.reload() is None:
                        bridge.audit.record("", "reloaded", None)
                log.info("stopping")
                hurry = anyio.Event()
                tasks.start_soon(_set_on_second_signal, signals, hurry)
                await bridge.drain(hurry)
                tasks.cancel_scope.cancel()
            agents.cancel_scope.cancel()


@contextmanager
def _receiving_signals() -> Iterator[AsyncIterator[signal.Signals]]:
    """Afterwards they are ignored, so that a second one does not cut the closing of the state short."""
    handled = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    with anyio.open_signal_receiver(*handled) as signals:
        yield signals
    for number in handled:
        signal.signal(number, signal.SIG_IGN)


async def _set_on_second_signal(signals: AsyncIterator[signal.Signals], hurry: anyio.Event) -> None:
    async for number in signals:
        if number != signal.SIGHUP:
            log.info("a second signal ends the wait for running turns")
            hurry.set()
