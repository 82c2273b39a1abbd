"""What all platforms share: their start and stop, and reloading the configuration."""

import gc
from collections.abc import Iterator

import anyio
import structlog
from anyio.abc import TaskGroup, TaskStatus

from sidekicks_bridge import metrics
from sidekicks_bridge.app.host_gate import PlatformHostGate
from sidekicks_bridge.app.platform_service import PlatformService
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.boundary.cleanup import RoomCleaner
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.takeover import TerminalHost
from sidekicks_bridge.boundary.upgrade import WorkspaceUpgrader
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.chat_tools.endpoint import ToolEndpoint
from sidekicks_bridge.chat_tools.server import ChatToolServer
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.errors import ungrouped
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.reload import ReloadRefused, hide_secrets, load_again
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.rooms.profiles import RoomProfiler
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.triggers.inbox import TriggerInbox
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces

log = structlog.get_logger()


class Bridge:
    """Runs each platform by itself, so that one that is down holds up no other."""

    def __init__(
        self, config: LiveConfig, store: Store, supervisor: Supervisor, mask: Masker, tasks: TaskGroup
    ) -> None:
        self.platforms: dict[str, PlatformService] = {}
        """Those that have signed in, and not stopped."""
        self.started = False
        self.draining = False
        self.audit = AuditRecorder(store.audit, mask)
        self.triggers = TriggerInbox(store)
        self._config = config
        self._store = store
        self._supervisor = supervisor
        self._mask = mask
        self._tasks = tasks
        self._channels = ChannelAgents(store.values, config.current)
        self._capabilities = CapabilityCache(store.values)
        self._connections = {
            name: PlatformConnection(name, config, store, self._channels, mask) for name in config.current.platforms
        }
        self._registry = WorkplaceRegistry(config, self._channels.agents, mask, PlatformHostGate(self.platforms), tasks)
        self._tool_endpoint = ToolEndpoint()
        self._registry.network.share_port(self._tool_endpoint.port)
        self._tools = ChatToolServer(self.platforms, self._tool_endpoint, mask)
        self._upgrader = WorkspaceUpgrader(config, self._registry, store.turns)
        rooms = RoomProfiler(config, self._connections)
        self._workplaces = ThreadWorkplaces(
            config, self._registry, rooms, self._upgrader, supervisor, store.threads, mask, tasks
        )
        self._forges = ForgeClients()
        self._stopped_platforms = 0

    async def start(self) -> None:
        self._tasks.start_soon(RoomCleaner(self._config, self._registry, self._supervisor, self._open_threads).run)
        self._tasks.start_soon(self._prepare_workspaces)
        self._tasks.start_soon(self._forges.close_when_cancelled)
        terminals = TerminalHost(
            self._config, self._registry, self._supervisor, self._store.threads, self._store.pull_requests, self.audit
        )
        self._tasks.start_soon(terminals.run)
        self._tasks.start_soon(self._tool_endpoint.serve)
        names = list(self._config.current.platforms)
        async with anyio.create_task_group() as starting:
            for name in names:
                starting.start_soon(self._tasks.start, self._run_platform, name)
        self.started = True
        # What exists now lives on. With that set aside, full collections are cheap enough to be frequent.
        gc.freeze()
        gc.set_threshold(2000)
        log.info("ready", platforms=", ".join(names))

    def reload(self) -> str | None:
        """Take in the changed configuration without cutting a running turn. Return the reason if that is refused."""
        try:
            new = load_again(self._config.current)
        except ReloadRefused as refusal:
            metrics.RELOADS.labels("refused").inc()
            log.error("the configuration is not reloaded", reason=str(refusal))
            return str(refusal)
        hide_secrets(new, self._mask)
        self._config.replace(new)
        self._channels.configure(new)
        self._supervisor.configure(new)
        self._registry.forget()
        self._tasks.start_soon(self._prepare_workspaces)
        for platform in self.platforms.values():
            platform.configure()
        self.recheck_access()
        metrics.RELOADS.labels("done").inc()
        log.info("the configuration is reloaded")
        return None

    def recheck_access(self) -> None:
        for platform in self.platforms.values():
            platform.connection.follow_access()
            platform.turns.recheck_access()

    async def drain(self, hurry: anyio.Event) -> None:
        self.draining = True
        async with anyio.create_task_group() as draining:
            for platform in self.platforms.values():
                draining.start_soon(platform.drain, self._config.current.bridge.drain_timeout, hurry)

    async def _prepare_workspaces(self) -> None:
        for agent in self._config.current.agents.values():
            if agent.place.kind == "local":
                await self._upgrader.prepare_all(self._supervisor.launches[agent.name])

    def _open_threads(self) -> Iterator[Thread]:
        return (turn.row.thread for platform in self.platforms.values() for turn in platform.turns)

    async def _run_platform(self, name: str, *, task_status: TaskStatus[None]) -> None:
        """A platform that cannot go on stops by itself, with its work stored. The last one ends the bridge."""
        connection = self._connections[name]
        async with connection.adapter.connect(), anyio.create_task_group() as work:
            connection.configure()
            await connection.bindings.look_up()
            connection.configure()  # A reload may have come during the lookup.
            platform = self.platforms[name] = self._service_for(connection, work)
            task_status.started()
            try:
                with ungrouped(ChatError):
                    await platform.run()
            except ChatError as error:
                log.error("a platform has stopped", platform=name, reason=str(error))
                await platform.abort()
                del self.platforms[name]
                self._stopped_platforms += 1
                if self._stopped_platforms == len(self._config.current.platforms):
                    raise
            work.cancel_scope.cancel()

    def _service_for(self, connection: PlatformConnection, tasks: TaskGroup) -> PlatformService:
        return PlatformService(
            connection,
            bridge=self,
            config=self._config,
            store=self._store,
            supervisor=self._supervisor,
            channels=self._channels,
            capabilities=self._capabilities,
            workplaces=self._workplaces,
            forges=self._forges,
            trigger_inbox=self.triggers,
            tools=self._tools,
            audit=self.audit,
            say=Translator(self._config.language),
            mask=self._mask,
            tasks=tasks,
        )
