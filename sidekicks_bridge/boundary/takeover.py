"""The bridge's side of `attach`: gets a thread's session ready for a person, within the agent's usual walls.

The bridge does this rather than `attach`, since the room's HOME names its proxies and is shared with running turns.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import structlog

from sidekicks_bridge.agents.catalog import recognise
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.boundary.attaching import TerminalLaunch, TerminalRequest
from sidekicks_bridge.boundary.registry import WorkplaceRegistry
from sidekicks_bridge.boundary.sharing import WorkspaceAccess, room_name
from sidekicks_bridge.boundary.terminal_notes import TerminalNoteFile
from sidekicks_bridge.boundary.terminal_requests import Fields, TakeoverRefused, serve_requests
from sidekicks_bridge.boundary.workplace import UnconfinedWorkplace, Workplace
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.confinement.backends import ConfinementUnavailable
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.runtimes.terminal import LocalTerminalRuntime, ShellTerminalRuntime
from sidekicks_bridge.store.pull_requests import PullRequestStore
from sidekicks_bridge.store.threads import StoredSession, ThreadStore
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.turn_changes import CheckoutMark, changed_files, mark_checkout

_SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash -i; exec sh -i")

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _OpenTerminal:
    mark: CheckoutMark | None
    notes: Mapping[str, TerminalNoteFile]


class TerminalHost:
    """Answers `attach`, which holds the thread's `CheckoutLock` from before its first request until after its last."""

    def __init__(
        self,
        config: LiveConfig,
        registry: WorkplaceRegistry,
        supervisor: Supervisor,
        threads: ThreadStore,
        pull_requests: PullRequestStore,
        audit: AuditRecorder,
    ) -> None:
        self._config = config
        self._registry = registry
        self._supervisor = supervisor
        self._threads = threads
        self._pull_requests = pull_requests
        self._audit = audit
        self._open: dict[str, _OpenTerminal] = {}

    async def run(self) -> None:
        await serve_requests(self._config.current.state_dir, self._answer)

    async def _answer(self, fields: Fields) -> Fields:
        try:
            if "closed" in fields:
                await self._note_changes(fields["closed"])
                return {}
            return (await self._prepare(TerminalRequest(**fields))).as_fields()
        except (UserFacingError, WorkspaceError, OSError, TakeoverRefused) as error:
            raise TakeoverRefused(str(error)) from error
        except Exception as error:  # Such as a request from another version. It must not end the bridge.
            log.exception("`attach` failed inside the bridge")
            raise TakeoverRefused("That failed inside the bridge. Its log says why.") from error

    async def _prepare(self, request: TerminalRequest) -> TerminalLaunch:
        thread, agent, sessions = self._find_sessions(request)
        launch, stored = self._supervisor.launches[agent], sessions[agent]
        workplace, cwd = await self._find_workplace(launch, thread, stored), Path(stored.folder)
        await workplace.prepare_folder(request.thread, None)
        runtime = await workplace.runtime()
        program = None if request.shell else await _own_program(workplace, runtime, stored)
        variables = request.variables | launch.marked_variables(request.marker)
        if program and stored.id:
            await self._supervisor.release_session(agent, stored.room, stored.id)
            variables |= await launch.quirks(launch.agent, runtime).process_variables(cwd)
        spec = _with_terminal(runtime, launch).command(program or _SHELL, cwd, variables)
        notes = {name: TerminalNoteFile(self._config.current.state_dir, thread, name) for name in sessions}
        self._open[request.thread] = _OpenTerminal(await mark_checkout(runtime, cwd), notes)
        for name, note in notes.items():  # Now, since `attach` may be killed.
            note.add(bool(program) and name == agent, {})
        self._pull_requests.set_fix_needs_approval(thread)
        self._audit.record(request.account, "attach", thread, agent, "session" if program else "shell")
        return TerminalLaunch(agent, cwd, bool(program), spec)

    async def _note_changes(self, thread: str) -> None:
        terminal = self._open.pop(thread, None)
        if terminal and terminal.mark and (files := await changed_files(terminal.mark)):
            for note in terminal.notes.values():
                note.add(False, files)

    def _find_sessions(self, request: TerminalRequest) -> tuple[Thread, str, dict[str, StoredSession]]:
        """Return the thread, the agent that is to be opened, and each agent's session."""
        thread = next((each for each in self._threads.with_sessions() if worktree_name(each) == request.thread), None)
        agents = self._config.current.agents
        sessions = {name: stored for name in agents if thread and (stored := self._threads.session(thread, name))}
        if not (thread and sessions):
            raise TakeoverRefused(f"No thread with a session has the id {request.thread}. `!session` shows a thread's.")
        if request.agent and request.agent not in sessions:
            raise TakeoverRefused(f"{request.agent} has no session there. Choose one of: {', '.join(sessions)}.")
        last = self._threads.state(thread).agent or ""
        return thread, request.agent or (last if last in sessions else next(iter(sessions))), sessions

    async def _find_workplace(self, launch: AgentLaunch, thread: Thread, stored: StoredSession) -> Workplace:
        """Find the workplace in which the session last ran, by its folder."""
        for workplace in await self._possible_workplaces(launch, room_name(thread.platform, thread.room)):
            if workplace.key.room != stored.room or (workplace.has_worktrees and not await workplace.repository()):
                continue
            if await workplace.folder_of(worktree_name(thread)) == Path(stored.folder):
                return workplace
        raise TakeoverRefused(
            f"{launch.agent.name}'s workspace or confinement has changed since its last turn. Mention it there first."
        )

    async def _possible_workplaces(self, launch: AgentLaunch, room: str) -> list[Workplace]:
        agent, registry = launch.agent, self._registry
        paths = list(map(agent.inside, {agent.workspace, *agent.workspaces.values()}))
        try:
            place = await registry.places.setup_for(launch)
        except ConfinementUnavailable as error:
            if agent.place.kind == "local" or agent.is_autonomous:
                raise TakeoverRefused(str(error)) from error
            return [UnconfinedWorkplace(launch, path, in_worktree=each) for path in paths for each in (False, True)]
        infos = [await registry.describe(launch, place, path) for path in paths]
        return [registry.in_room(launch, place, room, info, access) for info in infos for access in WorkspaceAccess]


async def _own_program(workplace: Workplace, runtime: Runtime, stored: StoredSession) -> list[str] | None:
    """Return the line that opens the session in the agent's terminal program, with any launcher such as npx."""
    launch, agent = workplace.launch, workplace.launch.agent
    known, call = recognise(agent.command, agent.args)
    if not (known and stored.id) or stored.id.startswith("-"):  # An unknown wrapper may take no arguments.
        return None
    line = [agent.command, *agent.args]
    is_plain = call.takes_args and not agent.place.entered_by_command
    start = line[: len(line) - len(call.args)] if is_plain else [call.program]
    operator, cwd = await workplace.repository(), Path(stored.folder)
    top = operator.info.top_of(cwd) if operator else cwd
    return launch.quirks(agent, runtime).terminal_command(start, stored.id, top)


def _with_terminal(runtime: Runtime, launch: AgentLaunch) -> Runtime:
    """Give each of the runtime's commands a pseudo-terminal. It is made outside the walls, which may forbid that."""
    place, variables = launch.agent.place, (launch.offered, launch.variables())
    base = LocalTerminalRuntime(*variables) if place.kind == "local" else ShellTerminalRuntime(place, *variables)
    if not isinstance(runtime, ConfinedRuntime):
        return base
    confined = copy.copy(runtime)
    confined.base = base
    return confined
