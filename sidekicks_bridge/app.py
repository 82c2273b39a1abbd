"""Wiring: builds the parts, runs them, and takes them down in order."""

import gc
import signal
from collections.abc import Iterator
from dataclasses import dataclass

import anyio
import structlog
from anyio.abc import TaskGroup, TaskStatus

from sidekicks_bridge import metrics
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.inbound.dispatcher import Dispatcher
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.reload import hide_secrets, reload
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.status.collector import StatusCollector
from sidekicks_bridge.status.serve import serve_status
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.history import TurnHistory
from sidekicks_bridge.store.retention import enforce_retention
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.checkouts import clear_up
from sidekicks_bridge.turns.queue import TurnQueue
from sidekicks_bridge.turns.schedules import Scheduler

_FLUSH_TIMEOUT = 3.0

log = structlog.get_logger()


async def serve(config: Config, mask: Masker) -> None:
    """Returns after SIGTERM or SIGINT. SIGHUP reloads."""
    hide_secrets(config, mask)
    wanted = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    with open_database(config.database) as db, anyio.open_signal_receiver(*wanted) as signals:
        store = Store(db)
        async with anyio.create_task_group() as agents:
            supervisor = Supervisor(config, store.processes, mask, agents)
            async with anyio.create_task_group() as tasks:
                bridge = _Bridge(config, store, supervisor, mask, tasks)
                await tasks.start(serve_status, StatusCollector(bridge, TurnHistory(db), tasks))
                await supervisor.end_leftovers()
                agents.start_soon(supervisor.run)
                tasks.start_soon(bridge.start)
                tasks.start_soon(db.watch)
                tasks.start_soon(store.seals.keep_fresh)
                tasks.start_soon(enforce_retention, db, lambda: bridge.services.config.bridge.retention)
                tasks.start_soon(clear_up, bridge.services, bridge.open_threads)
                while await anext(signals) == signal.SIGHUP:
                    if bridge.reload() is None:
                        bridge.services.audit("", "reloaded", None)
                log.info("stopping")
                await bridge.drain()
                tasks.cancel_scope.cancel()
            agents.cancel_scope.cancel()


@dataclass(frozen=True, slots=True)
class _Serving:
    chat: PlatformConnection
    turns: TurnQueue
    schedules: Scheduler


class _Bridge:
    """Each platform runs by itself, so that one that is down holds up no other."""

    def __init__(self, config: Config, store: Store, supervisor: Supervisor, mask: Masker, tasks: TaskGroup) -> None:
        channels, say = ChannelAgents(store.values, config), Translator(config.sidekicks.ui.language)
        self.services = Services(
            config, store, supervisor, channels, CapabilityCache(store.values), say, mask, self.reload
        )
        self.serving: dict[str, _Serving] = {}
        self.started = self.draining = False
        self._tasks = tasks
        self._stopped = 0
        channels.on_kick = self._reconsider

    async def start(self) -> None:
        async with anyio.create_task_group() as starting:
            for name in self.services.config.platforms:
                starting.start_soon(self._tasks.start, self._run, name)
        self.started = True
        # What exists now lives on. With that set aside, full collections are cheap enough to be frequent.
        gc.freeze()
        gc.set_threshold(2000)
        log.info("ready", platforms=", ".join(self.services.config.platforms))

    def open_threads(self) -> Iterator[Thread]:
        return (turn.row.thread for serving in self.serving.values() for turn in serving.turns)

    def reload(self) -> str | None:
        fault = reload(self.services)
        metrics.RELOADS.labels("refused" if fault else "done").inc()
        if fault:
            log.error("the configuration is not reloaded", reason=fault)
            return fault
        for serving in self.serving.values():
            serving.chat.configure()
            self._tasks.start_soon(serving.chat.rooms.look_up)
            serving.schedules.configure()
        self._reconsider()
        log.info("the configuration is reloaded")
        return None

    async def drain(self) -> None:
        async def drain(chat: PlatformConnection, turns: TurnQueue) -> None:
            await turns.drain(self.services.config.bridge.drain_timeout)
            with anyio.move_on_after(_FLUSH_TIMEOUT):
                await chat.relay.flush()
            chat.relay.checkpoint()

        self.draining = True
        async with anyio.create_task_group() as draining:
            for serving in self.serving.values():
                draining.start_soon(drain, serving.chat, serving.turns)

    def _reconsider(self) -> None:
        for serving in self.serving.values():
            serving.turns.reconsider()

    async def _run(self, name: str, *, task_status: TaskStatus[None]) -> None:
        """A platform that cannot go on stops by itself, with its work stored. The last one ends the bridge."""
        services = self.services
        chat = PlatformConnection(name, services)
        async with chat.adapter.connect(), anyio.create_task_group() as work:
            chat.configure()
            await chat.rooms.look_up()
            turns = TurnQueue(chat, services, work)
            serving = self.serving[name] = _Serving(chat, turns, Scheduler(chat, services, turns))
            chat.configure()  # A reload may have come during the look-up.
            chat.rooms.on_bind = turns.reconsider
            turns.recover()
            task_status.started()
            try:
                with ungrouped(ChatError):
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(chat.adapter.listen)
                        tasks.start_soon(chat.relay.run)
                        tasks.start_soon(Dispatcher(chat, services, turns, work).run)
                        tasks.start_soon(serving.schedules.run)
            except ChatError as error:
                log.error("a platform has stopped", platform=name, reason=str(error))
                await turns.drain(0)
                chat.relay.checkpoint()
                del self.serving[name]
                self._stopped += 1
                if self._stopped == len(services.config.platforms):
                    raise
            work.cancel_scope.cancel()
