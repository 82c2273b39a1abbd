"""The folder in which a thread's agent works, and cleaning up afterwards."""

import shlex
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.sessions.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.events import SetupStarted
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.workspace.diff import CheckoutDiff
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import delete_old_files
from sidekicks_bridge.workspace.worktrees import changes, ensure_worktree, remove_finished, worktree_of, worktrees_of

_WORKTREE_KEPT = 7 * 86_400.0

log = structlog.get_logger()


class ThreadCheckouts:
    """Gives each thread its working folder: the workspace, or a worktree that the thread's agents share."""

    def __init__(self, config: LiveConfig, supervisor: Supervisor, mask: Masker) -> None:
        self._config = config
        self._supervisor = supervisor
        self._mask = mask

    async def prepare(self, turn: Turn, agent: AgentConfig, channel: str) -> Path:
        workspace = agent.workspace_for(channel)
        if agent.settings.isolation != "worktree":
            return workspace

        async def set_up(folder: Path) -> None:
            turn.emit(SetupStarted())
            await self._supervisor.set_up(self._supervisor.launches[agent.name], runtime, folder)

        self._supervisor.launches[agent.name].refuse_if_unsafe()
        runtime = self._supervisor.launches[agent.name].runtime
        try:
            setup = set_up if agent.setup else None
            name = worktree_name(turn.row.thread)
            return await ensure_worktree(runtime, workspace, name, setup, shlex.join(agent.setup))
        except WorkspaceError as error:
            raise self._unusable(error) from error

    async def diff(self, thread: Thread, name: str, channel: str, limit: int, stat_above: int) -> CheckoutDiff | None:
        """Return the thread's changes, or None if its folder is not in a git checkout."""
        agent = self._supervisor.launches[name].agent
        runtime = self._supervisor.launches[name].runtime
        folder = agent.workspace_for(channel)
        try:
            if agent.settings.isolation == "worktree":
                folder = await worktree_of(runtime, folder, worktree_name(thread))
            if not await runtime.do(runtime.first_existing, [folder]):
                return CheckoutDiff("", "", cut=False)
            return await changes(runtime, folder, limit, stat_above)
        except WorkspaceError as error:
            raise self._unusable(error) from error

    def _unusable(self, error: WorkspaceError) -> UserFacingError:
        return UserFacingError(Phrase.WORKSPACE, detail=code_block(self._mask(str(error))[-1200:]))

    async def clean_up(self, open_threads: Callable[[], Iterable[Thread]]) -> None:
        """Hourly, delete files past the retention, and worktrees that have been left for a week and hold no work."""

        def in_use(key: str) -> bool:
            return key in map(worktree_name, open_threads())

        while True:
            retention = self._config.current.bridge.retention
            await anyio.sleep(min(60.0, retention))
            for agent in list(self._config.current.agents.values()):
                if agent.place.kind == "sbx" and not self._supervisor.processes_of(agent.name):
                    continue  # Entering a sandbox starts it.
                runtime = self._supervisor.launches[agent.name].runtime
                for workspace in map(agent.inside, {agent.workspace, *agent.workspaces.values()}):
                    try:
                        folders = [workspace]
                        if agent.settings.isolation == "worktree":
                            await remove_finished(runtime, workspace, time.time() - _WORKTREE_KEPT, in_use)
                            folders += await runtime.do_long(worktrees_of, runtime, workspace)
                        for folder in folders:
                            await runtime.do_long(delete_old_files, runtime, folder, time.time() - retention)
                    except (WorkspaceError, RuntimeUnreachable) as error:
                        log.warning("a workspace could not be cleared up", workspace=str(workspace), reason=str(error))
                if not self._supervisor.processes_of(agent.name):
                    await runtime.do(runtime.close)
            await anyio.sleep(min(3600.0, retention))
