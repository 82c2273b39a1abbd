"""Wiring: builds the parts, runs them, and takes them down in order."""

import signal

import anyio
import structlog
from anyio.abc import TaskGroup, TaskStatus

from sidekicks_bridge.chat.port import Unauthorized
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.conversation.chat import Chat
from sidekicks_bridge.conversation.dispatch import Dispatcher
from sidekicks_bridge.conversation.queue import TurnQueue
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.errors import first_error
from sidekicks_bridge.language import Language
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.retention import enforce_retention
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor

_FLUSH_TIMEOUT = 3.0

log = structlog.get_logger()


async def serve(config: Config, mask: Masker) -> None:
    """Returns after SIGTERM or SIGINT."""
    with open_database(config.database) as db, anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        store = Store(db)
        async with anyio.create_task_group() as agents:
            supervisor = Supervisor(config, store.processes, mask, agents)
            await supervisor.end_leftovers()
            agents.start_soon(supervisor.run)
            services = Services(config, store, supervisor, Language(config.sidekicks.ui.language), mask)
            async with anyio.create_task_group() as tasks:
                platforms = _Platforms(services, tasks)
                tasks.start_soon(platforms.start)
                tasks.start_soon(enforce_retention, db, config.bridge.retention)
                await anext(signals)
                log.info("stopping")
                await platforms.drain()
                tasks.cancel_scope.cancel()
            agents.cancel_scope.cancel()


class _Platforms:
    """Each runs by itself, so that one that is down holds up no other."""

    def __init__(self, services: Services, tasks: TaskGroup) -> None:
        self._services = services
        self._tasks = tasks
        self._serving: dict[Chat, TurnQueue] = {}
        self._stopped = 0

    async def start(self) -> None:
        async with anyio.create_task_group() as starting:
            for name in self._services.config.platforms:
                starting.start_soon(self._tasks.start, self._run, name)
        log.info("ready", platforms=", ".join(self._services.config.platforms))

    async def drain(self) -> None:
        async def drain(chat: Chat, turns: TurnQueue) -> None:
            await turns.drain(self._services.config.bridge.drain_timeout)
            with anyio.move_on_after(_FLUSH_TIMEOUT):
                await chat.relay.flush()
            chat.relay.checkpoint()

        async with anyio.create_task_group() as draining:
            for chat, turns in self._serving.items():
                draining.start_soon(drain, chat, turns)

    async def _run(self, name: str, *, task_status: TaskStatus[None]) -> None:
        """A platform that loses its credentials stops by itself, with its work stored. The last one ends the bridge."""
        services = self._services
        chat = Chat(name, services.config, services.store, services.mask)
        async with chat.adapter.connect(), anyio.create_task_group() as work:
            await chat.rooms.bind()
            turns = self._serving[chat] = TurnQueue(chat, services, work)
            turns.recover()
            task_status.started()
            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(chat.adapter.listen)
                    tasks.start_soon(chat.relay.run)
                    tasks.start_soon(Dispatcher(chat, services, turns).run)
            except* Unauthorized as group:
                log.error("a platform has stopped", platform=name, reason=str(first_error(group)))
                await turns.drain(0)
                chat.relay.checkpoint()
                del self._serving[chat]
                self._stopped += 1
                if self._stopped == len(services.config.platforms):
                    raise
            work.cancel_scope.cancel()
