"""Where a thread's agent works, and the clearing up afterwards."""

import shlex
import time
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import delete_old_files
from sidekicks_bridge.workspace.worktrees import ensure_worktree, remove_finished, worktree_of, worktrees_of

_WORKTREE_KEPT = 7 * 86_400.0

log = structlog.get_logger()


def key_of(thread: Thread, agent: str = "") -> str:
    return sha256(f"{thread.platform} {thread.room} {thread.root} {agent}".encode()).hexdigest()[:12]


async def folder_of(thread: Thread, agent: AgentConfig, channel: str, runtime: Runtime) -> Path:
    """A worktree is the thread's, so that agents with one repository see each other's work."""
    workspace = agent.workspace_for(channel)
    isolated = agent.settings.isolation == "worktree"
    return await worktree_of(runtime, workspace, key_of(thread)) if isolated else workspace


async def make_folder(
    thread: Thread, agent: AgentConfig, channel: str, services: Services, on_setup: Callable[[], None]
) -> Path:
    workspace = agent.workspace_for(channel)
    if agent.settings.isolation != "worktree":
        return workspace

    async def set_up(folder: Path) -> None:
        on_setup()
        await services.supervisor.set_up(agent.name, folder)

    services.supervisor.launches[agent.name].refuse_if_unsafe()
    runtime = services.supervisor.runtime(agent.name)
    try:
        setup = set_up if agent.setup else None
        return await ensure_worktree(runtime, workspace, key_of(thread), setup, shlex.join(agent.setup))
    except WorkspaceError as error:
        raise unusable(error, services) from error


def unusable(error: WorkspaceError, services: Services) -> UserFacingError:
    return UserFacingError(Phrase.WORKSPACE, detail=code_block(services.mask(str(error))[-1200:]))


async def clear_up(services: Services, open_threads: Callable[[], Iterable[Thread]]) -> None:
    """Hourly: files past the retention, and worktrees that have been left for a week and hold no work."""

    def in_use(key: str) -> bool:
        return key in map(key_of, open_threads())

    while True:
        retention = services.config.bridge.retention
        await anyio.sleep(min(60.0, retention))
        for agent in list(services.config.agents.values()):
            if agent.place.kind == "sbx" and services.supervisor.process_of(agent.name) is None:
                continue  # Entering a sandbox starts it.
            runtime = services.supervisor.runtime(agent.name)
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
            if services.supervisor.process_of(agent.name) is None:
                await runtime.do(runtime.close)
        await anyio.sleep(min(3600.0, retention))
