"""Builds and runs all that serves one platform, from the relay up to the dispatcher."""

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.approvals.grants import GrantBook
from sidekicks_bridge.approvals.late import LateRequests
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.approvals.posting import CardPoster
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat_tools.backfill import HistoryBackfill
from sidekicks_bridge.chat_tools.calls import ChatTools
from sidekicks_bridge.chat_tools.reading import ChatReading
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.inbound.admission import TurnAdmission
from sidekicks_bridge.inbound.commands.admin import AdminCommands, BridgeControl
from sidekicks_bridge.inbound.commands.control import TurnCommands
from sidekicks_bridge.inbound.commands.diff import DiffCommand
from sidekicks_bridge.inbound.commands.log import LogCommand
from sidekicks_bridge.inbound.commands.notes import NoteCommands
from sidekicks_bridge.inbound.commands.pull_request import PullRequestCommand
from sidekicks_bridge.inbound.commands.reports import ReportCommands
from sidekicks_bridge.inbound.commands.routines import RoutineCommands
from sidekicks_bridge.inbound.commands.session import SessionCommand
from sidekicks_bridge.inbound.commands.settings import SettingCommands
from sidekicks_bridge.inbound.commands.table import CommandTable
from sidekicks_bridge.inbound.commands.trust import TrustCommand
from sidekicks_bridge.inbound.commands.usage import UsageCommand
from sidekicks_bridge.inbound.dispatcher import Dispatcher
from sidekicks_bridge.inbound.handler import EventHandler
from sidekicks_bridge.inbound.message_router import MessageRouter
from sidekicks_bridge.inbound.plain_answers import PlainAnswerReader
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.notes.book import NoteBook
from sidekicks_bridge.pull_requests.ended_turns import TurnEndings
from sidekicks_bridge.pull_requests.service import PullRequestService
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.rooms.restore import RestoreNotices
from sidekicks_bridge.routines.pausing import RoutinePauser
from sidekicks_bridge.routines.proposals import RoutineProposer
from sidekicks_bridge.routines.runs import RunStarter
from sidekicks_bridge.routines.scheduler import Scheduler
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.sessions.opening import SessionOpener
from sidekicks_bridge.sessions.tools import ToolSource
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.triggers.inbox import TriggerInbox
from sidekicks_bridge.triggers.messages import MessageTriggers
from sidekicks_bridge.triggers.runner import TriggerRunner
from sidekicks_bridge.turns.access import TurnAccess
from sidekicks_bridge.turns.agent_stage import AgentStageRunner
from sidekicks_bridge.turns.announcements import TurnAnnouncer
from sidekicks_bridge.turns.background import BackgroundWork
from sidekicks_bridge.turns.budgets import BudgetChecker
from sidekicks_bridge.turns.checks import ChangeChecker
from sidekicks_bridge.turns.handoff import HandoffPlanner
from sidekicks_bridge.turns.history import HistoryReader
from sidekicks_bridge.turns.hosts import HostQuestions
from sidekicks_bridge.turns.preparation import PromptPreparer
from sidekicks_bridge.turns.queue import TurnEndListener, TurnQueue
from sidekicks_bridge.turns.room_reader import RoomReader
from sidekicks_bridge.turns.runner import TurnRunner
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces
from sidekicks_bridge.voice.notes import VoiceNoteReader
from sidekicks_bridge.voice.transcriber import Transcriber

_FLUSH_TIMEOUT = 3.0


class PlatformService:
    """One platform that has signed in. Building it also takes up the work that an earlier run left."""

    def __init__(
        self,
        connection: PlatformConnection,
        *,
        bridge: BridgeControl,
        config: LiveConfig,
        store: Store,
        supervisor: Supervisor,
        channels: ChannelAgents,
        capabilities: CapabilityCache,
        workplaces: ThreadWorkplaces,
        forges: ForgeClients,
        trigger_inbox: TriggerInbox,
        tools: ToolSource,
        audit: AuditRecorder,
        say: Translator,
        mask: Masker,
        tasks: TaskGroup,
    ) -> None:
        name, adapter, bindings, access = connection.name, connection.adapter, connection.bindings, connection.access
        relay = Relay(name, adapter, store, lambda: config.current.bridge.retention, mask, say, connection.folder)
        poster = CardPoster(config, adapter, access, relay, say, mask)
        grants = GrantBook(config, store.grants)
        approvals = PendingApprovals(config, poster, grants, LateRequests(store, mask), relay, audit, say)
        budgets = BudgetChecker(config, store.usage, say)
        sessions = SessionOpener(store.threads, capabilities, supervisor)
        history, room = HistoryReader(store, adapter, access), RoomReader(config, store, adapter, access, mask)
        notes = NoteBook(store.notes, audit, mask)
        preparer = PromptPreparer(config, sessions, history, room, tools, channels, adapter, mask)
        turn_access = TurnAccess(config, access, bindings, relay, say)
        checker = ChangeChecker(config, store.evidence, supervisor, budgets, mask)
        background = BackgroundWork(config, supervisor, relay, say, tasks)
        worker = AgentStageRunner(
            config, store, turn_access, budgets, preparer, checker, background, capabilities, approvals, say, mask
        )
        runner = TurnRunner(store.threads, supervisor, turn_access, budgets, workplaces, worker, background, say, mask)
        handoffs = HandoffPlanner(config, store, relay, audit, say)
        endings = TurnEndings(store.pull_requests)
        pauser = RoutinePauser(store.routines, relay, audit, say)
        listeners: list[TurnEndListener] = [endings, pauser.count_failure]
        turns = TurnQueue(
            config, store, runner, handoffs, background, listeners, audit, adapter, relay, say, mask, tasks
        )
        announcer = TurnAnnouncer(store, relay, tasks)
        starter = RunStarter(connection, store, announcer, pauser, turns, relay, audit, say, mask)
        scheduler = Scheduler(name, config, store, starter, pauser)
        triggers = TriggerRunner(connection, config, store, trigger_inbox, announcer, turns, relay, audit, say, mask)
        proposer = RoutineProposer(config, store.routines, scheduler, approvals, relay, audit, say, mask, tasks)
        pull_requests = PullRequestService(
            connection, config, store, forges, turns, endings, workplaces, approvals, relay, audit, say, mask, tasks
        )

        with store.transaction(), relay.recovering():
            approvals.recover()
            turns.recover(name)
            scheduler.recover()
            triggers.recover()
            pull_requests.submitter.recover(name)

        handlers = {
            **TurnCommands(store, turns, approvals, supervisor, say).handlers,
            **SettingCommands(store.threads, capabilities, supervisor, relay, say).handlers,
            **ReportCommands(config, turns, capabilities, supervisor, say, mask).handlers,
            **UsageCommand(store.usage, budgets, say).handlers,
            **DiffCommand(workplaces, relay, say, tasks).handlers,
            **LogCommand(config, store.evidence, relay, say).handlers,
            **PullRequestCommand(pull_requests.submitter).handlers,
            **SessionCommand(workplaces, store, relay, say, tasks).handlers,
            **TrustCommand(adapter, say).handlers,
            **NoteCommands(notes, store.notes, say).handlers,
            **RoutineCommands(config, store, scheduler, proposer, say, mask).handlers,
            **AdminCommands(config, channels, bindings, bridge, say, mask).handlers,
        }
        commands = CommandTable(handlers, turns, store.threads, relay, audit, say)
        router = MessageRouter(name, config, store, bindings)
        admission = TurnAdmission(config, store, turns, relay, audit, say)
        restore = RestoreNotices(name, connection.restores, relay, say)
        answers = PlainAnswerReader(config, store.transcript, turns, approvals)
        alerts = MessageTriggers(name, config, adapter, bindings, trigger_inbox)
        voice = VoiceNoteReader(Transcriber(config, adapter), say)
        handler = EventHandler(
            store,
            adapter,
            bindings,
            access,
            router,
            admission,
            commands,
            approvals,
            answers,
            alerts,
            voice,
            restore,
            relay,
            say,
        )

        self.connection = connection
        self.turns = turns
        self.approvals = approvals
        self.relay = relay
        self.hosts = HostQuestions(config, turns, worker.runs, background, approvals, say, tasks)
        reading = ChatReading(room, HistoryBackfill(name, config, store, adapter, access, tasks), store.posts, adapter)
        self.chat_tools = ChatTools(config, store, worker.runs, access, reading, notes, proposer, relay, say)
        self._scheduler = scheduler
        self._triggers = triggers
        self._pull_requests = pull_requests
        self._dispatcher = Dispatcher(config, connection, adapter, handler)
        self._tasks = tasks

    async def run(self) -> None:
        """Serve until cancelled. Raise a `ChatError` if the platform no longer accepts the bridge."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.connection.adapter.listen)
            tasks.start_soon(self.relay.run)
            tasks.start_soon(self.turns.run)
            tasks.start_soon(self._dispatcher.run)
            tasks.start_soon(self._scheduler.run)
            tasks.start_soon(self._triggers.run)
            tasks.start_soon(self._pull_requests.run)

    def configure(self) -> None:
        """Follow a reload."""
        self.connection.configure()
        self._tasks.start_soon(self.connection.bindings.look_up)
        self._scheduler.configure()

    async def drain(self, timeout: float, hurry: anyio.Event) -> None:
        """Let running turns finish, unless `hurry` is set. Deliver what they said, and store the rest."""
        await self.turns.drain(timeout, hurry)
        with anyio.move_on_after(_FLUSH_TIMEOUT):
            await self.relay.flush()
        self.relay.checkpoint()

    async def abort(self) -> None:
        """Interrupt running turns and store what they said, once nothing more can be delivered."""
        await self.turns.drain(0, anyio.Event())
        self.relay.checkpoint()
