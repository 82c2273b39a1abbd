"""Gets a thread's workplace and working folder ready for a turn."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from sidekicks_bridge.boundary.checkout_lock import CheckoutLock, LockHolder
from sidekicks_bridge.boundary.origins import OriginRegistry
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.sharing import RoomProfile
from sidekicks_bridge.boundary.terminal_notes import TerminalNoteFile
from sidekicks_bridge.boundary.upgrade import WorkspaceUpgrader
from sidekicks_bridge.boundary.workplace import RoomWorkplace, Workplace
from sidekicks_bridge.chat.events import RoomId, Thread
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.profiles import RoomProfiler
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.store.threads import StoredSession, ThreadStore
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.events import ProblemNoted, SetupStarted, WaitingForTerminal
from sidekicks_bridge.turns.thread_git import ThreadGit
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.turns.untouched_worktrees import UntouchedWorktrees
from sidekicks_bridge.workspace.branches import current_branch
from sidekicks_bridge.workspace.diff import CheckoutDiff
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.worktrees import changes

_SETUPS_AT_ONCE = 12
_SETUPS_IN_ROOM = 4
"""Fewer, so that one room's slow setups hold up no other room."""


class ThreadWorkplaces:
    """Finds where a thread's agent works. Every failure is a `UserFacingError`."""

    def __init__(
        self,
        config: LiveConfig,
        registry: WorkplaceRegistry,
        rooms: RoomProfiler,
        upgrader: WorkspaceUpgrader,
        supervisor: Supervisor,
        threads: ThreadStore,
        mask: Masker,
        tasks: TaskGroup,
    ) -> None:
        self._config = config
        self._registry = registry
        self._rooms = rooms
        self._upgrader = upgrader
        self._supervisor = supervisor
        self._threads = threads
        self._mask = mask
        self._origins = OriginRegistry(config, tasks)
        self._untouched = UntouchedWorktrees(config, supervisor, self._close_sessions, tasks)
        self._in_use: Counter[Path] = Counter()
        """The folders in worktrees that turns work in, or are making."""
        self._setups = anyio.Semaphore(_SETUPS_AT_ONCE)
        self._setups_in_room: defaultdict[RoomId, anyio.Semaphore] = defaultdict(
            lambda: anyio.Semaphore(_SETUPS_IN_ROOM)
        )

    async def find(self, thread: Thread, agent: str, channel: str, *, direct: bool) -> Workplace:
        """An agent without `isolation` works in the thread's worktree too, once another has made one."""
        room = await self._rooms.profile(thread, channel, direct=direct)
        workplace = await self._registry.workplace(self._supervisor.launches[agent], room)
        if isinstance(workplace, RoomWorkplace):
            with self._registry.explained():
                await self._upgrader.ensure(workplace)
        return await self._worktree_to_join(thread, workplace, room) or workplace

    @asynccontextmanager
    async def occupy(self, turn: Turn, workplace: Workplace, channel: str) -> AsyncIterator[Path]:
        """Yield the turn's working folder, made and set up if it is new. Meanwhile only turns can use its checkout."""
        thread = turn.row.thread
        workplace.launch.refuse_if_unsafe()

        def on_wait(in_terminal: bool) -> None:
            if in_terminal:
                turn.emit(WaitingForTerminal())

        async with AsyncExitStack() as stack:
            with self._registry.explained():
                cwd = await workplace.folder_of(worktree_name(thread))
                await stack.enter_async_context(self._thread_lock(thread).held_by(LockHolder.TURN, on_wait))
                if workplace.has_worktrees:
                    stack.enter_context(self._using_worktree(thread, workplace, cwd))
                else:
                    await stack.enter_async_context(self._folder_lock(workplace, cwd).held_by(LockHolder.TURN))
                await self._begin_if_new(turn, workplace, cwd, channel)
                await self._prepare_folder(turn, workplace)
            await self._adopt_session(turn, workplace, cwd)
            with self._after_terminal(turn):
                yield cwd

    async def diff(self, thread: Thread, workplace: Workplace, limit: int, stat_above: int) -> CheckoutDiff | None:
        with self._registry.explained():
            return await workplace.diff(worktree_name(thread), limit, stat_above)

    async def branch(self, thread: Thread, workplace: Workplace) -> str | None:
        """Return the branch that is checked out for the thread, if there is one."""
        with self._registry.explained():
            checkout = await workplace.thread_checkout(worktree_name(thread))
            return await current_branch(checkout.git) if checkout and await checkout.exists() else None

    async def work(self, thread: Thread, workplace: Workplace) -> ThreadGit:
        """Return the thread's work in git, unless the workspace has no repository or no remote."""
        name = worktree_name(thread)
        with self._registry.explained():
            checkout, origin = await workplace.thread_checkout(name), await self._origins.origin_of(workplace)
            if not (checkout and origin):
                raise UserFacingError(Phrase.NOT_GIT)
            remote, cwd = await origin.read(), await workplace.folder_of(name)
        if remote is None:
            raise UserFacingError(GitPhrase.NO_REMOTE)
        locks = [self._thread_lock(thread)]
        if not workplace.has_worktrees:
            locks.append(self._folder_lock(workplace, cwd))
        on_removed = partial(self._close_sessions, thread)
        return ThreadGit(checkout, origin, remote, self._origins, locks, on_removed, self._mask)

    async def _worktree_to_join(self, thread: Thread, own: Workplace, room: RoomProfile) -> Workplace | None:
        launch, agents = own.launch, self._config.current.agents.values()
        is_tied_to_folder = launch.known and launch.known.ignores_cwd
        if own.has_worktrees or is_tied_to_folder or all(agent.settings.isolation == "none" for agent in agents):
            return None
        joined = await self._registry.workplace(launch, room, in_worktree=True)
        stored = self._threads.session(thread, launch.agent.name)
        with suppress(WorkspaceError, RuntimeUnreachable):  # Outside git, or in a container that is yet to start.
            cwd = await joined.folder_of(worktree_name(thread))
            if cwd in self._in_use or (stored and stored.folder == str(cwd)) or await _exists(joined, cwd):
                return joined
        return None

    @contextmanager
    def _using_worktree(self, thread: Thread, workplace: Workplace, cwd: Path) -> Iterator[None]:
        self._in_use[cwd] += 1
        try:
            yield
        finally:
            self._in_use -= Counter([cwd])
            self._untouched.note_use(thread, workplace)

    @contextmanager
    def _after_terminal(self, turn: Turn) -> Iterator[None]:
        """If a person has had the thread in a terminal, have the agent told so."""
        file = TerminalNoteFile(self._config.current.state_dir, turn.row.thread, turn.row.agent)
        note = file.read()
        turn.terminal_note = note.text if note else ""
        yield
        if note and not turn.is_before_agent:
            file.delete()

    async def _begin_if_new(self, turn: Turn, workplace: Workplace, cwd: Path, channel: str) -> None:
        """Fetch for a checkout that is about to be made or moved on, and tell the thread what the agent won't see."""
        await self._origins.record_urls(workplace)
        is_new_session = self._threads.session(turn.row.thread, turn.row.agent) is None
        if is_new_session and (other := await self._agent_with_changes_elsewhere(turn, cwd, channel)):
            turn.emit(ProblemNoted(UserFacingError(GitPhrase.OTHER_CHECKOUT, other=plain(other))))
        if workplace.has_worktrees:
            needs_fetch = not await _exists(workplace, cwd)
        else:
            needs_fetch = is_new_session and not workplace.writes_workspace
        origin = await self._origins.origin_of(workplace) if needs_fetch else None
        if origin and (notice := await self._origins.refresh(origin)):
            turn.emit(ProblemNoted(notice))

    async def _agent_with_changes_elsewhere(self, turn: Turn, cwd: Path, channel: str) -> str | None:
        """Find an agent of the thread that has changed another checkout of this workspace, as one in another place."""
        row, launches = turn.row, self._supervisor.launches
        own = launches[row.agent].agent
        for name, stored in self._sessions(row.thread).items():
            other = launches[name].agent
            is_same_workspace = len({agent.workspaces.get(channel, agent.workspace) for agent in (own, other)}) == 1
            is_in_place = Path(stored.folder) == other.workspace_for(channel) and cwd == own.workspace_for(channel)
            if is_same_workspace and stored.folder != str(cwd) and not is_in_place:
                with suppress(UserFacingError, WorkspaceError):
                    room = await self._rooms.profile(row.thread, channel, direct=row.direct)
                    theirs = await self._registry.workplace(launches[name], room)
                    found = await changes(await theirs.runtime(), Path(stored.folder), limit=1, stat_above=1)
                    if found and found.cut:
                        return name
        return None

    def _sessions(self, thread: Thread) -> dict[str, StoredSession]:
        stored = {agent: self._threads.session(thread, agent) for agent in self._config.current.agents}
        return {agent: session for agent, session in stored.items() if session}

    def _close_sessions(self, thread: Thread) -> None:
        """Close the sessions whose folder is gone, where they can be reopened in the one that is made in its place."""
        for agent, stored in self._sessions(thread).items():
            clients = (process.client for process in self._supervisor.processes_of(agent))
            if stored.id and any(client and client.ways_to_reopen for client in clients):
                self._supervisor.close_session(agent, stored.room, stored.id)

    def _thread_lock(self, thread: Thread) -> CheckoutLock:
        return CheckoutLock(self._config.current.state_dir, worktree_name(thread))

    def _folder_lock(self, workplace: Workplace, cwd: Path) -> CheckoutLock:
        """Return the lock for a folder that threads share."""
        return CheckoutLock(self._config.current.state_dir, repr((workplace.launch.agent.place, cwd)))

    async def _prepare_folder(self, turn: Turn, workplace: Workplace) -> None:
        launch = workplace.launch

        async def set_up(folder: Path) -> None:
            turn.emit(SetupStarted())
            async with self._setups_in_room[turn.row.thread.room], self._setups:
                await self._supervisor.set_up(launch, await workplace.runtime(), folder)

        await workplace.prepare_folder(worktree_name(turn.row.thread), set_up if launch.agent.setup else None)

    async def _adopt_session(self, turn: Turn, workplace: Workplace, cwd: Path) -> None:
        """Bring over a session that began before the room had a HOME of its own."""
        thread, agent, room = turn.key.thread, turn.key.agent, workplace.key.room
        stored = self._threads.session(thread, agent)
        if not (room and stored and stored.id) or stored.room:
            return
        if await workplace.adopt_session(stored.id, Path(stored.folder), cwd):
            stored = replace(stored, folder=str(cwd))
        self._threads.set_session(thread, agent, replace(stored, room=room))


async def _exists(workplace: Workplace, folder: Path) -> bool:
    runtime = workplace.launch.runtime
    return await runtime.do(runtime.first_existing, [folder]) is not None
