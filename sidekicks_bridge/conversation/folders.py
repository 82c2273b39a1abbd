"""Where a thread's agent works, and the clearing up afterwards."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from hashlib import sha256
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.config.resolved import Agent
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Explained, Say
from sidekicks_bridge.supervisor.process import environment as env_of
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import delete_old_files
from sidekicks_bridge.workspace.worktrees import ensure_worktree, remove_finished, worktree_of, worktrees_of

_WORKTREE_KEPT = 7 * 86_400.0

log = structlog.get_logger()


def key_of(thread: Thread, agent: str = "") -> str:
    return sha256(f"{thread.platform} {thread.room} {thread.root} {agent}".encode()).hexdigest()[:12]


def folder_of(thread: Thread, agent: Agent, channel: str) -> Path:
    """A worktree is the thread's, so that agents with one repository see each other's work."""
    workspace = agent.workspace_for(channel)
    return worktree_of(workspace, key_of(thread)) if agent.settings.isolation == "worktree" else workspace


async def make_folder(
    thread: Thread, agent: Agent, channel: str, services: Services, on_setup: Callable[[], None]
) -> Path:
    workspace = agent.workspace_for(channel)
    if agent.settings.isolation != "worktree":
        return workspace

    async def set_up(folder: Path) -> None:
        on_setup()
        await services.supervisor.set_up(agent.name, folder)

    launch = services.supervisor.launches[agent.name]
    launch.refuse_if_unsafe()
    try:
        return await ensure_worktree(workspace, key_of(thread), env_of(launch), set_up if agent.setup else None)
    except WorkspaceError as error:
        raise unusable(error, services) from error


def unusable(error: WorkspaceError, services: Services) -> Explained:
    return Explained(Say.WORKSPACE, detail=code_block(services.mask(str(error))[-1200:]))


async def clear_up(services: Services, open_threads: Callable[[], Iterable[Thread]]) -> None:
    """Hourly: files past the retention, and worktrees that have been left for a week and hold no work."""

    def in_use(key: str) -> bool:
        return key in map(key_of, open_threads())

    while True:
        retention = services.config.bridge.retention
        await anyio.sleep(min(60.0, retention))
        for agent in list(services.config.agents.values()):
            for workspace in {agent.workspace, *agent.workspaces.values()}:
                try:
                    folders = [workspace]
                    if agent.settings.isolation == "worktree":
                        environment = env_of(services.supervisor.launches[agent.name])
                        await remove_finished(workspace, environment, time.time() - _WORKTREE_KEPT, in_use)
                        folders += await anyio.to_thread.run_sync(worktrees_of, workspace)
                    for folder in folders:
                        await anyio.to_thread.run_sync(partial(delete_old_files, folder, time.time() - retention))
                except WorkspaceError as error:
                    log.warning("a workspace could not be cleared up", workspace=str(workspace), reason=str(error))
        await anyio.sleep(min(3600.0, retention))
